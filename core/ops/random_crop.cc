#include <algorithm>

#include "core/ops/registry.h"
#include "core/spec/errors.h"
#include "core/spec/limits.h"

namespace feedline {
namespace {

class RandomCrop : public GeometryOp {
 public:
  explicit RandomCrop(ArgumentReader& arguments) : size_(ReadSize(arguments)) {
    if (const auto sides = arguments.Integers("padding", 0, kMaxImageSide, {1, 2, 4})) {
      int* const targets[] = {&padding_.left, &padding_.top, &padding_.right, &padding_.bottom};
      for (size_t i = 0; i < 4; ++i) *targets[i] = (*sides)[i % sides->size()];
    }
    pad_if_needed_ = arguments.Bool("pad_if_needed").value_or(false);
    if (const auto fill = arguments.Integers("fill", 0, 255, {1, 2, 3, 4})) {
      fill_channels_ = fill->size();
      for (size_t i = 0; i < 4; ++i) padding_.fill[i] = (*fill)[i % fill->size()];
    }
    padding_.mode = static_cast<Padding::Mode>(
        arguments.Choice("padding_mode", {"constant", "edge", "reflect", "symmetric"}).value_or(0));
  }

  absl::StatusOr<std::optional<Size>> Plan(std::optional<Size> input, int channels) const override {
    if (fill_channels_ != 1 && fill_channels_ != channels) {
      return InvalidPipeline("fill has ", fill_channels_,
                             " values; give one, or one for each of the image's channels");
    }
    if (input) FL_RETURN_IF_ERROR(PaddingFor(*input).status());
    return size_;
  }

  absl::Status Apply(LazyImage& image, Rng& rng) const override {
    FL_ASSIGN_OR_RETURN(const Padding padding, PaddingFor(image.size()));
    FL_RETURN_IF_ERROR(image.Pad(padding));
    const int y = rng.Below(image.size().height - size_.height + 1);
    const int x = rng.Below(image.size().width - size_.width + 1);
    image.Crop({x, y, size_.width, size_.height});
    return absl::OkStatus();
  }

  bool fills_with_zero() const override { return std::ranges::max(padding_.fill) == 0; }

 private:
  absl::StatusOr<Padding> PaddingFor(Size input) const {
    Padding padding = padding_;
    const int width = input.width + padding.left + padding.right;
    const int height = input.height + padding.top + padding.bottom;
    const int narrower = std::max(0, size_.width - width);
    const int shorter = std::max(0, size_.height - height);
    if (!pad_if_needed_ && (narrower > 0 || shorter > 0)) {
      return InvalidPipeline("size [", size_.height, ", ", size_.width,
                             "] is larger than the image, [", height, ", ", width,
                             "]. Resize it first, or pass pad_if_needed=True");
    }
    // What is lacking goes on both sides, so that the image can land anywhere in the crop.
    padding.left += narrower;
    padding.right += narrower;
    padding.top += shorter;
    padding.bottom += shorter;
    return padding;
  }

  Size size_;
  Padding padding_;
  bool pad_if_needed_ = false;
  int fill_channels_ = 1;
};

}  // namespace

Op MakeRandomCrop(ArgumentReader& arguments) { return std::make_shared<RandomCrop>(arguments); }

}  // namespace feedline
