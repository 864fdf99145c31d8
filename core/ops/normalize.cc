#include <algorithm>
#include <vector>

#include "core/ops/registry.h"
#include "core/spec/errors.h"

namespace feedline {
namespace {

class Normalize : public ValueOp {
 public:
  explicit Normalize(ArgumentReader& arguments) {
    constexpr double kLargest = 1e30;
    arguments.Require("mean");
    arguments.Require("std");
    mean_ = arguments.Numbers("mean", -kLargest, kLargest).value_or(mean_);
    stddev_ = arguments.Numbers("std", -kLargest, kLargest).value_or(stddev_);
    arguments.Bool("inplace");  // It makes no difference to the result.
    if (std::ranges::any_of(stddev_, [](double value) { return static_cast<float>(value) == 0; })) {
      arguments.Refuse("std", "nonzero");
    }
    if (mean_.size() == 1) mean_.resize(stddev_.size(), mean_[0]);
    if (stddev_.size() == 1) stddev_.resize(mean_.size(), stddev_[0]);
    if (mean_.size() != stddev_.size()) arguments.Refuse("std", "as long as mean");
  }

  absl::StatusOr<DType> Plan(DType input, int channels) const override {
    if (input != DType::kFloat16 && input != DType::kFloat32 && input != DType::kFloat64) {
      return InvalidPipeline("it takes floats, not ", DTypeName(input),
                             ". Put ToDtype(\"float32\", scale=True) before it");
    }
    if (per_channel() && std::ssize(mean_) != channels) {
      return InvalidPipeline("mean and std have ", mean_.size(),
                             " values, but the number of channels ",
                             channels == kVaries ? "varies" : absl::StrCat("is ", channels));
    }
    return input;
  }

  bool Fuse(std::optional<Widening>& widening) const override {
    const Widening plain;
    if (!widening || widening->mean != plain.mean || widening->stddev != plain.stddev) return false;
    widening->mean.assign(mean_.begin(), mean_.end());
    widening->stddev.assign(stddev_.begin(), stddev_.end());
    return true;
  }

  void Apply(const Tensor& in, int64_t run, const Tensor& out) const override {
    if (in.dtype == DType::kFloat16) Run(in.values<_Float16>(), run, out);
    if (in.dtype == DType::kFloat32) Run(in.values<float>(), run, out);
    if (in.dtype == DType::kFloat64) Run(in.values<double>(), run, out);
  }

  bool keeps_zero() const override { return false; }
  bool suggests_pixels() const override { return true; }
  bool per_channel() const override { return mean_.size() > 1; }

 private:
  template <typename T>
  void Run(absl::Span<T> in, size_t run, const Tensor& out) const {
    if (!per_channel()) run = in.size();
    T* const to = out.values<T>().data();
    for (size_t first = 0, channel = 0; first < in.size(); first += run) {
      const auto mean = static_cast<T>(mean_[channel]);
      const auto stddev = static_cast<T>(stddev_[channel]);
      for (size_t i = first; i < first + run; ++i) to[i] = static_cast<T>(in[i] - mean) / stddev;
      if (++channel == mean_.size()) channel = 0;
    }
  }

  std::vector<double> mean_ = {0};
  std::vector<double> stddev_ = {1};
};

}  // namespace

Op MakeNormalize(ArgumentReader& arguments) { return std::make_shared<Normalize>(arguments); }

}  // namespace feedline
