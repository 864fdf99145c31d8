// An MCU's Huffman codes as two state machines: one finds where blocks end, the other reads their
// coefficients.
//
// A state is a block of the MCU and the number of its coefficients covered so far. It names the
// lookup table for the next bits, whose entry says how far to advance. The end of a block is just
// another state, so a step has no branch to mispredict, and the CPU can overlap the steps of
// several independent "lanes" through the data.
#pragma once

#include <array>
#include <cstdint>

#include "core/image/huffman_code.h"
#include "core/image/jpeg_scan.h"

namespace feedline {

// A window of 56 bits or more lasts for this many steps, as no entry takes more than kMaxStepBits.
inline constexpr int kStepsPerWindow = 3;
inline constexpr int kMaxStepBits = 56 / kStepsPerWindow;

// Those from kBlockSize on mean that the block has ended.
inline constexpr int kStatesPerBlock = 2 * kBlockSize;

struct alignas(8) HuffmanState {
  uint16_t table;        // The first entry of the lookup table for the next bits.
  uint16_t origin;       // The state that the next advance counts from.
  uint16_t coefficient;  // Where in its block the value that led here belongs.
  uint16_t output_step;  // 0, unless getting here ended a block: then the bytes of its output.

  template <typename T>
  T* Step(T* output) const {
    return reinterpret_cast<T*>(reinterpret_cast<char*>(output) + output_step);
  }
};

// What both machines have. An entry of 0 bits stands for a symbol that only Read can tell.
template <typename EntryType, int kBits, int kTablesPerComponent, int kOutputBytes>
struct HuffmanMachine {
  using Entry = EntryType;
  static constexpr int kLookupBits = kBits;
  static constexpr int kOutputPerBlock = kOutputBytes;
  static constexpr int kTableSize = 1 << kBits;

  static constexpr int TableStart(int component, int table) {
    return (component * kTablesPerComponent + table) * kTableSize;
  }

  const Entry& Lookup(size_t state, uint64_t window) const {
    return entries[states[state].table + (window >> (64 - kBits))];
  }

  [[gnu::always_inline]] HuffmanSymbol Read(size_t state, uint64_t window) const {
    const int origin = states[state].origin;
    return codes[origin / kStatesPerBlock][origin % kStatesPerBlock == 0 ? 0 : 1].Read(window);
  }

  std::array<HuffmanState, kMaxMcuBlocks * kStatesPerBlock> states;
  std::array<Entry, kMaxComponents * kTablesPerComponent * kTableSize> entries;
  std::array<std::array<HuffmanCode, 2>, kMaxMcuBlocks> codes;  // Each block's DC and AC code.
};

// Covers as many symbols as the bits looked up tell.
struct alignas(2) SkipEntry {
  uint8_t bits;
  uint8_t advance;
};

// Covers one symbol.
struct alignas(4) ValueEntry {
  uint8_t bits;
  uint8_t advance;
  uint16_t bias;  // Added to the symbol's bits, it takes off the code and extends the sign.

  int16_t Value(uint64_t window) const {
    return static_cast<int16_t>((window >> (-bits & 63)) + bias);
  }
};

using SkipMachine = HuffmanMachine<SkipEntry, 11, 3, sizeof(uint32_t)>;
using ValueMachine = HuffmanMachine<ValueEntry, 11, 2, kBlockSize * sizeof(int16_t)>;

// Each thread keeps its last machine of each kind, since a dataset's files often share their codes.
// The result is valid until the same thread asks for another coding.
const SkipMachine& SkipMachineFor(const McuCoding& coding);
const ValueMachine& ValueMachineFor(const McuCoding& coding);

}  // namespace feedline
