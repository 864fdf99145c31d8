#include <algorithm>
#include <cmath>

#include "core/ops/registry.h"
#include "core/spec/errors.h"

namespace feedline {
namespace {

// Halves round to even, as Python's round() has it in torchvision.
int Margin(int outer, int inner) { return static_cast<int>(std::nearbyint((outer - inner) / 2.0)); }

class CenterCrop : public GeometryOp {
 public:
  explicit CenterCrop(ArgumentReader& arguments) : size_(ReadSize(arguments)) {}

  absl::StatusOr<std::optional<Size>> Plan(std::optional<Size>, int) const override {
    return size_;
  }

  absl::Status Apply(LazyImage& image, Rng&) const override {
    const Size have = image.size();
    const Size kept{std::min(have.width, size_.width), std::min(have.height, size_.height)};
    image.Crop({Margin(have.width, kept.width), Margin(have.height, kept.height), kept.width,
                kept.height});
    const int wider = size_.width - kept.width;
    const int taller = size_.height - kept.height;
    return image.Pad({wider / 2, taller / 2, (wider + 1) / 2, (taller + 1) / 2});
  }

 private:
  Size size_;
};

}  // namespace

Op MakeCenterCrop(ArgumentReader& arguments) { return std::make_shared<CenterCrop>(arguments); }

}  // namespace feedline
