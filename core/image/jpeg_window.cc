#include "core/image/jpeg_window.h"

#include <algorithm>

namespace feedline {
namespace {

struct Extent {
  int start;
  int length;
};

Extent Grow(Extent region, int stored_side, int stored_mcu, int reduction) {
  // The library upsamples a picture narrower than this in another way.
  constexpr int kMinLength = 5;
  constexpr int kMargin = 2;
  const int side = (stored_side + reduction - 1) / reduction;
  const int mcu = stored_mcu / reduction;
  int start = region.start;
  int end = region.start + region.length;
  if (stored_mcu > DCTSIZE) {
    start = std::max(0, std::min(start - kMargin, side - kMinLength));
    end = std::max(end + kMargin, kMinLength);
  }
  start = start / mcu * mcu;
  end = std::min(side, (end + mcu - 1) / mcu * mcu);
  return {start, end - start};
}

}  // namespace

Size McuSize(const jpeg_decompress_struct& info) {
  if (info.num_components == 1) return {DCTSIZE, DCTSIZE};
  return {info.max_h_samp_factor * DCTSIZE, info.max_v_samp_factor * DCTSIZE};
}

Rect WindowAround(const Rect& region, const jpeg_decompress_struct& info, int reduction) {
  const Size mcu = McuSize(info);
  const Extent x = Grow({region.x, region.width}, info.image_width, mcu.width, reduction);
  const Extent y = Grow({region.y, region.height}, info.image_height, mcu.height, reduction);
  return {x.start, y.start, x.length, y.length};
}

}  // namespace feedline
