#include <algorithm>

#include "core/image/formats.h"
#include "core/ops/registry.h"
#include "core/spec/errors.h"
#include "core/spec/limits.h"

namespace feedline {
namespace {

class Resize : public GeometryOp {
 public:
  explicit Resize(ArgumentReader& arguments) {
    const auto size = arguments.Integers("size", 1, kMaxImageSide, {1, 2});
    max_size_ = arguments.Integer("max_size", 1, kMaxImageSide);
    ReadFilter(arguments);
    if (!size) {
      if (!max_size_) arguments.Require("size");
    } else if (size->size() == 2) {
      exact_ = ReadSize(arguments);
      if (max_size_) arguments.Refuse("max_size", "None where size gives both sides");
    } else {
      shorter_side_ = size->front();
      if (max_size_ && max_size_ <= shorter_side_) arguments.Refuse("max_size", "larger than size");
    }
  }

  absl::StatusOr<std::optional<Size>> Plan(std::optional<Size> input, int) const override {
    if (!input) return exact_;
    return SizeFor(*input);
  }

  absl::Status Apply(LazyImage& image, Rng&) const override {
    FL_ASSIGN_OR_RETURN(const Size size, SizeFor(image.size()));
    return image.Resize(size);
  }

 private:
  absl::StatusOr<Size> SizeFor(Size input) const {
    if (exact_) return *exact_;
    int64_t shorter = std::min(input.width, input.height);
    int64_t longer = std::max(input.width, input.height);
    if (shorter_side_) {
      longer = *shorter_side_ * longer / shorter;
      shorter = *shorter_side_;
    }
    if (max_size_ && (!shorter_side_ || longer > *max_size_)) {
      shorter = std::max<int64_t>(1, *max_size_ * shorter / longer);
      longer = *max_size_;
    }
    if (input.width > input.height) std::swap(shorter, longer);
    FL_RETURN_IF_ERROR(CheckImageSize(shorter, longer));
    return Size{static_cast<int>(shorter), static_cast<int>(longer)};
  }

  std::optional<Size> exact_;
  std::optional<int64_t> shorter_side_;
  std::optional<int64_t> max_size_;
};

}  // namespace

Op MakeResize(ArgumentReader& arguments) { return std::make_shared<Resize>(arguments); }

}  // namespace feedline
