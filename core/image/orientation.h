// Turns and mirrors pictures as an EXIF orientation (1 to 8) says.
#pragma once

#include "core/image/image.h"
#include "core/runtime/buffer_pool.h"

namespace feedline {

// The size of a picture of size `stored` once it is upright.
Size UprightSize(Size stored, int orientation);

// The part of the stored picture that becomes `upright`.
Rect StoredRect(const Rect& upright, Size stored, int orientation);

// Returns `stored` itself for orientation 1.
Image TurnUpright(Image stored, int orientation, BufferPool& buffers);

}  // namespace feedline
