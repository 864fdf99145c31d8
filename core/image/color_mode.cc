#include "core/image/color_mode.h"

#include <cstring>

#include "core/image/canvas.h"

namespace feedline {
namespace {

using RowConverter = void (*)(const uint8_t* from, int width, uint8_t* to);

// ITU-R 601 weights in 16-bit fixed point.
uint8_t Luma(const uint8_t* rgb) {
  return (rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471 + 0x8000) >> 16;
}

template <int kFrom, int kTo>
void ConvertRow(const uint8_t* __restrict from, int width, uint8_t* __restrict to) {
  for (int x = 0; x < width; ++x, from += kFrom, to += kTo) {
    if constexpr (kTo <= 2) {
      to[0] = kFrom <= 2 ? from[0] : Luma(from);
    } else if constexpr (kFrom <= 2) {
      std::memset(to, from[0], 3);
    } else {
      std::memcpy(to, from, 3);
    }
    if constexpr (kTo % 2 == 0) to[kTo - 1] = kFrom % 2 == 0 ? from[kFrom - 1] : 255;
  }
}

template <int kFrom>
constexpr RowConverter kConvertersFrom[] = {ConvertRow<kFrom, 1>, ConvertRow<kFrom, 2>,
                                            ConvertRow<kFrom, 3>, ConvertRow<kFrom, 4>};
constexpr const RowConverter* kConverters[] = {kConvertersFrom<1>, kConvertersFrom<2>,
                                               kConvertersFrom<3>, kConvertersFrom<4>};

void ConvertCmykRow(const uint8_t* __restrict from, int width, uint8_t* __restrict to) {
  for (int x = 0; x < width; ++x, from += 4, to += 3) {
    const int white = from[3];
    for (int c = 0; c < 3; ++c) to[c] = white - ((255 - from[c]) * white + 127) / 255;
  }
}

Image ConvertRows(const ImageView& from, RowConverter convert, int channels, BufferPool& buffers) {
  const Canvas to(from.size, channels, buffers);
  for (int y = 0; y < from.size.height; ++y) convert(from.row(y), from.size.width, to.row(y));
  return to.ToImage();
}

}  // namespace

Image ConvertMode(Image image, ColorMode mode, BufferPool& buffers) {
  const int from = image.view.channels;
  const int to = static_cast<int>(mode);
  if (from == to) return image;
  return ConvertRows(image.view, kConverters[from - 1][to - 1], to, buffers);
}

Image InvertedCmykToRgb(const ImageView& cmyk, BufferPool& buffers) {
  return ConvertRows(cmyk, ConvertCmykRow, 3, buffers);
}

}  // namespace feedline
