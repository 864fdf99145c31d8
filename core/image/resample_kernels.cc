#include "core/image/resample_kernels.h"

#include <algorithm>
#include <cstring>

#include "core/image/pixel_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/image/resample_kernels.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace feedline::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int kBlock = 16;  // Byte shuffles are cheap only inside blocks of this size.
constexpr int kLanes = std::max<int>(kBlock, HWY_LANES(uint8_t));

// One vector of one output, with wide weights. The compiler vectorises this well enough.
HWY_INLINE void BlendWide(InLines in, const uint32_t* weights, ptrdiff_t weight_stride, int count,
                          uint8_t* out) {
  uint32_t sums[kLanes] = {};
  for (int k = 0; k < count; ++k) {
    for (int i = 0; i < kLanes; ++i) sums[i] += in[k][i] * weights[k * weight_stride];
  }
  for (int i = 0; i < kLanes; ++i) {
    out[i] = (sums[i] + (1 << (Taps::kWideBits - 1))) >> Taps::kWideBits;
  }
}

#if HWY_TARGET == HWY_SCALAR  // Its one-lane vectors can't be reinterpreted or shuffled.

HWY_INLINE void BlendNarrow(InLines in, const uint32_t* weights, ptrdiff_t weight_stride, int count,
                            uint16_t rounding, uint8_t* out) {
  for (int i = 0; i < kLanes; ++i) {
    uint32_t sum = rounding;
    for (int k = 0; k < count; ++k) sum += in[k][i] * (weights[k * weight_stride] & 0xFFFF) >> 8;
    out[i] = sum >> 8;
  }
}

void Transpose(InLines in, int lines, int length, OutLines out) {
  for (int j = 0; j < length; ++j) {
    for (int i = 0; i < lines; ++i) out[j][i] = in[i][j];
  }
}

#else

using Bytes = hn::ScalableTag<uint8_t>;
using ByteVector = hn::Vec<Bytes>;

// One vector of one output, summed in 8.8 fixed point. Even and odd bytes have a sum each, so no
// byte ever changes its lane.
HWY_INLINE void BlendNarrow(InLines in, const uint32_t* weights, ptrdiff_t weight_stride, int count,
                            uint16_t rounding, uint8_t* out) {
  const hn::ScalableTag<uint16_t> d;
  const auto high_bytes = hn::Set(d, 0xFF00);
  auto low = hn::Set(d, rounding);
  auto high = low;
  for (int k = 0; k < count; ++k) {
    const auto pairs = hn::BitCast(d, hn::LoadU(Bytes(), in[k]));
    const auto weight =
        hn::BitCast(d, hn::Set(hn::ScalableTag<uint32_t>(), weights[k * weight_stride]));
    low = hn::Add(low, hn::MulHigh(hn::ShiftLeft<8>(pairs), weight));
    high = hn::Add(high, hn::MulHigh(hn::And(pairs, high_bytes), weight));
  }
  hn::StoreU(hn::BitCast(Bytes(), hn::OrAnd(hn::ShiftRight<8>(low), high, high_bytes)), Bytes(),
             out);
}

// Block b of the result comes from in[b * kBlock].
template <class D>
HWY_INLINE hn::Vec<D> LoadBlocks(D d, InLines in) {
  constexpr int kHalf = hn::MaxLanes(D()) / 2;
  if constexpr (kHalf < kBlock) {
    return hn::LoadU(d, in.data);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, LoadBlocks(half, {in[kHalf], in.stride}), LoadBlocks(half, in));
  }
}

// Four of these in a row transpose 16 by 16 bytes in each block.
HWY_INLINE void Riffle(const ByteVector* in, ByteVector* out) {
  HWY_UNROLL(8)
  for (int i = 0; i < kBlock / 2; ++i) {
    out[2 * i] = hn::InterleaveLower(Bytes(), in[i], in[i + kBlock / 2]);
    out[2 * i + 1] = hn::InterleaveUpper(Bytes(), in[i], in[i + kBlock / 2]);
  }
}

