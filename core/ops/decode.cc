#include "core/ops/registry.h"

namespace feedline {

Op MakeDecode(ArgumentReader& arguments) {
  DecodeOptions options;
  if (const auto mode =
          arguments.Choice("mode", {"UNCHANGED", "GRAY", "GRAY_ALPHA", "RGB", "RGB_ALPHA"})) {
    options.mode = *mode == 0 ? std::nullopt : std::optional(static_cast<ColorMode>(*mode));
  }
  options.apply_exif = arguments.Bool("apply_exif").value_or(true);
  options.dct_scaling = arguments.Bool("dct_scaling").value_or(true);
  return options;
}

}  // namespace feedline
