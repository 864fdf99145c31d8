// Reads the coefficients of blocks from unstuffed Huffman data, several runs of blocks at a time.
#pragma once

#include <cstdint>

#include "absl/types/span.h"
#include "core/image/huffman_tables.h"

namespace feedline {

// Whole MCUs with no restart among them.
struct BlockRun {
  uint32_t position;  // In bits.
  // Receive the blocks, each in row-major order and with a difference in place of its DC value.
  int16_t* begin;
  int16_t* end;
};

// `data` must be followed by Unstuffer::kPadding readable bytes. Returns false on an invalid code,
// or if the data runs out.
bool DecodeRuns(const ValueMachine& machine, absl::Span<const uint8_t> data,
                absl::Span<const BlockRun> runs);

}  // namespace feedline