HWY_INLINE void StoreFirst(ByteVector v, int count, uint8_t* out) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3  // Elsewhere BlendedStore may rewrite the other bytes.
  hn::BlendedStore(v, hn::FirstN(Bytes(), count), Bytes(), out);
#else
  HWY_ALIGN uint8_t bytes[kLanes];
  hn::Store(v, Bytes(), bytes);
  std::memcpy(out, bytes, count);
#endif
}

// Transposes kLanes lines of kBlock bytes. `kWhole` says that all of the result is wanted.
// Inlined in a loop, it would keep every line's address on the stack, and load each.
template <bool kWhole>
HWY_NOINLINE void TransposeBlock(InLines in, int lines, int length, OutLines out) {
  ByteVector a[kBlock], b[kBlock];
  HWY_UNROLL(16)
  for (int i = 0; i < kBlock; ++i) a[i] = LoadBlocks(Bytes(), {in[i], in.stride});
  Riffle(a, b);
  Riffle(b, a);
  Riffle(a, b);
  Riffle(b, a);
  HWY_UNROLL(16)
  for (int j = 0; j < kBlock; ++j) {
    if (kWhole) {
      hn::StoreU(a[j], Bytes(), out[j]);
    } else if (j < length) {
      StoreFirst(a[j], lines, out[j]);
    }
  }
}

void Transpose(InLines in, int lines, int length, OutLines out) {
  for (int j = 0; j < length; j += kBlock) {
    if (lines == kLanes && j + kBlock <= length) {
      TransposeBlock<true>({in.data + j, in.stride}, kLanes, kBlock, {out[j], out.stride});
    } else {
      TransposeBlock<false>({in.data + j, in.stride}, lines, length - j, {out[j], out.stride});
    }
  }
}

#endif

// `kCount` is the number of narrow taps, or 0 for any taps. When it is known, the loop over taps
// unrolls and the weights stay in registers.
template <int kCount>
void BlendLines(const Taps taps, Interval outputs, InLines in, int vectors, OutLines out,
                RowPrefetcher& prefetcher) {
  RowPrefetcher ahead = prefetcher;  // A copy can stay in registers.
  const uint16_t rounding = 128 + taps.truncation;
  const int origin = taps.first[outputs.begin];
  for (int i = outputs.begin; i < outputs.end; ++i) {
    const uint8_t* const first = in[taps.first[i] - origin];
    uint8_t* const line = out[i - outputs.begin];
    ahead.Step();
    uint32_t weights[std::max(kCount, 1)];
    for (int k = 0; k < kCount; ++k) weights[k] = taps.weights[k * taps.outputs + i];
    HWY_UNROLL(1)
    for (ptrdiff_t x = 0; x < vectors * kLanes; x += kLanes) {
      const InLines sources = {first + x, in.stride};
      if (kCount > 0) {
        BlendNarrow(sources, weights, 1, kCount, rounding, line + x);
      } else if (taps.wide) {
        BlendWide(sources, taps.weights + i, taps.outputs, taps.count, line + x);
      } else {
        BlendNarrow(sources, taps.weights + i, taps.outputs, taps.count, rounding, line + x);
      }
    }
  }
  prefetcher = ahead;
}

void Blend(const Taps& taps, Interval outputs, InLines in, int vectors, OutLines out,
           RowPrefetcher& prefetcher) {
  static constexpr decltype(&BlendLines<0>) kByCount[] = {
      BlendLines<0>, BlendLines<1>, BlendLines<2>, BlendLines<3>, BlendLines<4>,
      BlendLines<5>, BlendLines<6>, BlendLines<7>, BlendLines<8>};
  const bool unrolled = !taps.wide && taps.count < std::ssize(kByCount);
  kByCount[unrolled ? taps.count : 0](taps, outputs, in, vectors, out, prefetcher);
}

const ResampleKernels* Kernels() {
  static constexpr ResampleKernels kKernels = {kLanes, Blend, Transpose};
  return &kKernels;
}

}  // namespace
}  // namespace feedline::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace feedline {

HWY_EXPORT(Kernels);

const ResampleKernels& ResampleKernels::Get() { return *HWY_DYNAMIC_DISPATCH(Kernels)(); }

}  // namespace feedline
#endif
