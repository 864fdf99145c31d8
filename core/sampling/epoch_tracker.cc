#include "core/sampling/epoch_tracker.h"

#include "core/spec/errors.h"

namespace feedline {

EpochTracker::Pass EpochTracker::Begin() {
  open_ = Pass{next_, 0, ++last_id_};
  return *open_;
}

void EpochTracker::Advance(Pass& pass) {
  ++pass.taken;
  open_ = pass;
  if (history_.size() == kMaxUnconsumed) history_.pop_front();
  history_.push_back(cursor_);
  cursor_ = pass.plan.CursorAfter(pass.taken);
  if (pass.taken > 1 || pass.taken == pass.plan.steps()) MoveStartPast(pass);
}

void EpochTracker::End(const Pass& pass) {
  if (!open_ || open_->id != pass.id) return;
  open_.reset();
  if (pass.taken == pass.plan.steps()) {
    MoveStartPast(pass);
    cursor_ = next_.start();
  } else if (pass.taken == 1) {
    cursor_ = history_.back();
    history_.pop_back();
  }
}

void EpochTracker::MoveStartPast(const Pass& pass) {
  if (MovesStart(pass) && next_.start().epoch <= pass.plan.start().epoch) {
    next_ = pass.plan.NextEpoch();
  }
}

absl::Status EpochTracker::SetEpoch(int64_t epoch) {
  // Only Restore leaves the start point inside an epoch.
  return Restore(next_.start().epoch == epoch ? next_.start() : Cursor{epoch, 0});
}

absl::Status EpochTracker::Restore(Cursor cursor) {
  FL_ASSIGN_OR_RETURN(next_, next_.From(cursor));
  cursor_ = cursor;
  history_.clear();
  open_.reset();
  last_id_before_seek_ = last_id_;
  return absl::OkStatus();
}

void EpochTracker::Suspend() {
  if (open_) Restore(open_->taken > 0 ? cursor_ : open_->plan.start()).IgnoreError();
}

absl::StatusOr<Cursor> EpochTracker::Checkpoint(int64_t unconsumed) const {
  if (unconsumed < 0 || unconsumed > std::ssize(history_)) {
    return InvalidPipeline("unconsumed must be from 0 to ", history_.size(),
                           ", the batches that can be taken back, not ", unconsumed);
  }
  return unconsumed == 0 ? cursor_ : history_[history_.size() - unconsumed];
}

}  // namespace feedline
