// One rank's steps from a cursor to the end of its epoch.
//
// The plan from the cursor after any step is the rest of this one, which is why a cursor is all
// that a resume needs. A value type.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "core/spec/cursor.h"

namespace feedline {

// Checks the numbers that don't depend on a dataset.
absl::Status CheckSplit(const Split& split);

class EpochPlan {
 public:
  // Epoch 0, whole. Fails if epochs of `epoch_size` positions can't be split as asked.
  static absl::StatusOr<EpochPlan> Create(int64_t epoch_size, const Split& split);

  // The same split from another place.
  absl::StatusOr<EpochPlan> From(Cursor start) const;
  // The same split from one of the steps of a whole epoch. `step` may equal their number.
  absl::StatusOr<EpochPlan> FromStep(int64_t epoch, int64_t step) const;
  EpochPlan NextEpoch() const { return {epoch_size_, split_, {start_.epoch + 1, 0}}; }

  int64_t epoch_size() const { return epoch_size_; }
  Cursor start() const { return start_; }
  int64_t steps() const { return steps_; }

  // For `step` in [0, steps()).
  Step StepAt(int64_t step) const;

  // Where the job is once all ranks have taken this many steps. After the last, that is the start
  // of the next epoch.
  Cursor CursorAfter(int64_t steps) const;

  // Samples that kKeep can't give out with equal step counts, fewer than there are ranks. Only a
  // start that came from another split has any.
  int64_t left_over() const { return left_over_; }

 private:
  EpochPlan(int64_t epoch_size, const Split& split, Cursor start);

  void PlanKeptTail(int64_t rest);
  int64_t FirstOf(int64_t step) const;

  int64_t epoch_size_;
  Split split_;
  Cursor start_;
  int64_t full_steps_ = 0;
  int64_t tail_[2] = {0, 0};  // Positions, over all ranks, in the steps after the full ones.
  int64_t job_steps_ = 0;     // Of the rank that has most.
  int64_t steps_ = 0;
  int64_t left_over_ = 0;
};

}  // namespace feedline
