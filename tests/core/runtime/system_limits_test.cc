#include "core/runtime/system_limits.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "core/runtime/cgroups.h"
#include "gmock/gmock.h"
#include "tests/support/temp_dir.h"

namespace feedline {
namespace {

using testing::ElementsAre;

constexpr int64_t kHostTotal = 1000 * 1024;
constexpr int64_t kHostAvailable = 800 * 1024;

int AffinityCpus() {
  cpu_set_t mask;
  sched_getaffinity(0, sizeof(mask), &mask);
  return CPU_COUNT(&mask);
}

class SystemLimitsTest : public testing::Test {
 protected:
  SystemLimitsTest() {
    dir_.Write("proc/meminfo", "MemTotal:  1000 kB\nMemFree:  10 kB\nMemAvailable:  800 kB\n");
  }

  void UseV2(const std::string& cgroup) {
    dir_.Write("proc/self/mountinfo",
               "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
               "30 20 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw\n");
    dir_.Write("proc/self/cgroup", "0::" + cgroup + "\n");
  }

  void UseV1(const std::string& mounted, const std::string& cgroup) {
    dir_.Write("proc/self/mountinfo",
               "30 20 0:26 " + mounted + " /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n" +
                   "31 20 0:27 " + mounted +
                   " /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n" +
                   "32 20 0:28 " + mounted + " /sys/fs/cgroup/memory ro - cgroup none rw,memory\n");
    dir_.Write("proc/self/cgroup",
               "5:cpuset:/other\n4:memory:" + cgroup + "\n3:cpu,cpuacct:" + cgroup + "\n0::/\n");
  }

  void Set(const std::string& file, const std::string& text) {
    dir_.Write("sys/fs/cgroup/" + file, text + "\n");
  }

  const std::string& root() const { return dir_.path(); }

