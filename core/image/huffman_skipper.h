// Finds where blocks begin in unstuffed Huffman data, without reading their coefficients.
// Positions are in bits. The data must be followed by Unstuffer::kPadding readable bytes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "core/image/huffman_tables.h"

namespace feedline {

inline constexpr int kSkipLanes = 4;

// Set on a position to say that the block which begins there holds an invalid code.
inline constexpr uint32_t kBadBlock = uint32_t{1} << 31;

// A stretch of data that is read as if an MCU began at `begin`.
struct Piece {
  uint32_t begin;
  uint32_t end;
  // Receives `begin`, then the position after each block, up to `end` or a little beyond.
  uint32_t* starts = nullptr;
  size_t count = 0;

  // The room that `starts` needs: a block takes two bits or more.
  size_t capacity() const { return (end - begin) / 2 + 2 * kStepsPerWindow; }
};

// Fills in `starts` and `count`, for kSkipLanes pieces at a time.
void SkipPieces(const SkipMachine& machine, const uint8_t* data, absl::Span<Piece> pieces);

// The position after an MCU's `block`, which begins at `position`. It is beyond `end` if the block
// is invalid or doesn't end by then.
uint32_t SkipBlock(const SkipMachine& machine, const uint8_t* data, int block, uint32_t position,
                   uint32_t end);

}  // namespace feedline
