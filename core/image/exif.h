// Reads the one EXIF field that changes pixels: the orientation.
#pragma once

#include "absl/strings/string_view.h"

namespace feedline {

// What comes before the TIFF structure in a JPEG, and in some PNG and WebP files.
inline constexpr absl::string_view kExifPrefix("Exif\0\0", 6);

// 1 to 8, and 1 where the field is absent or damaged. `exif` may start with kExifPrefix.
int ExifOrientation(absl::string_view exif);

}  // namespace feedline
