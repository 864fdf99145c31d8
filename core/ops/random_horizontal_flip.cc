#include "core/ops/registry.h"

namespace feedline {
namespace {

class RandomHorizontalFlip : public GeometryOp {
 public:
  explicit RandomHorizontalFlip(ArgumentReader& arguments)
      : probability_(arguments.Number("p", 0, 1).value_or(0.5)) {}

  absl::StatusOr<std::optional<Size>> Plan(std::optional<Size> input, int) const override {
    return input;
  }

  absl::Status Apply(LazyImage& image, Rng& rng) const override {
    if (rng.Uniform() < probability_) image.Mirror();
    return absl::OkStatus();
  }

 private:
  double probability_;
};

}  // namespace

Op MakeRandomHorizontalFlip(ArgumentReader& arguments) {
  return std::make_shared<RandomHorizontalFlip>(arguments);
}

}  // namespace feedline
