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

// The time of a step is that of a chain: the state's table, the table's entry, the next state. So
// states hold pointers, and entries hold their advance in a unit that an x86 address can scale.
inline constexpr int kAdvanceScale = 2;

template <typename Entry>
struct alignas(16) HuffmanState {
  const Entry* table;    // For the next bits.
  int32_t origin;        // Bytes from here to the state that the next advance counts from.
  uint16_t coefficient;  // Where in its block the value that led here belongs.
  uint16_t output_step;  // 0, unless getting here ended a block: then the bytes of its output.

  const Entry& Lookup(uint64_t window) const { return table[window >> (64 - Entry::kLookupBits)]; }

  const HuffmanState* Next(size_t scaled_advance) const {
    const char* from = reinterpret_cast<const char*>(this) + origin;
    // Keeps the compiler from moving this sum into the chain.
    asm("" : "+r"(from));
    return reinterpret_cast<const HuffmanState*>(from +
                                                 scaled_advance * (sizeof(*this) / kAdvanceScale));
  }

  template <typename T>
  T* Step(T* output) const {
    return reinterpret_cast<T*>(reinterpret_cast<char*>(output) + output_step);
  }
};

// What both machines have. An entry of 0 bits stands for a symbol that only Read can tell.
template <typename Entry>
struct HuffmanMachine {
  using State = HuffmanState<Entry>;
  using Table = std::array<Entry, 1 << Entry::kLookupBits>;

  const State* StartOf(int block) const { return &states[block * kStatesPerBlock]; }

  [[gnu::always_inline]] HuffmanSymbol Read(const State* state, uint64_t window) const {
    const size_t origin = state->Next(0) - states.data();
    return codes[origin / kStatesPerBlock][origin % kStatesPerBlock == 0 ? 0 : 1].Read(window);
  }

  std::array<State, kMaxMcuBlocks * kStatesPerBlock> states;
  std::array<std::array<Table, Entry::kTables>, kMaxComponents> tables;
  std::array<std::array<HuffmanCode, 2>, kMaxMcuBlocks> codes;  // Each block's DC and AC code.
};

// Covers as many symbols as the bits looked up tell.
struct alignas(2) SkipEntry {
  static constexpr int kLookupBits = 11;
  static constexpr int kTables = 3;
  static constexpr int kOutputPerBlock = sizeof(uint32_t);

  uint8_t bits;
  uint8_t scaled_advance;
};

// Covers one symbol.
struct alignas(4) ValueEntry {
  static constexpr int kLookupBits = 11;
  static constexpr int kTables = 2;
  static constexpr int kOutputPerBlock = kBlockSize * sizeof(int16_t);

  uint8_t bits;
  uint8_t scaled_advance;
  uint16_t bias;  // Added to the symbol's bits, it takes off the code and extends the sign.

  int16_t Value(uint64_t window) const {
    return static_cast<int16_t>((window >> (-bits & 63)) + bias);
  }
};

using SkipMachine = HuffmanMachine<SkipEntry>;
using ValueMachine = HuffmanMachine<ValueEntry>;

// Each thread keeps its last machine of each kind, since a dataset's files often share their codes.
// The result is valid until the same thread asks for another coding.
const SkipMachine& SkipMachineFor(const McuCoding& coding);
const ValueMachine& ValueMachineFor(const McuCoding& coding);

}  // namespace feedline