  TempDir dir_;
};

TEST_F(SystemLimitsTest, WithoutCgroupsTheHostDecides) {
  EXPECT_EQ(AvailableCpus(root()), AffinityCpus());
  EXPECT_EQ(MemoryLimit(root()), kHostTotal);
  EXPECT_EQ(MemoryAvailable(root()), kHostAvailable);
}

TEST_F(SystemLimitsTest, FollowsTheAffinityMask) {
  const std::jthread pinned([&] {
    cpu_set_t mask;
    CPU_ZERO(&mask);
    CPU_SET(sched_getcpu(), &mask);
    ASSERT_EQ(sched_setaffinity(0, sizeof(mask), &mask), 0);
    EXPECT_EQ(AvailableCpus(root()), 1);
  });
}

TEST_F(SystemLimitsTest, V2QuotasRoundUpAndIncludeAncestors) {
  UseV2("/pod/box");
  Set("pod/box/cpu.max", "max 100000");
  EXPECT_EQ(AvailableCpus(root()), AffinityCpus());
  Set("pod/box/cpu.max", "110000 100000");
  EXPECT_EQ(AvailableCpus(root()), std::min(2, AffinityCpus()));
  Set("pod/cpu.max", "20000 100000");
  EXPECT_EQ(AvailableCpus(root()), 1);
}

TEST_F(SystemLimitsTest, V1Quotas) {
  UseV1("/", "/job");
  Set("cpu,cpuacct/job/cpu.cfs_period_us", "50000");
  Set("cpu,cpuacct/job/cpu.cfs_quota_us", "-1");
  EXPECT_EQ(AvailableCpus(root()), AffinityCpus());
  Set("cpu,cpuacct/job/cpu.cfs_quota_us", "50000");
  EXPECT_EQ(AvailableCpus(root()), 1);
}

TEST_F(SystemLimitsTest, V2MemoryCountsPageCacheAsFreeButNotSharedMemory) {
  UseV2("/pod/box");
  Set("pod/box/memory.max", "5000");
  Set("pod/box/memory.current", "4000");
  Set("pod/box/memory.stat", "file 3500\nshmem 500\ninactive_file 2000\nactive_file 1000");
  EXPECT_EQ(MemoryLimit(root()), 5000);
  EXPECT_EQ(MemoryAvailable(root()), 4000);
  Set("pod/box/memory.high", "900");
  EXPECT_EQ(MemoryLimit(root()), 900);
  EXPECT_EQ(MemoryAvailable(root()), 0);
}

TEST_F(SystemLimitsTest, SiblingsUseUpAnAncestorsMemory) {
  UseV2("/pod/box");
  Set("pod/box/memory.max", "5000");
  Set("pod/memory.max", "9000");
  Set("pod/memory.current", "8000");
  EXPECT_EQ(MemoryLimit(root()), 5000);
  EXPECT_EQ(MemoryAvailable(root()), 1000);
}

TEST_F(SystemLimitsTest, V1MemoryInAContainerThatCannotSeeItsAncestors) {
  UseV1("/docker/abc", "/docker/abc");
  Set("memory/memory.limit_in_bytes", "9223372036854771712");
  EXPECT_EQ(MemoryLimit(root()), kHostTotal);
  EXPECT_EQ(MemoryAvailable(root()), kHostAvailable);
  Set("memory/memory.usage_in_bytes", "4000");
  Set("memory/memory.stat",
      "inactive_file 1\nhierarchical_memory_limit 6000\ntotal_inactive_file 700\n"
      "total_active_file 300");
  EXPECT_EQ(MemoryLimit(root()), 6000);
  EXPECT_EQ(MemoryAvailable(root()), 3000);
}

TEST_F(SystemLimitsTest, TheMountStandsForACgroupThatIsNotUnderIt) {
  Set("memory.max", "5000");
  Set("docker/memory.max", "10");
  dir_.Write("sys/fs/docker/memory.max", "10");
  for (const char* cgroup : {"/", "/docker/abc", "/../docker"}) {
    UseV2(cgroup);
    EXPECT_EQ(MemoryLimit(root()), 5000) << cgroup;
  }
}

TEST_F(SystemLimitsTest, PathsAreRelativeToTheMountedCgroup) {
  const std::string mount = root() + "/sys/fs/cgroup/memory";
  Set("memory/inner/tasks", "");
  UseV1("/docker/abc", "/docker/abc/inner");
  EXPECT_THAT(CgroupFolders(root(), "memory"), ElementsAre(mount, mount + "/inner"));
  UseV1("/docker/abc", "/docker/abcd/inner");
  EXPECT_THAT(CgroupFolders(root(), "memory"), ElementsAre(mount));
}

TEST_F(SystemLimitsTest, FindsMountsInUnusualPlacesOrElseTheUsualOnes) {
  Set("memory/memory.limit_in_bytes", "7000");
  EXPECT_EQ(MemoryLimit(root()), 7000);
  dir_.Write("proc/self/mountinfo", "30 20 0:26 / /my\\040groups rw - cgroup2 none rw\n");
  dir_.Write("my groups/memory.max", "3000\n");
  EXPECT_EQ(MemoryLimit(root()), 3000);
}

TEST_F(SystemLimitsTest, MalformedFilesSetNoLimit) {
  dir_.Write("proc/self/mountinfo", "\n- cgroup2\n1 2 3 4 5 6 - cgroup\n");
  dir_.Write("proc/self/cgroup", "nonsense\n:\n");
  Set("cpu.max", "100000 0");
  Set("memory.max", "");
  Set("memory.high", "99999999999999999999999");
  EXPECT_EQ(AvailableCpus(root()), AffinityCpus());
  EXPECT_EQ(MemoryLimit(root()), kHostTotal);
}

TEST(SystemLimits, ReadsTheRealSystem) {
  EXPECT_LE(AvailableCpus(), AffinityCpus());
  EXPECT_GT(MemoryAvailable(), 0);
  EXPECT_LE(MemoryAvailable(), MemoryLimit());
  EXPECT_LE(MemoryLimit(), sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

}  // namespace
}  // namespace feedline
