// Decodes any JPEG with libjpeg-turbo alone. It reads every block whatever the region, and has the
// last word on whether a file is bad.
#pragma once

#include "core/image/formats.h"

namespace feedline {

// The result is grey, RGB or inverted CMYK.
absl::StatusOr<Image> DecodeJpegWithLibrary(const StoredRequest& request);

}  // namespace feedline
