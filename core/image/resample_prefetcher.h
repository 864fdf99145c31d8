// Brings rows of a picture into the cache before they are blended. Blending reads short pieces of
// many rows, a pattern that the CPU's own prefetcher does not follow.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "core/image/image.h"

namespace feedline {

class RowPrefetcher {
 public:
  RowPrefetcher() = default;

  // Spreads `rows` over about `steps` calls of Step.
  RowPrefetcher(const ImageView& rows, int steps)
      : row_(rows.data),
        stride_(rows.stride),
        row_size_(rows.size.width * rows.channels + kCacheLine - 1),
        rows_left_(rows.size.height),
        pace_(std::min<int64_t>(kMaxPace, int64_t{row_size_} * rows_left_ / steps + kCacheLine)) {}

  // Asks for a few cache lines, without waiting. Call it between pieces of other work.
  void Step() {
    if (rows_left_ == 0) return;
    const int end = std::min(x_ + pace_, row_size_);
    for (; x_ < end; x_ += kCacheLine) __builtin_prefetch(row_ + x_, /*write=*/0, /*locality=*/2);
    if (x_ >= row_size_) NextRow();
  }

  // Fetches the rest. Plain loads in address order wake the CPU's prefetcher, which makes them
  // about three times as fast as a burst of prefetch instructions.
  void Finish() {
    for (; rows_left_ > 0; NextRow()) {
      const volatile uint8_t* const row = row_;
      for (int x = x_; x < row_size_; x += kCacheLine) static_cast<void>(uint8_t{row[x]});
    }
  }

 private:
  static constexpr int kCacheLine = 64;
  static constexpr int kMaxPace = 6 * kCacheLine;  // More would stall the work in between.

  void NextRow() {
    x_ = 0;
    if (--rows_left_ > 0) row_ += stride_;
  }

  const uint8_t* row_ = nullptr;
  ptrdiff_t stride_ = 0;
  int row_size_ = 0;  // Reaches into the slack, to cover the last cache line of an unaligned row.
  int rows_left_ = 0;
  int pace_ = 0;  // Bytes for each step.
  int x_ = 0;
};

}  // namespace feedline
