#include "core/loader/sample_reader.h"

#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <utility>
#include <vector>

namespace feedline {
namespace {

constexpr int64_t kReadsAtOnce = 16;
constexpr int64_t kSlowWaveBytes = int64_t{16} << 20;
// A file in the page cache takes a tenth of this.
constexpr auto kSlowRead = std::chrono::microseconds(100);

// Grows each time that this thread sleeps on storage. Unlike the clock, it doesn't count being
// preempted, nor page faults, which under a hypervisor can sleep too.
int64_t Sleeps() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw - usage.ru_minflt - usage.ru_majflt;
}

}  // namespace

int64_t ReadWave(const Wave& wave, LogicalThreadPool* threads,
                 absl::FunctionRef<int64_t(int64_t)> read) {
  std::atomic<int64_t> next = wave.begin;
  std::atomic<int64_t> bytes = 0;
  std::atomic<bool> stopped = false;
  int64_t max_bytes = wave.max_bytes;
  const auto read_next = [&] {
    if (stopped || (bytes >= max_bytes && next - wave.begin >= wave.min_count)) return false;
    const int64_t i = next++;
    if (i >= wave.limit) return false;
    const int64_t size = read(i);
    if (size < 0) stopped = true;
    bytes += size;
    return true;
  };
  const auto read_rest = [&] {
    while (read_next()) {
    }
  };

  int64_t slow_reads = 0;
  int64_t sleeps = Sleeps();
  Deadline start = Clock::now();
  std::vector<LogicalThread> helpers;
  while (read_next()) {
    const Deadline now = Clock::now();
    const bool slow = now - std::exchange(start, now) > kSlowRead;
    const int64_t sleeps_before = std::exchange(sleeps, Sleeps());
    // One proves nothing: a lock can cause it.
    if (threads == nullptr || !slow || sleeps <= sleeps_before || ++slow_reads < 2) continue;
    max_bytes = std::max(max_bytes, kSlowWaveBytes);
    for (int64_t i = std::min(kReadsAtOnce, wave.limit - next); i > 1; --i) {
      if (auto helper = threads->StartThread("read", read_rest); helper.ok()) {
        helpers.push_back(*std::move(helper));
      }
    }
    read_rest();
    break;
  }
  helpers.clear();
  return std::min(next.load(), wave.limit);
}

}  // namespace feedline
