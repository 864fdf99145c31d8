// Recycles buffers, so that a warm pipeline neither allocates nor faults in pages.
//
// A buffer returns by itself when its last reference goes, and may outlive the pool. Acquire never
// blocks. Thread-safe.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "core/runtime/buffer.h"

namespace feedline {

class BufferPool {
 public:
  struct Stats {
    int64_t bytes_in_use = 0;
    int64_t bytes_idle = 0;
    int64_t allocations = 0;  // Acquires that no idle buffer could serve.
  };

  // Keeps at most `max_idle_bytes` for reuse; the buffers idle for longest go first.
  // Allocates nothing that would bring the bytes in use past `max_bytes_in_use`.
  explicit BufferPool(size_t max_idle_bytes = size_t{64} << 20, size_t max_bytes_in_use = SIZE_MAX);
  ~BufferPool();
  BufferPool(const BufferPool&) = delete;
  BufferPool& operator=(const BufferPool&) = delete;

  // Uninitialised: it may hold an earlier user's bytes. Throws std::bad_alloc.
  Buffer Acquire(size_t size);

  Stats stats() const;

 private:
  class Shelves;
  std::shared_ptr<Shelves> shelves_;
};

}  // namespace feedline
