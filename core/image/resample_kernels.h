// The two SIMD loops that resizing is made of. They give the same bytes on every target.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/image/resample_prefetcher.h"
#include "core/image/resample_taps.h"

namespace feedline {

// Equally spaced runs of bytes: an image's rows or, once it is transposed, its columns.
template <typename Byte>
struct Lines {
  Byte* data = nullptr;
  ptrdiff_t stride = 0;

  Byte* operator[](ptrdiff_t line) const { return data + line * stride; }
};
using InLines = Lines<const uint8_t>;
using OutLines = Lines<uint8_t>;

struct ResampleKernels {
  // For the best target that the CPU has.
  static const ResampleKernels& Get();

  // Bytes in a vector: 16, 32 or 64.
  int lanes;

  // Makes one line of `out` for each of `outputs`, as the weighted sum of lines of `in`. in[0] is
  // the first tap of the first of them. Lines are `vectors` long. Steps `prefetcher` once a line.
  void (*blend)(const Taps& taps, Interval outputs, InLines in, int vectors, OutLines out,
                RowPrefetcher& prefetcher);

  // out[j][i] = in[i][j] for i < lines <= lanes and j < length. It writes nothing else, but reads
  // `lanes` lines, each to a multiple of 16 bytes.
  void (*transpose)(InLines in, int lines, int length, OutLines out);
};

}  // namespace feedline
