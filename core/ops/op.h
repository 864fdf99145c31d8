// The kinds of op. An op is immutable once made, and is applied from many threads at once.
#pragma once

#include <memory>
#include <optional>
#include <variant>

#include "absl/status/statusor.h"
#include "core/image/codec.h"
#include "core/ops/lazy_image.h"
#include "core/sampling/rng.h"
#include "core/spec/arguments.h"
#include "core/tensor/tensor.h"

namespace feedline {

// How an encoded image becomes pixels.
struct DecodeOptions {
  std::optional<ColorMode> mode = ColorMode::kRgb;  // Nothing: as the file has it.
  bool apply_exif = true;
  bool dct_scaling = true;
};

// Moves pixels.
class GeometryOp {
 public:
  virtual ~GeometryOp() = default;

  // The result's size, where it is the same for all samples. `input` is nothing where it varies.
  // Fails if the op can't suit such images. `channels` is kVaries where it does.
  virtual absl::StatusOr<std::optional<Size>> Plan(std::optional<Size> input,
                                                   int channels) const = 0;

  virtual absl::Status Apply(LazyImage& image, Rng& rng) const = 0;

  // Whether any constant padding that it adds is zero.
  virtual bool fills_with_zero() const { return true; }
};

// Changes each value by itself, knowing at most its channel.
class ValueOp {
 public:
  virtual ~ValueOp() = default;

  // The result's type. Fails if the op can't suit such values.
  virtual absl::StatusOr<DType> Plan(DType input, int channels) const = 0;

  // Folds the op into what has been done to 8-bit values so far, if the bytes come out equal.
  // Nothing in `widening` means that they are still 8-bit.
  virtual bool Fuse(std::optional<Widening>& widening) const = 0;

  // `in` is one sample or a stack of them, whose channel changes every `run` elements. `out` has
  // the same shape, and Plan's type.
  virtual void Apply(const Tensor& in, int64_t run, const Tensor& out) const = 0;

  virtual bool keeps_zero() const = 0;
  // Whether the op needs to know an array's channel axis.
  virtual bool per_channel() const { return false; }
  // Whether it makes sense only for pixels, so that an array shaped like an image is one.
  virtual bool suggests_pixels() const = 0;
};

using Op =
    std::variant<DecodeOptions, std::shared_ptr<const GeometryOp>, std::shared_ptr<const ValueOp>>;

}  // namespace feedline
