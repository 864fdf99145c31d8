// Walks a whole scan to check it and to note its entry points.
#pragma once

#include <memory>

#include "core/image/jpeg_entry_points.h"
#include "core/image/jpeg_scan.h"
#include "core/runtime/buffer_pool.h"

namespace feedline {

// Positions in bits have to fit in 31 bits, and the walk's notes in memory.
inline constexpr size_t kMaxIndexedBytes = size_t{64} << 20;

// Null if anything is odd: an invalid code, an interval whose data runs out, a restart marker that
// is missing or out of order, or no marker after the scan.
std::shared_ptr<const EntryPoints> IndexScan(const JpegScan& scan, BufferPool& buffers);

}  // namespace feedline
