// Reads a batch's samples a wave at a time, so that large files don't all sit in memory at once.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "core/runtime/logical_thread_pool.h"

namespace feedline {

struct Wave {
  int64_t begin = 0;
  int64_t limit = 0;      // No sample from here on is read.
  int64_t min_count = 1;  // Read at least this many, however large.
  int64_t max_bytes = 0;  // Slow storage gets more, to keep many reads under way.
};

// Calls `read`, which gives the bytes that it read or -1 to stop, for samples from `wave.begin` on.
// Returns the end of those read. If reads turn out to be slow and `threads` is set, many run at
// once.
int64_t ReadWave(const Wave& wave, LogicalThreadPool* threads,
                 absl::FunctionRef<int64_t(int64_t)> read);

}  // namespace feedline
