#include "core/image/pixel_sink_strips.h"

#include <algorithm>

#include "core/image/pixel_scratch.h"

namespace feedline {

void WriteStrips(const PixelSink& sink, Size size, int channels, int max_rows,
                 absl::FunctionRef<void(const Strip&)> fill) {
  thread_local PixelScratch staging;
  const int planes = sink.planar ? channels : 1;
  const ptrdiff_t row_size = ptrdiff_t{size.width} * (sink.planar ? 1 : channels);
  const ptrdiff_t plane_size = row_size * size.height;
  for (int y = 0; y < size.height; y += max_rows) {
    const int rows = std::min(max_rows, size.height - y);
    if (sink.widening == nullptr) {
      fill(
          {y, rows, static_cast<uint8_t*>(sink.data) + y * row_size, planes, row_size, plane_size});
      continue;
    }
    const ptrdiff_t count = rows * row_size;
    uint8_t* const bytes = staging.Get(count * planes);
    fill({y, rows, bytes, planes, row_size, count});
    for (int plane = 0; plane < planes; ++plane) {
      const ptrdiff_t first = plane * plane_size + y * row_size;
      Widen(*sink.widening, sink.planar ? plane_size : 1, first, count, bytes + plane * count,
            static_cast<float*>(sink.data) + first);
    }
  }
  staging.Trim();
}

}  // namespace feedline
