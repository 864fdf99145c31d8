// The last step of every image pipeline: flip, layout and normalising, done in the one write.
#pragma once

#include "core/image/image.h"
#include "core/tensor/widen.h"

namespace feedline {

// A dense array of exactly the image's size. No byte outside it is written.
struct PixelSink {
  void* data = nullptr;                // float32 with a widening, else uint8.
  bool planar = true;                  // CHW, or else HWC.
  bool mirror = false;                 // Left and right swap.
  const Widening* widening = nullptr;  // Optional.
};

void WritePixels(const ImageView& source, const PixelSink& sink);

}  // namespace feedline
