// Shared with another thread while a dataset is being indexed.
#pragma once

#include <atomic>
#include <cstdint>

#include "absl/status/status.h"

namespace feedline {

struct IndexProgress {
  // Files seen and blocks unpacked: it grows while all is well.
  std::atomic<int64_t> work_done = 0;
  std::atomic<bool> cancelled = false;

  // Counts one piece of work. Cancelled if indexing should stop.
  absl::Status Advance() {
    work_done.fetch_add(1, std::memory_order_relaxed);
    return cancelled ? absl::CancelledError("indexing was cancelled") : absl::OkStatus();
  }
};

}  // namespace feedline
