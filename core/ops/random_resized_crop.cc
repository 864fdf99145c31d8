#include <algorithm>
#include <cmath>

#include "core/ops/registry.h"

namespace feedline {
namespace {

struct Range {
  double low;
  double high;
};

Range ReadRange(ArgumentReader& arguments, const char* name, double min, Range otherwise) {
  const auto ends = arguments.Numbers(name, min, 1e6, {2});
  if (!ends) return otherwise;
  if (ends->front() > ends->back()) arguments.Refuse(name, "(min, max), in that order");
  return {ends->front(), ends->back()};
}

class RandomResizedCrop : public GeometryOp {
 public:
  explicit RandomResizedCrop(ArgumentReader& arguments)
      : size_(ReadSize(arguments)),
        scale_(ReadRange(arguments, "scale", 0, {0.08, 1})),
        ratio_(ReadRange(arguments, "ratio", 1e-6, {3.0 / 4, 4.0 / 3})) {
    ReadFilter(arguments);
  }

  absl::StatusOr<std::optional<Size>> Plan(std::optional<Size>, int) const override {
    return size_;
  }

  absl::Status Apply(LazyImage& image, Rng& rng) const override {
    image.Crop(Draw(image.size(), rng));
    return image.Resize(size_);
  }

 private:
  static constexpr int kAttempts = 10;

  Rect Draw(Size image, Rng& rng) const {
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const double area = rng.Uniform(scale_.low, scale_.high) * image.width * image.height;
      const double ratio = rng.LogUniform(ratio_.low, ratio_.high);
      const double width = std::nearbyint(std::sqrt(area * ratio));
      const double height = std::nearbyint(std::sqrt(area / ratio));
      if (width < 1 || width > image.width || height < 1 || height > image.height) continue;
      Rect rect{0, 0, static_cast<int>(width), static_cast<int>(height)};
      rect.y = rng.Below(image.height - rect.height + 1);
      rect.x = rng.Below(image.width - rect.width + 1);
      return rect;
    }
    return LargestCentered(image);
  }

  Rect LargestCentered(Size image) const {
    const auto side = [](double wanted, double most) {
      return static_cast<int>(std::clamp(std::nearbyint(wanted), 1.0, most));
    };
    const int width = side(image.height * ratio_.high, image.width);
    const int height = side(image.width / ratio_.low, image.height);
    return {(image.width - width) / 2, (image.height - height) / 2, width, height};
  }

  Size size_;
  Range scale_;
  Range ratio_;
};

}  // namespace

Op MakeRandomResizedCrop(ArgumentReader& arguments) {
  return std::make_shared<RandomResizedCrop>(arguments);
}

}  // namespace feedline
