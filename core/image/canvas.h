// Pixels that a codec is still writing.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/image/image.h"
#include "core/runtime/buffer_pool.h"

namespace feedline {

class Canvas {
 public:
  // Uninitialised.
  Canvas(Size size, int channels, BufferPool& buffers)
      : size_(size),
        channels_(channels),
        stride_((ptrdiff_t{size.width} * channels + kVector - 1) / kVector * kVector),
        storage_(buffers.Acquire(kOffset + stride_ * size.height)) {}

  uint8_t* row(int y) const { return storage_.data() + kOffset + y * stride_; }
  ptrdiff_t stride() const { return stride_; }

  Image ToImage() const { return {storage_, {row(0), size_, channels_, stride_}}; }
  Image ToImage(const Rect& part) const { return {storage_, ToImage().view.Crop(part)}; }

 private:
  // No row starts at a multiple of the vector size: libjpeg-turbo writes such rows past the cache,
  // from where the next step would have to fetch them.
  static constexpr ptrdiff_t kVector = 32;
  static constexpr ptrdiff_t kOffset = 8;

  Size size_;
  int channels_;
  ptrdiff_t stride_;
  Buffer storage_;
};

}  // namespace feedline
