#include "core/image/huffman_decoder.h"

#include <algorithm>
#include <array>
#include <bit>

#include "core/image/bmi2.h"

namespace feedline {
namespace {

// More lanes no longer fit in x86's registers, and measured slower.
constexpr int kLanes = 3;

struct Lane {
  // The bits from `bytes` on, shifted as they are used. A 1 marks their end, so the zeros below it
  // count the used bits and no step has to.
  uint64_t window = 0;
  const uint8_t* bytes = nullptr;
  const ValueMachine::State* state = nullptr;
  int16_t* block = nullptr;
  int16_t* end = nullptr;

  bool done() const { return block == end; }

  [[gnu::always_inline]] void Refill() {
    const unsigned used = __builtin_ctzll(window);
    bytes += used / 8;
    window = (LoadBigEndian(bytes) | 1) << (used % 8);
  }
};

using Lanes = std::array<Lane, kLanes>;

// The symbols that have no value store a zero, where there is one already.
[[gnu::always_inline]] inline void Store(size_t scaled_advance, int16_t value, Lane& lane) {
  lane.state = lane.state->Next(scaled_advance);
  lane.block[lane.state->coefficient] = value;
  lane.block = lane.state->Step(lane.block);
}

[[gnu::always_inline]] inline bool Step(const ValueMachine& machine, Lane& lane) {
  const ValueEntry& entry = lane.state->Lookup(lane.window);
  if (entry.bits != 0) [[likely]] {
    const int16_t value = entry.Value(lane.window);
    lane.window <<= entry.bits;
    Store(entry.scaled_advance, value, lane);
    return true;
  }
  lane.Refill();
  const HuffmanSymbol symbol = machine.Read(lane.state, lane.window);
  if (symbol.code_bits == 0) return false;
  Store(symbol.advance * kAdvanceScale, static_cast<int16_t>(symbol.Value(lane.window)), lane);
  lane.window <<= symbol.bits();
  lane.Refill();
  return true;
}

// Unrolled, so that each lane has registers of its own. Returns false on bad data.
[[gnu::always_inline]] inline bool RunUntilOneIsDone(const ValueMachine& machine,
                                                     const uint8_t* data_end, Lanes& lanes) {
  while (true) {
#pragma GCC unroll 8
    for (int i = 0; i < kLanes; ++i) {
      lanes[i].Refill();
      if (lanes[i].bytes > data_end) [[unlikely]]
        return false;
    }
#pragma GCC unroll 8
    for (int step = 0; step < kStepsPerWindow; ++step) {
#pragma GCC unroll 8
      for (int i = 0; i < kLanes; ++i) {
        if (!Step(machine, lanes[i])) [[unlikely]]
          return false;
        if (lanes[i].done()) [[unlikely]]
          return true;
      }
    }
  }
}

// Gives each lane that is done the next run. With none left, it shadows a busy lane, writing the
// same values to the same places. Returns false once all are done.
bool Reassign(const ValueMachine& machine, const uint8_t* data, Lanes& lanes,
              absl::Span<const BlockRun>& waiting) {
  for (Lane& lane : lanes) {
    if (!lane.done() || waiting.empty()) continue;
    const BlockRun& run = waiting.front();
    waiting.remove_prefix(1);
    std::fill(run.begin, run.end, 0);
    lane = {uint64_t{1} << (run.position % 8), data + run.position / 8, machine.StartOf(0),
            run.begin, run.end};
  }
  if (!waiting.empty()) return true;
  // A shadow can be a step behind the lane that has just finished its run.
  for (const Lane& finished : lanes) {
    for (Lane& lane : lanes) {
      if (finished.done() && lane.end == finished.end) lane.block = lane.end;
    }
  }
  const auto busy = std::ranges::find_if_not(lanes, &Lane::done);
  if (busy == lanes.end()) return false;
  std::ranges::replace_if(lanes, &Lane::done, Lane(*busy));
  return true;
}

}  // namespace

bool DecodeRuns(const ValueMachine& machine, absl::Span<const uint8_t> data,
                absl::Span<const BlockRun> runs) {
  Lanes lanes;
  while (Reassign(machine, data.data(), lanes, runs)) {
    const bool valid = RunForThisCpu([&]() __attribute__((always_inline)) {
      Lanes in_registers = lanes;
      if (!RunUntilOneIsDone(machine, data.end(), in_registers)) return false;
      lanes = in_registers;
      return true;
    });
    if (!valid) return false;
  }
  return true;
}

}  // namespace feedline
