// How kernels fill a PixelSink: a strip of rows at a time, as 8-bit pixels in the sink's layout.
// They do the mirroring, and need not know whether the sink widens. Thread-safe.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "core/image/image.h"
#include "core/image/pixel_sink.h"

namespace feedline {

// Where rows [y, y + rows) of the image go.
struct Strip {
  int y = 0;
  int rows = 0;
  uint8_t* data = nullptr;
  int planes = 0;  // One for HWC.
  ptrdiff_t row_stride = 0;
  ptrdiff_t plane_stride = 0;
};

// Calls `fill` for each `max_rows` rows, from the top. A strip is the sink's own memory, or else a
// buffer that is widened into the sink while it is still in the cache. `fill` must not call this.
void WriteStrips(const PixelSink& sink, Size size, int channels, int max_rows,
                 absl::FunctionRef<void(const Strip&)> fill);

}  // namespace feedline
