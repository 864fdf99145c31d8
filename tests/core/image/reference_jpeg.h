// The reference for JPEG tests: libjpeg-turbo used the plain way, on the whole picture.
#pragma once

#include <cstdio>

// Needs <cstdio> first.
#include <jpeglib.h>

#include "absl/strings/string_view.h"
#include "core/image/image.h"

namespace feedline {

// Grey, RGB or inverted CMYK. An error ends the process.
inline Image ReferenceJpeg(absl::string_view file, int reduction = 1) {
  jpeg_decompress_struct info;
  jpeg_error_mgr errors;
  info.err = jpeg_std_error(&errors);
  errors.output_message = [](j_common_ptr) {};
  jpeg_create_decompress(&info);
  jpeg_mem_src(&info, reinterpret_cast<const unsigned char*>(file.data()), file.size());
  jpeg_read_header(&info, TRUE);
  info.scale_denom = reduction;
  info.do_block_smoothing = FALSE;
  jpeg_start_decompress(&info);
  const Size size{static_cast<int>(info.output_width), static_cast<int>(info.output_height)};
  const int channels = info.output_components;
  const ptrdiff_t stride = ptrdiff_t{size.width} * channels;
  const Buffer storage = Buffer::Allocate(stride * size.height);
  while (info.output_scanline < info.output_height) {
    JSAMPROW row = storage.data() + info.output_scanline * stride;
    jpeg_read_scanlines(&info, &row, 1);
  }
  jpeg_destroy_decompress(&info);
  return {storage, {storage.data(), size, channels, stride}};
}

}  // namespace feedline
