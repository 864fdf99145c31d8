// Follows a trainer's passes over a loader: where the next one starts, and what a checkpoint holds.
//
// After a pass, whether it ran out or was left early, the next one is the next epoch. A peek, which
// is a pass left after one batch of several, moves nothing. Not thread-safe.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "core/sampling/epoch_plan.h"

namespace feedline {

class EpochTracker {
 public:
  struct Pass {
    EpochPlan plan;
    int64_t taken = 0;
    uint64_t id = 0;
  };

  explicit EpochTracker(const EpochPlan& first) : next_(first), cursor_(first.start()) {}

  Pass Begin();
  // The trainer got the pass's next batch.
  void Advance(Pass& pass);
  // The pass ran out, or was left. Calling it again does nothing.
  void End(const Pass& pass);

  // The next pass is this whole epoch, or what is left of it after a place that was just restored.
  absl::Status SetEpoch(int64_t epoch);
  // The next pass starts here.
  absl::Status Restore(Cursor cursor);
  // The next pass starts at Checkpoint(unconsumed).
  absl::Status Suspend(int64_t unconsumed = 0);

  // The place after the batches handed over, not counting the last `unconsumed` of them.
  absl::StatusOr<Cursor> Checkpoint(int64_t unconsumed = 0) const;

  // These two describe the open pass, or else the next one.
  int64_t epoch() const { return (open_.empty() ? next_ : open_.back().plan).start().epoch; }
  int64_t steps_remaining() const {
    return open_.empty() ? next_.steps() : open_.back().plan.steps() - open_.back().taken;
  }

  const EpochPlan& next() const { return next_; }

 private:
  static constexpr size_t kMaxUnconsumed = 4096;

  // False for a pass that began before the start point was last set.
  bool MovesStart(const Pass& pass) const { return pass.id > last_id_before_seek_; }
  void MoveStartPast(const Pass& pass);
  absl::Status Seek(Cursor start);
  void Forget(const Pass& pass);

  EpochPlan next_;
  Cursor cursor_;
  std::optional<Cursor> restored_;  // Until a pass or SetEpoch moves on from it.
  std::deque<Cursor> history_;      // The cursor before each of the latest batches.
  // Passes that have not ended. The last is the one that began or advanced last.
  std::vector<Pass> open_;
  uint64_t last_id_ = 0;
  uint64_t last_id_before_seek_ = 0;
};

}  // namespace feedline
