// Makes pictures and image files for tests. A misuse aborts.
#pragma once

#include <spng.h>
#include <webp/encode.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

// Needs <cstdio> first.
#include <jpeglib.h>

#include "core/image/image.h"

namespace feedline {

// Gradients, edges, and patches that range from flat to noisy: a photo's mix of short and long
// blocks.
inline Image TestPicture(Size size, int channels, uint64_t seed) {
  const ptrdiff_t stride = ptrdiff_t{size.width} * channels;
  const Buffer storage = Buffer::Allocate(stride * size.height);
  std::mt19937_64 random(seed);
  const int shift = static_cast<int>(random() % 251);
  uint8_t* next = storage.data();
  for (int y = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x) {
      const int patch = (x + shift) / 23 + 3 * (y / 19);
      const int noise = 1 << (patch % 4 * 2);
      for (int c = 0; c < channels; ++c) {
        const int ramp = (shift + x * (c + 1) + y * (4 - c) + patch % 3 * 60) % 384;
        *next++ = std::min(ramp, 383 - ramp) + random() % noise;
      }
    }
  }
  return {storage, {storage.data(), size, channels, stride}};
}

// The view's bytes with no gaps between rows.
inline std::string PixelBytes(const ImageView& view) {
  std::string bytes;
  for (int y = 0; y < view.size.height; ++y) {
    bytes.append(reinterpret_cast<const char*>(view.row(y)), view.size.width * view.channels);
  }
  return bytes;
}

// A TIFF structure that holds only an orientation.
inline std::string ExifWithOrientation(int orientation) {
  std::string exif("MM\0*\0\0\0\x08\0\1\x01\x12\0\3\0\0\0\1\0?\0\0\0\0\0\0", 26);
  exif[19] = static_cast<char>(orientation);
  return exif;
}

struct JpegOptions {
  int quality = 90;
  // Of the first component, and of a fourth: {1, 1} is 4:4:4, {2, 1} is 4:2:2, {2, 2} is 4:2:0.
  Size sampling = {2, 2};
  bool progressive = false;
  bool arithmetic = false;
  bool optimize = false;     // Huffman tables made for this picture.
  int restart_interval = 0;  // In MCUs.
  int orientation = 0;       // 0 writes no EXIF.
  // JCS_UNKNOWN means grey, YCbCr or CMYK, by the channels.
  J_COLOR_SPACE color_space = JCS_UNKNOWN;
};

inline void SetJpegOptions(const JpegOptions& options, jpeg_compress_struct& info) {
  jpeg_set_defaults(&info);
  if (options.color_space != JCS_UNKNOWN) jpeg_set_colorspace(&info, options.color_space);
  jpeg_set_quality(&info, options.quality, TRUE);
  for (int c = 0; c < info.num_components; ++c) {
    const bool full = c == 0 || c == 3;
    info.comp_info[c].h_samp_factor = full ? options.sampling.width : 1;
    info.comp_info[c].v_samp_factor = full ? options.sampling.height : 1;
  }
  info.arith_code = options.arithmetic;
  info.optimize_coding = options.optimize && !options.arithmetic;
  info.restart_interval = options.restart_interval;
  if (options.progressive) jpeg_simple_progression(&info);
}

// `view` is grey, RGB, or CMYK in which 255 means no ink.
inline std::string EncodeJpeg(const ImageView& view, const JpegOptions& options = {}) {
  jpeg_compress_struct info;
  jpeg_error_mgr errors;
  info.err = jpeg_std_error(&errors);
  jpeg_create_compress(&info);
  unsigned char* bytes = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&info, &bytes, &size);
  info.image_width = view.size.width;
  info.image_height = view.size.height;
  info.input_components = view.channels;
  info.in_color_space = view.channels == 1   ? JCS_GRAYSCALE
                        : view.channels == 3 ? JCS_RGB
                                             : JCS_CMYK;
  SetJpegOptions(options, info);
  jpeg_start_compress(&info, TRUE);
  if (options.orientation != 0) {
    const std::string exif = std::string("Exif\0\0", 6) + ExifWithOrientation(options.orientation);
    jpeg_write_marker(&info, JPEG_APP0 + 1, reinterpret_cast<const JOCTET*>(exif.data()),
                      exif.size());
  }
  for (int y = 0; y < view.size.height; ++y) {
    JSAMPROW row = const_cast<uint8_t*>(view.row(y));
    jpeg_write_scanlines(&info, &row, 1);
  }
  jpeg_finish_compress(&info);
  jpeg_destroy_compress(&info);
  std::string file(reinterpret_cast<const char*>(bytes), size);
  std::free(bytes);
  return file;
}

// `rows` are as PNG stores them, less the filter bytes. `palette` may be null.
inline std::string EncodeRawPng(spng_ihdr header, const std::string& rows,
                                spng_plte* palette = nullptr) {
  spng_ctx* context = spng_ctx_new(SPNG_CTX_ENCODER);
  spng_set_option(context, SPNG_ENCODE_TO_BUFFER, 1);
  spng_set_ihdr(context, &header);
  if (palette != nullptr) spng_set_plte(context, palette);
  int error =
      spng_encode_image(context, rows.data(), rows.size(), SPNG_FMT_RAW, SPNG_ENCODE_FINALIZE);
  if (error != 0) std::abort();
  size_t size = 0;
  void* bytes = spng_get_png_buffer(context, &size, &error);
  std::string file(static_cast<const char*>(bytes), size);
  std::free(bytes);
  spng_ctx_free(context);
  return file;
}

inline std::string EncodePng(const ImageView& view, bool interlaced = false) {
  constexpr uint8_t kColorTypes[] = {SPNG_COLOR_TYPE_GRAYSCALE, SPNG_COLOR_TYPE_GRAYSCALE_ALPHA,
                                     SPNG_COLOR_TYPE_TRUECOLOR, SPNG_COLOR_TYPE_TRUECOLOR_ALPHA};
  return EncodeRawPng({.width = static_cast<uint32_t>(view.size.width),
                       .height = static_cast<uint32_t>(view.size.height),
                       .bit_depth = 8,
                       .color_type = kColorTypes[view.channels - 1],
                       .interlace_method = interlaced},
                      PixelBytes(view));
}

// `view` is RGB or RGBA. Lossless keeps every pixel that isn't wholly transparent.
inline std::string EncodeWebp(const ImageView& view, bool lossless = true) {
  if (view.channels < 3) std::abort();
  const bool alpha = view.channels == 4;
  const auto [width, height] = view.size;
  const int stride = static_cast<int>(view.stride);
  uint8_t* bytes = nullptr;
  const size_t size = lossless ? (alpha ? WebPEncodeLosslessRGBA : WebPEncodeLosslessRGB)(
                                     view.data, width, height, stride, &bytes)
                               : (alpha ? WebPEncodeRGBA : WebPEncodeRGB)(view.data, width, height,
                                                                          stride, 85, &bytes);
  std::string file(reinterpret_cast<const char*>(bytes), size);
  WebPFree(bytes);
  return file;
}

}  // namespace feedline
