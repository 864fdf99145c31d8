// Finds the image files at a location, in the order of torchvision's ImageFolder.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "core/sources/location.h"

namespace feedline {

// `folder` is relative to the location, and empty at its top. Returns whether to go on.
using ImageVisitor = absl::FunctionRef<bool(absl::string_view folder, const Entry& image)>;

// Visits the images at the top, then those under each of its folders. An entry with an image's
// extension is visited whatever it holds, even if it is no regular file.
absl::Status WalkImages(const Location& location, IndexProgress& progress, ImageVisitor visit);

}  // namespace feedline
