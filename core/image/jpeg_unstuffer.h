// Copies a scan's bytes without their stuffing (the zero after each 0xFF) and restart markers, so
// that bits can be read at any position with a single load. Not thread-safe.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "core/runtime/buffer_pool.h"

namespace feedline {

class Unstuffer {
 public:
  // This many zeros follow the clean bytes, for readers that notice the end a little late.
  static constexpr size_t kPadding = 64;

  // The clean bytes from `clean` on came from the scan's bytes from `raw` on.
  struct Origin {
    uint32_t clean;
    uint32_t raw;
  };

  struct Restart {
    uint32_t clean;  // Where the interval after the marker begins.
    int number;      // 0 to 7.
  };

  // `capacity` bounds the sum of the ranges
  // appended between two calls of Clear.
  Unstuffer(absl::Span<const uint8_t> scan, size_t capacity, BufferPool& buffers);

  // Appends the scan's bytes from `begin` up to `end`, or up to the first marker that is no
  // restart. Returns whether it met such a marker.
  bool Append(size_t begin, size_t end);

  void Clear();

  const uint8_t* data() const { return clean_.data(); }
  uint32_t size() const { return size_; }
  // Where the last Append stopped, in the scan.
  uint32_t raw_end() const { return raw_end_; }
  const std::vector<Origin>& origins() const { return origins_; }
  const std::vector<Restart>& restarts() const { return restarts_; }

 private:
  size_t CopyPlainBytes(size_t begin, size_t end);

  absl::Span<const uint8_t> scan_;
  Buffer clean_;
  uint32_t size_ = 0;
  uint32_t raw_end_ = 0;
  std::vector<Origin> origins_;
  std::vector<Restart> restarts_;
};

}  // namespace feedline
