#include "core/image/huffman_skipper.h"

#include <algorithm>
#include <array>

#include "core/image/bmi2.h"

namespace feedline {
namespace {

struct Lane {
  uint32_t position = 0;
  uint32_t end = 0;
  size_t state = 0;
  uint32_t* next_start = nullptr;
  Piece* piece = nullptr;

  bool done() const { return position >= end; }
};

using Lanes = std::array<Lane, kSkipLanes>;

// The position is always written, but kept only at the end of a block.
[[gnu::always_inline]] inline void Advance(const SkipMachine& machine, int bits, size_t advance,
                                           Lane& lane) {
  lane.position += bits;
  lane.state = machine.states[lane.state].origin + advance;
  *lane.next_start = lane.position;
  lane.next_start = machine.states[lane.state].Step(lane.next_start);
}

// A lane that began in the wrong place meets invalid codes as a matter of course, so it goes on.
[[gnu::always_inline]] inline void SkipRareSymbol(const SkipMachine& machine, const uint8_t* data,
                                                  Lane& lane) {
  HuffmanSymbol symbol = machine.Read(lane.state, WindowAt(data, lane.position));
  if (symbol.code_bits == 0) {
    lane.next_start[-1] |= kBadBlock;
    symbol = {.code_bits = 2, .advance = kBlockSize};
  }
  Advance(machine, symbol.bits(), symbol.advance, lane);
}

// An empty entry leaves a lane where it is, so only a window's last step has to look for one.
[[gnu::always_inline]] inline void RunUntilOneIsDone(const SkipMachine& machine,
                                                     const uint8_t* data, Lanes& saved) {
  Lanes lanes = saved;
  for (bool done = false; !done;) {
    uint64_t windows[kSkipLanes];
#pragma GCC unroll 8
    for (int i = 0; i < kSkipLanes; ++i) windows[i] = WindowAt(data, lanes[i].position);
#pragma GCC unroll 8
    for (int step = 1; step <= kStepsPerWindow; ++step) {
#pragma GCC unroll 8
      for (int i = 0; i < kSkipLanes; ++i) {
        const SkipEntry& entry = machine.Lookup(lanes[i].state, windows[i]);
        const int bits = entry.bits;
        windows[i] <<= bits;
        Advance(machine, bits, entry.advance, lanes[i]);
        if (step < kStepsPerWindow) continue;
        if (bits == 0) [[unlikely]]
          SkipRareSymbol(machine, data, lanes[i]);
        if (lanes[i].done()) [[unlikely]]
          done = true;
      }
    }
  }
  saved = lanes;
}

// Gives each lane that is done the next piece. With none left, it shadows a busy lane, writing the
// same values to the same places: that costs less than a loop for each number of lanes. Returns
// false once all are done.
bool Reassign(Lanes& lanes, absl::Span<Piece>& waiting) {
  for (Lane& lane : lanes) {
    if (!lane.done()) continue;
    if (lane.piece != nullptr) lane.piece->count = lane.next_start - lane.piece->starts;
    if (waiting.empty()) continue;
    Piece& piece = waiting.front();
    waiting.remove_prefix(1);
    piece.starts[0] = piece.begin;
    lane = {piece.begin, piece.end, 0, piece.starts + 1, &piece};
  }
  const auto busy = std::ranges::find_if_not(lanes, &Lane::done);
  if (busy == lanes.end()) return false;
  std::ranges::replace_if(lanes, &Lane::done, Lane(*busy));
  return true;
}

}  // namespace

void SkipPieces(const SkipMachine& machine, const uint8_t* data, absl::Span<Piece> pieces) {
  Lanes lanes;
  while (Reassign(lanes, pieces)) {
    RunForThisCpu([&]()
                      __attribute__((always_inline)) { RunUntilOneIsDone(machine, data, lanes); });
  }
}

uint32_t SkipBlock(const SkipMachine& machine, const uint8_t* data, int block, uint32_t position,
                   uint32_t end) {
  size_t state = block * kStatesPerBlock;
  while (position <= end && machine.states[state].output_step == 0) {
    const uint64_t window = WindowAt(data, position);
    const SkipEntry& entry = machine.Lookup(state, window);
    position += entry.bits;
    state += entry.advance;
    if (entry.bits != 0) continue;
    const HuffmanSymbol symbol = machine.Read(state, window);
    if (symbol.code_bits == 0) return end + 1;
    position += symbol.bits();
    state += symbol.advance;
  }
  return position;
}

}  // namespace feedline
