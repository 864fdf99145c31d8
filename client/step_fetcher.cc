#include "client/step_fetcher.h"

#include <algorithm>
#include <utility>

#include "core/runtime/status_macros.h"
#include "core/spec/limits.h"

namespace feedline {
namespace {

constexpr int64_t kMaxBytesAhead = int64_t{1} << 30;
constexpr int64_t kMaxDepth = kMaxStepsRequested / 4;

}  // namespace

StepFetcher::StepFetcher(std::shared_ptr<const Client> client, v1::Open open)
    : client_(std::move(client)),
      open_(std::move(open)),
      threads_("feedline", {.idle_timeout = Duration::zero()}),
      buffers_(kMaxBytesAhead),
      shuttle_(kMaxDepth) {}

std::optional<absl::StatusOr<Batch>> StepFetcher::Poll(const EpochPlan& plan, int64_t step,
                                                       Ahead ahead, Deadline since) {
  if (stream_ == nullptr) {
    FL_ASSIGN_OR_RETURN(stream_,
                        ReplicaStream::Start(*client_, open_, shuttle_, buffers_, threads_));
  }
  if (asked_.empty() || asked_.front() != plan.StepAt(step) || ahead > ahead_) {
    StartOver();
    plan_ = plan;
    next_step_ = step;
    ahead_ = ahead;
  }
  AskAhead();

  auto result = shuttle_.PopResult(Clock::now() + kInterruptPeriod);
  if (!result.ok()) {
    std::optional<absl::Status> trouble = Trouble(since);
    if (trouble) Disconnect();
    return trouble;
  }
  asked_.pop_front();
  absl::StatusOr<Batch>& batch = **result;
  if (batch.ok()) Adapt(batch->bytes());
  AskAhead();
  return std::move(batch);
}

void StepFetcher::Disconnect() {
  if (stream_ != nullptr) earlier_reconnects_ = reconnects_;
  stream_.reset();
  StartOver();
}

void StepFetcher::StartOver() {
  if (asked_.empty()) return;
  shuttle_.Abandon();
  asked_.clear();
  ++generation_;
}

void StepFetcher::AskAhead() {
  const int64_t room = (depth_ - std::ssize(asked_)) / run_ * run_;
  int64_t pushed = 0;
  for (; plan_ && pushed < room; ++pushed) {
    const Step step = asked_.emplace_back(plan_->StepAt(next_step_++));
    shuttle_.TryPushJob({step, generation_});
    if (ahead_ == Ahead::kNothing) {
      plan_.reset();
    } else if (next_step_ == plan_->steps()) {
      const bool goes_on = ahead_ == Ahead::kLaterEpochs && step.epoch < kMaxEpoch;
      plan_ = goes_on ? std::optional(plan_->NextEpoch()) : std::nullopt;
      next_step_ = 0;
    }
  }
  if (pushed > 0) stream_->Wake();
}

void StepFetcher::Adapt(int64_t batch_bytes) {
  const ReplicaStream::State link = stream_->state();
  reconnects_ = earlier_reconnects_ + link.reconnects;
  ++counted_;
  const Deadline now = Clock::now();
  if (const Duration span = now - counted_since_; span > kInterruptPeriod + link.round_trip) {
    // It falls slowly, so that a pause doesn't empty the link.
    steps_per_second_ = std::max(counted_ / ToSeconds(span), 0.9 * steps_per_second_);
    counted_ = 0;
    counted_since_ = now;
  }
  // Twice what the link holds at this rate, so that a rate that the depth is holding down can rise.
  const double on_link = 2 * steps_per_second_ * ToSeconds(link.round_trip);
  const int64_t most = std::clamp<int64_t>(kMaxBytesAhead / (batch_bytes + 1), 2, kMaxDepth);
  run_ = std::clamp<int64_t>(link.steps_per_run, 1, most / 2);
  // Beside those at the server, one run is arriving and one is waiting for the trainer.
  const double wanted = std::max<double>(link.steps_ahead, 0) + 2 * run_ + on_link;
  depth_ = static_cast<int64_t>(std::min<double>(wanted, most));
}

std::optional<absl::Status> StepFetcher::Trouble(Deadline since) {
  const ReplicaStream::State link = stream_->state();
  if (!link.failure.ok()) return link.failure;
  if (Clock::now() - std::max(since, link.progressed) < client_->options().timeout) {
    return std::nullopt;
  }
  return client_->Unreachable(link.outage);
}

}  // namespace feedline
