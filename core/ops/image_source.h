// Where a sample's pixels come from: a file that is decoded only as far as needed, or an array.
#pragma once

#include "absl/status/statusor.h"
#include "core/image/image.h"

namespace feedline {

struct Picture {
  Size size;  // Upright.
  int channels = 0;
  int max_reduction = 1;  // The source can shrink itself by powers of two up to this.
  // Whether an upright axis runs against the stored one. A reduced picture's partial pixel is then
  // its first, not its last.
  bool x_reversed = false;
  bool y_reversed = false;

  Size ReducedSize(int reduction) const {
    return {(size.width + reduction - 1) / reduction, (size.height + reduction - 1) / reduction};
  }
};

class ImageSource {
 public:
  virtual ~ImageSource() = default;

  virtual const Picture& picture() const = 0;

  // `region` of the picture as it is after shrinking by `reduction`.
  virtual absl::StatusOr<Image> Pixels(int reduction, const Rect& region) = 0;
};

}  // namespace feedline
