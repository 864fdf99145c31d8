// Converts between colour modes, with the arithmetic of Pillow's `convert`.
#pragma once

#include "core/image/codec.h"

namespace feedline {

inline bool HasAlpha(ColorMode mode) {
  return mode == ColorMode::kGrayAlpha || mode == ColorMode::kRgba;
}

// The image's own mode is told by its channels. Returns `image` itself if that is `mode`.
Image ConvertMode(Image image, ColorMode mode, BufferPool& buffers);

// `cmyk` is as JPEG files hold it: 255 means no ink.
Image InvertedCmykToRgb(const ImageView& cmyk, BufferPool& buffers);

}  // namespace feedline
