#include "core/loader/sample_reader.h"

#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <vector>

namespace feedline {
namespace {

constexpr int64_t kReadsAtOnce = 16;
constexpr int64_t kSlowWaveBytes = int64_t{16} << 20;
// A file in the page cache takes a tenth of this.
constexpr auto kSlowRead = std::chrono::microseconds(100);

// How often this thread has gone to sleep. Unlike the clock, it tells waiting from being preempted.
int64_t Sleeps() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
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

  const int64_t sleeps_before = Sleeps();
  const Deadline start = Clock::now();
  std::vector<LogicalThread> helpers;
  for (int64_t done = 1; read_next(); ++done) {
    if (threads == nullptr || Clock::now() - start < done * kSlowRead) continue;
    // One sleep proves nothing: a page fault or a lock can cause it.
    if (Sleeps() - sleeps_before < std::max<int64_t>(2, done / 2)) continue;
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
