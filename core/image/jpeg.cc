// JPEG, through libjpeg-turbo.
#include "core/image/color_mode.h"
#include "core/image/formats.h"
#include "core/image/jpeg_library.h"
#include "core/image/jpeg_reader.h"
#include "core/spec/errors.h"

namespace feedline {

absl::StatusOr<ImageHeader> ReadJpegHeader(const Buffer& file) {
  JpegReader reader(file.span());
  FL_RETURN_IF_ERROR(reader.ReadHeader());
  const ColorMode mode = reader.info().num_components == 1 ? ColorMode::kGray : ColorMode::kRgb;
  return ImageHeader{FileType::kJpeg, reader.size(), reader.orientation(), mode, DCTSIZE};
}

absl::StatusOr<Image> DecodeJpeg(const StoredRequest& request) {
  FL_ASSIGN_OR_RETURN(Image image, DecodeJpegWithLibrary(request));
  if (image.view.channels == 4) return InvertedCmykToRgb(image.view, request.buffers);
  return image;
}

}  // namespace feedline
