// JPEG: our own Huffman stage where it applies, and libjpeg-turbo for all else.
#include <optional>
#include <utility>

#include "core/image/color_mode.h"
#include "core/image/formats.h"
#include "core/image/jpeg_library.h"
#include "core/image/jpeg_reader.h"
#include "core/image/jpeg_stage.h"
#include "core/spec/errors.h"

namespace feedline {

absl::StatusOr<ImageHeader> ReadJpegHeader(const Buffer& file) {
  JpegReader reader(file.span());
  FL_RETURN_IF_ERROR(reader.ReadHeader());
  const ColorMode mode = reader.info().num_components == 1 ? ColorMode::kGray : ColorMode::kRgb;
  return ImageHeader{FileType::kJpeg, reader.size(), reader.orientation(), mode, DCTSIZE};
}

absl::StatusOr<Image> DecodeJpeg(const StoredRequest& request) {
  std::optional<Image> image = DecodeJpegWithStage(request);
  if (!image.has_value()) {
    FL_ASSIGN_OR_RETURN(image, DecodeJpegWithLibrary(request));
  }
  if (image->view.channels == 4) return InvertedCmykToRgb(image->view, request.buffers);
  return *std::move(image);
}

}  // namespace feedline
