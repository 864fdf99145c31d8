// Eight-bit pixels in memory, and the geometry that describes parts of them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/runtime/buffer.h"

namespace feedline {

struct Size {
  int width = 0;
  int height = 0;
  bool operator==(const Size&) const = default;
};

struct Rect {
  int x = 0;
  int y = 0;
  int width = 0;
  int height = 0;
  Size size() const { return {width, height}; }
  bool operator==(const Rect&) const = default;
};

// Rows of interleaved channels. It owns nothing. Buffer::kSlack bytes past the end of each row may
// be read.
struct ImageView {
  const uint8_t* data = nullptr;
  Size size;
  int channels = 0;      // 1 to 4.
  ptrdiff_t stride = 0;  // Bytes from one row to the next; positive.

  const uint8_t* row(int y) const { return data + y * stride; }
  ImageView Crop(const Rect& rect) const {
    return {row(rect.y) + ptrdiff_t{rect.x} * channels, rect.size(), channels, stride};
  }
};

// A view that keeps its memory alive.
struct Image {
  Buffer storage;
  ImageView view;
};

}  // namespace feedline
