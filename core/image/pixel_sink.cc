#include "core/image/pixel_sink.h"

#include <algorithm>
#include <cstring>

#include "core/image/pixel_sink_strips.h"
#include "core/image/pixel_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/image/pixel_sink.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace feedline::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class D>
HWY_INLINE hn::Vec<D> ReverseBytes([[maybe_unused]] D d, hn::Vec<D> v) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (hn::MaxLanes(D()) > 1) {
    alignas(16) static constexpr uint8_t kOrder[16] = {15, 14, 13, 12, 11, 10, 9, 8,
                                                       7,  6,  5,  4,  3,  2,  1, 0};
    v = hn::TableLookupBytes(v, hn::LoadDup128(d, kOrder));
    if constexpr (hn::MaxLanes(D()) > 16) v = hn::ReverseBlocks(d, v);
  }
#endif
  return v;
}

template <int kChannels, class D>
HWY_INLINE void LoadPixels(D d, const uint8_t* in, hn::Vec<D>* v) {
  if constexpr (kChannels == 1) v[0] = hn::LoadU(d, in);
  if constexpr (kChannels == 2) hn::LoadInterleaved2(d, in, v[0], v[1]);
  if constexpr (kChannels == 3) hn::LoadInterleaved3(d, in, v[0], v[1], v[2]);
  if constexpr (kChannels == 4) hn::LoadInterleaved4(d, in, v[0], v[1], v[2], v[3]);
}

template <int kChannels, class D>
HWY_INLINE void StorePixels(D d, const hn::Vec<D>* v, uint8_t* out) {
  if constexpr (kChannels == 1) hn::StoreU(v[0], d, out);
  if constexpr (kChannels == 2) hn::StoreInterleaved2(v[0], v[1], d, out);
  if constexpr (kChannels == 3) hn::StoreInterleaved3(v[0], v[1], v[2], d, out);
  if constexpr (kChannels == 4) hn::StoreInterleaved4(v[0], v[1], v[2], v[3], d, out);
}

// Needs rows of at least one vector: a row's last vector overlaps the one before it.
template <int kChannels, class D>
void RearrangeRows(D d, const ImageView source, bool mirror, const Strip strip) {
  const int lanes = hn::Lanes(d);
  const int last = source.size.width - lanes;
  for (int y = 0; y < strip.rows; ++y) {
    const uint8_t* const in = source.row(strip.y + y);
    uint8_t* const out = strip.data + y * strip.row_stride;
    for (int next = 0; next < source.size.width; next += lanes) {
      int x = std::min(next, last);
      hn::Vec<D> channels[kChannels];
      LoadPixels<kChannels>(d, in + x * kChannels, channels);
      if (mirror) {
        for (auto& channel : channels) channel = ReverseBytes(d, channel);
        x = last - x;
      }
      if (strip.planes == 1) {
        StorePixels<kChannels>(d, channels, out + x * kChannels);
      } else {
        for (int c = 0; c < kChannels; ++c) {
          hn::StoreU(channels[c], d, out + c * strip.plane_stride + x);
        }
      }
    }
  }
}

// Uses the widest vectors that fit in a row.
template <int kChannels, size_t kLanes = HWY_LANES(uint8_t)>
void Rearrange(const ImageView& source, bool mirror, const Strip& strip) {
  if constexpr (kLanes > 1) {
    if (source.size.width < int{kLanes}) {
      return Rearrange<kChannels, (kLanes > 16 ? kLanes / 2 : 1)>(source, mirror, strip);
    }
  }
  RearrangeRows<kChannels>(hn::CappedTag<uint8_t, kLanes>(), source, mirror, strip);
}

void RearrangeStrip(const ImageView& source, bool mirror, const Strip& strip) {
  constexpr decltype(&Rearrange<1>) kByChannels[] = {Rearrange<1>, Rearrange<2>, Rearrange<3>,
                                                     Rearrange<4>};
  kByChannels[source.channels - 1](source, mirror, strip);
}

}  // namespace
}  // namespace feedline::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace feedline {
namespace {

HWY_EXPORT(RearrangeStrip);

void CopyStrip(const ImageView& source, const Strip& strip) {
  if (source.stride == strip.row_stride) {
    std::memcpy(strip.data, source.row(strip.y), strip.rows * strip.row_stride);
    return;
  }
  for (int y = 0; y < strip.rows; ++y) {
    std::memcpy(strip.data + y * strip.row_stride, source.row(strip.y + y), strip.row_stride);
  }
}

}  // namespace

void WritePixels(const ImageView& source, const PixelSink& sink) {
  constexpr int kStripBytes = 16 << 10;  // Stays in L1 until it is widened.
  const int rows = 1 + kStripBytes / std::max(1, source.size.width * source.channels);
  WriteStrips(sink, source.size, source.channels, rows, [&](const Strip& strip) {
    if (strip.planes == 1 && !sink.mirror) {
      CopyStrip(source, strip);
    } else {
      HWY_DYNAMIC_DISPATCH(RearrangeStrip)(source, sink.mirror, strip);
    }
  });
}

}  // namespace feedline
#endif
