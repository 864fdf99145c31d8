#include "core/image/huffman_skipper.h"

#include <algorithm>
#include <array>

#include "core/image/bmi2.h"

namespace feedline {
namespace {

struct Lane {
  uint32_t position = 0;
  uint32_t end = 0;
  const SkipMachine::State* state = nullptr;
  uint32_t* next_start = nullptr;
  Piece* piece = nullptr;

  bool done() const { return position >= end; }
};

using Lanes = std::array<Lane, kSkipLanes>;

// The position is always written, but kept only at the end of a block.
[[gnu::always_inline]] inline void Advance(int bits, size_t scaled_advance, Lane& lane) {
  lane.position += bits;
  lane.state = lane.state->Next(scaled_advance);
  *lane.next_start = lane.position;
  lane.next_start = lane.state->Step(lane.next_start);
  // Keeps the compiler from putting off these sums, for which it lacks the registers.
  asm volatile("" : "+r"(lane.position), "+r"(lane.next_start), "+r"(lane.state));
}

// A lane that began in the wrong place meets invalid codes as a matter of course, so it goes on.
[[gnu::always_inline]] inline void SkipRareSymbol(const SkipMachine& machine, const uint8_t* data,
                                                  Lane& lane) {
  HuffmanSymbol symbol = machine.Read(lane.state, WindowAt(data, lane.position));
  if (symbol.code_bits == 0) {
    lane.next_start[-1] |= kBadBlock;
    symbol = {.code_bits = 2, .advance = kBlockSize};
  }
  Advance(symbol.bits(), symbol.advance * kAdvanceScale, lane);
}

// An empty entry leaves a lane where it is, so only a window's last step has to look for one.
[[gnu::always_inline]] inline void RunUntilOneIsDone(const SkipMachine& machine,
                                                     const uint8_t* data, Lanes& saved) {
  Lanes lanes = saved;
  bool done = false;
  while (!done) {
    uint64_t windows[kSkipLanes];
    int bits[kSkipLanes];
#pragma GCC unroll 8
    for (int i = 0; i < kSkipLanes; ++i) windows[i] = WindowAt(data, lanes[i].position);
#pragma GCC unroll 8
    for (int step = 0; step < kStepsPerWindow; ++step) {
#pragma GCC unroll 8
      for (int i = 0; i < kSkipLanes; ++i) {
        const SkipEntry& entry = lanes[i].state->Lookup(windows[i]);
        bits[i] = entry.bits;
        windows[i] <<= bits[i];
        Advance(bits[i], entry.scaled_advance, lanes[i]);
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < kSkipLanes; ++i) {
      if (bits[i] == 0) [[unlikely]]
        SkipRareSymbol(machine, data, lanes[i]);
      done |= lanes[i].done();
    }
  }
  saved = lanes;
}

// Gives each lane that is done the next piece. With none left, it shadows a busy lane, writing the
// same values to the same places: that costs less than a loop for each number of lanes. Returns
// false once all are done.
bool Reassign(const SkipMachine& machine, Lanes& lanes, absl::Span<Piece>& waiting) {
  for (Lane& lane : lanes) {
    if (!lane.done()) continue;
    if (lane.piece != nullptr) lane.piece->count = lane.next_start - lane.piece->starts;
    if (waiting.empty()) continue;
    Piece& piece = waiting.front();
    waiting.remove_prefix(1);
    piece.starts[0] = piece.begin;
    lane = {piece.begin, piece.end, machine.StartOf(0), piece.starts + 1, &piece};
  }
  const auto busy = std::ranges::find_if_not(lanes, &Lane::done);
  if (busy == lanes.end()) return false;
  std::ranges::replace_if(lanes, &Lane::done, Lane(*busy));
  return true;
}

}  // namespace

void SkipPieces(const SkipMachine& machine, const uint8_t* data, absl::Span<Piece> pieces) {
  Lanes lanes;
  while (Reassign(machine, lanes, pieces)) {
    RunForThisCpu([&]()
                      __attribute__((always_inline)) { RunUntilOneIsDone(machine, data, lanes); });
  }
}

uint32_t SkipBlock(const SkipMachine& machine, const uint8_t* data, int block, uint32_t position,
                   uint32_t end) {
  const SkipMachine::State* state = machine.StartOf(block);
  while (position <= end && state->output_step == 0) {
    const uint64_t window = WindowAt(data, position);
    const SkipEntry& entry = state->Lookup(window);
    position += entry.bits;
    state = state->Next(entry.scaled_advance);
    if (entry.bits != 0) continue;
    const HuffmanSymbol symbol = machine.Read(state, window);
    if (symbol.code_bits == 0) return end + 1;
    position += symbol.bits();
    state = state->Next(symbol.advance * kAdvanceScale);
  }
  return position;
}

}  // namespace feedline
