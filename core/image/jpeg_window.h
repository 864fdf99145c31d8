// The part of a JPEG that has to be decoded for a region's pixels to equal the whole picture's.
#pragma once

#include "core/image/image.h"
#include "core/image/jpeg_reader.h"

namespace feedline {

// The size of a minimum coded unit in stored pixels.
Size McuSize(const jpeg_decompress_struct& info);

// `region` with the neighbours that upsampling reads, grown to whole MCUs and cut to the picture.
// Both are in reduced pixels.
Rect WindowAround(const Rect& region, const jpeg_decompress_struct& info, int reduction);

}  // namespace feedline
