// Decodes a baseline JPEG with Feedline's own Huffman stage in place of libjpeg-turbo's. Headers,
// the inverse DCT, upsampling and colour stay the library's, and so the pixels are its own.
#pragma once

#include <optional>

#include "core/image/formats.h"

namespace feedline {

// The result is grey, RGB or inverted CMYK. It is empty for a file that isn't one sequential
// Huffman scan, or is odd in any way: the library has to judge those.
std::optional<Image> DecodeJpegWithStage(const StoredRequest& request);

}  // namespace feedline
