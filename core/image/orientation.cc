#include "core/image/orientation.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/image/canvas.h"

namespace feedline {
namespace {

// An orientation mirrors the stored picture's axes, then may swap them.
bool MirrorsX(int orientation) {
  return orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
}
bool MirrorsY(int orientation) {
  return orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
}
bool SwapsAxes(int orientation) { return orientation >= 5; }

// Fills `to`, whose pixel (x, y) lies at `origin + x * step_x + y * step_y`.
template <int kChannels>
void Gather(const uint8_t* origin, ptrdiff_t step_x, ptrdiff_t step_y, Size size,
            const Canvas& to) {
  // Narrow strips keep the source's lines in cache when the axes are swapped.
  constexpr int kStrip = 128;
  for (int left = 0; left < size.width; left += kStrip) {
    const int right = std::min(size.width, left + kStrip);
    for (int y = 0; y < size.height; ++y) {
      const uint8_t* from = origin + y * step_y;
      uint8_t* row = to.row(y);
      for (int x = left; x < right; ++x) {
        std::memcpy(row + x * kChannels, from + x * step_x, kChannels);
      }
    }
  }
}

}  // namespace

Size UprightSize(Size stored, int orientation) {
  return SwapsAxes(orientation) ? Size{stored.height, stored.width} : stored;
}

Rect StoredRect(const Rect& upright, Size stored, int orientation) {
  Rect rect = upright;
  if (SwapsAxes(orientation)) rect = {upright.y, upright.x, upright.height, upright.width};
  if (MirrorsX(orientation)) rect.x = stored.width - rect.x - rect.width;
  if (MirrorsY(orientation)) rect.y = stored.height - rect.y - rect.height;
  return rect;
}

Image TurnUpright(Image stored, int orientation, BufferPool& buffers) {
  if (orientation == 1) return stored;
  const ImageView& from = stored.view;
  const Rect corner = StoredRect({0, 0, 1, 1}, from.size, orientation);
  ptrdiff_t step_x = MirrorsX(orientation) ? -from.channels : from.channels;
  ptrdiff_t step_y = MirrorsY(orientation) ? -from.stride : from.stride;
  if (SwapsAxes(orientation)) std::swap(step_x, step_y);

  const Size size = UprightSize(from.size, orientation);
  const Canvas upright(size, from.channels, buffers);
  constexpr decltype(&Gather<1>) kGather[] = {Gather<1>, Gather<2>, Gather<3>, Gather<4>};
  kGather[from.channels - 1](from.Crop(corner).data, step_x, step_y, size, upright);
  return upright.ToImage();
}

}  // namespace feedline
