#include "core/image/resample_taps.h"

#include <algorithm>
#include <cmath>
#include <cstddef>

namespace feedline {
namespace {

// Positions are integers in this fraction of a pixel, so that a filter's reach is exact. Twice the
// longest side still fits in 31 bits.
constexpr int kPositionBits = 14;
constexpr int32_t kPixel = 1 << kPositionBits;

// Up to this scale (64 taps), narrow arithmetic errs by at most a quarter of a level.
constexpr double kMaxNarrowScale = 32;

// The bilinear filter, stretched by the scale when shrinking.
class Triangle {
 public:
  explicit Triangle(double scale) : radius_(static_cast<int32_t>(std::max(scale, 1.0) * kPixel)) {}

  // The weight is zero from this distance on.
  int32_t radius() const { return radius_; }
  // Not normalised.
  int32_t Weight(int32_t distance) const { return std::max(0, radius_ - std::abs(distance)); }

 private:
  int32_t radius_;
};

// The pixels that the box touches by more than rounding error; at least one.
Interval Touched(const Axis& axis) {
  constexpr double kError = 1e-6;
  const int begin = std::clamp(static_cast<int>(axis.box_begin + kError), 0, axis.picture - 1);
  const int end = static_cast<int>(axis.box_begin + axis.box_size + (1 - kError));
  return {begin, std::clamp(end, begin + 1, axis.picture)};
}

// Places the filter over the source.
class Placement {
 public:
  explicit Placement(const Axis& axis)
      : filter_(axis.scale()),
        touched_(Touched(axis)),
        origin_(axis.box_begin * kPixel + 0.5),
        step_(axis.scale() * kPixel) {}

  const Triangle& filter() const { return filter_; }

  // An output's centre, measured from the centre of source pixel 0.
  int32_t Centre(int output) const {
    return static_cast<int32_t>(origin_ + (output + 0.5) * step_) - kPixel / 2;
  }

  // The pixels that have weight.
  Interval Reach(int32_t centre) const {
    return {std::max(touched_.begin, ((centre - filter_.radius()) >> kPositionBits) + 1),
            std::min(touched_.end, ((centre + filter_.radius() - 1) >> kPositionBits) + 1)};
  }

  Interval Reach(Interval outputs) const {
    return {Reach(Centre(outputs.begin)).begin, Reach(Centre(outputs.end - 1)).end};
  }

 private:
  Triangle filter_;
  Interval touched_;
  double origin_;
  double step_;
};

// Rounds running sums, not single weights, so that an output's weights add up to exactly one.
// `Real` holds those sums exactly. `offsets` lead from each centre to its first tap. The inner
// loops run over outputs, which lets them vectorise.
template <typename Real, int kBits>
void ComputeWeights(const Triangle filter, const int32_t* offsets, int outputs, int count,
                    uint32_t* weights) {
  constexpr int kGroup = 64;
  for (int group = 0; group < outputs; group += kGroup) {
    const int size = std::min(kGroup, outputs - group);
    const auto weight = [&](int i, int k) {
      return static_cast<Real>(filter.Weight(offsets[group + i] + k * kPixel));
    };
    Real factor[kGroup] = {}, sum[kGroup] = {};
    int32_t given[kGroup] = {};
    for (int k = 0; k < count; ++k) {
      for (int i = 0; i < size; ++i) factor[i] += weight(i, k);
    }
    for (int i = 0; i < size; ++i) factor[i] = (1 << kBits) / factor[i];
    for (int k = 0; k < count; ++k) {
      uint32_t* const out = weights + ptrdiff_t{k} * outputs + group;
      for (int i = 0; i < size; ++i) {
        sum[i] += weight(i, k);
        // NOLINTNEXTLINE(bugprone-incorrect-roundings): never negative, and lround is a call.
        const auto due = static_cast<int32_t>(sum[i] * factor[i] + Real{0.5});
        uint32_t share = due - given[i];
        given[i] = due;
        if constexpr (kBits == Taps::kNarrowBits) {
          share -= share >> kBits;  // A weight of one doesn't fit, and the next lower does as well.
          share |= share << kBits;
        }
        out[i] = share;
      }
    }
  }
}

}  // namespace

Interval SourceInterval(const Axis& axis) { return Placement(axis).Reach(axis.window); }

Taps ComputeTaps(const Axis& axis, PixelScratch& memory) {
  const Placement placement(axis);
  const Interval source = placement.Reach(axis.window);
  const int outputs = axis.window.size();
  const int max_count = std::min(source.size(), placement.filter().radius() / (kPixel / 2) + 1);
  int32_t* const first = memory.Get<int32_t>(ptrdiff_t{outputs} * (2 + max_count));
  int32_t* const offsets = first + outputs;
  auto* const weights = reinterpret_cast<uint32_t*>(offsets + outputs);

  int count = 0;
  for (int i = 0, output = axis.window.begin; i < outputs; ++i, ++output) {
    const int32_t centre = placement.Centre(output);
    const Interval reach = placement.Reach(centre);
    first[i] = reach.begin;
    offsets[i] = -centre;
    count = std::max(count, reach.size());
  }
  for (int i = 0; i < outputs; ++i) {
    const int begin = std::min(first[i], source.end - count);  // Spare taps stay in the source.
    first[i] = begin - source.begin;
    offsets[i] += begin * kPixel;
  }

  const bool wide = axis.scale() > kMaxNarrowScale;
  if (wide) {
    ComputeWeights<double, Taps::kWideBits>(placement.filter(), offsets, outputs, count, weights);
  } else {
    ComputeWeights<float, Taps::kNarrowBits>(placement.filter(), offsets, outputs, count, weights);
  }
  // Half a unit for each tap that an output has on average.
  const int truncation = std::min(placement.filter().radius() / kPixel, Touched(axis).size() / 2);
  return {outputs, count, first, weights, wide, truncation};
}

}  // namespace feedline
