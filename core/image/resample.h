// Antialiased bilinear resizing, fused with the write to a batch. The bytes are the same on every
// SIMD target, and within 2 levels of Pillow's. All functions are thread-safe.
#pragma once

#include "core/image/image.h"
#include "core/image/pixel_sink.h"

namespace feedline {

// An area in pixel coordinates, where pixel i covers [i, i + 1).
struct Box {
  double x = 0;
  double y = 0;
  double width = 0;
  double height = 0;
};

// Stretches `box` of a picture to `size`, and keeps `window` of the result. Only pixels that both
// the picture has and `box` touches count, as if the picture had been cropped first. A window holds
// exactly the bytes that the whole result has there.
struct Resampling {
  Size picture;
  Box box;  // It may overhang the picture by rounding error.
  Size size;
  Rect window;
};

// The part of the picture that Resample needs.
Rect SourceRegion(const Resampling& resampling);

// `source` is SourceRegion(resampling) of the picture. Writes `window`'s pixels to `sink`.
// No size may be zero. Each thread keeps its working memory for the next call, up to a bound.
void Resample(const ImageView& source, const Resampling& resampling, const PixelSink& sink);

}  // namespace feedline
