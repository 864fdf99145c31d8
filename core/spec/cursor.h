// Places in a job's order. An epoch is a sequence of positions, and a sampler says which sample is
// at each.
#pragma once

#include <compare>
#include <cstdint>

namespace feedline {

// How far a job has come: `position` counts the samples handed to all its ranks in this epoch.
struct Cursor {
  int64_t epoch = 0;
  int64_t position = 0;
  auto operator<=>(const Cursor&) const = default;
};

// One batch: `count` positions from `first`, then `padding` rows that are marked as not valid.
struct Step {
  int64_t epoch = 0;
  int64_t first = 0;
  int64_t count = 0;
  int64_t padding = 0;

  int64_t size() const { return count + padding; }
  bool operator==(const Step&) const = default;
};

// What happens to the samples after an epoch's last full step.
enum class Remainder : uint8_t {
  kKeep,    // Each sample once, and equal step counts.
  kDrop,    // Full batches only.
  kPad,     // Full batches, with a mask.
  kUneven,  // Each sample once; step counts may differ.
};

// How a job divides an epoch, and which part is this rank's.
struct Split {
  int64_t batch_size = 1;
  int64_t rank = 0;
  int64_t world_size = 1;
  Remainder remainder = Remainder::kKeep;
};

}  // namespace feedline
