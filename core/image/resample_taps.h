// The filter of a resize along one axis: which source pixels make each output pixel, and with what
// fixed-point weights. Only this file's source knows the filter's shape. Weights are unsigned: a
// filter with negative lobes also needs a signed blend in resample_kernels.cc.
#pragma once

#include <cstdint>

#include "core/image/pixel_scratch.h"

namespace feedline {

// Pixels [begin, end).
struct Interval {
  int begin = 0;
  int end = 0;
  int size() const { return end - begin; }
};

// One dimension of a Resampling.
struct Axis {
  int picture = 0;
  double box_begin = 0;
  double box_size = 0;
  int size = 0;
  Interval window;

  double scale() const { return box_size / size; }  // Above 1 when shrinking.
};

// The source pixels that the window depends on.
Interval SourceInterval(const Axis& axis);

// Output i is the sum over k < count of source[first[i] + k] * weights[k * outputs + i]. Outputs
// count from the window's start, and source pixels from SourceInterval's. All outputs have equally
// many taps, some of weight zero. The arithmetic of an output does not depend on the window.
struct Taps {
  static constexpr int kNarrowBits = 16;
  static constexpr int kWideBits = 24;

  int outputs = 0;
  int count = 0;
  const int32_t* first = nullptr;  // Never decreases.
  // Wide weights have kWideBits of fraction. Narrow ones have kNarrowBits, and are stored in both
  // halves of the word, since 32-bit broadcasts are the cheapest.
  const uint32_t* weights = nullptr;
  bool wide = false;
  // Narrow products are cut to 1/256 of a level. This is their sum's expected loss, in that unit.
  int truncation = 0;

  Interval SourceOf(Interval some) const {
    return {first[some.begin], first[some.end - 1] + count};
  }
};

// The result points into `memory`.
Taps ComputeTaps(const Axis& axis, PixelScratch& memory);

}  // namespace feedline
