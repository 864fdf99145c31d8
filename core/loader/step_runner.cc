#include "core/loader/step_runner.h"

#include <algorithm>
#include <utility>

#include "core/runtime/status_macros.h"

namespace feedline {
namespace {

constexpr int64_t kJobBytes = int64_t{1} << 20;
constexpr int64_t kMaxStepsPerJob = 256;
constexpr int64_t kBytesInFlight = int64_t{256} << 20;

}  // namespace

Depth Depth::For(const BatchMaker& maker) {
  const int64_t batch_size = maker.config().split.batch_size;
  const int64_t threads = maker.resources().cpu.threads();
  Depth depth{.batch_bytes = maker.plan().EstimateSampleBytes() * batch_size};
  if (maker.config().workers == 0) return depth;
  if (maker.only_gathers() && !maker.config().batch_transform) {
    depth.steps_per_job = std::clamp<int64_t>(kJobBytes / depth.batch_bytes, 1, kMaxStepsPerJob);
    depth.jobs = std::min<int64_t>(threads, 8);
  } else {
    // Two samples for each thread, and one more job that reads while those decode.
    depth.jobs = 2 + 2 * threads / batch_size;
  }
  depth.jobs = std::max<int64_t>(2, std::min(depth.jobs, kBytesInFlight / depth.batch_bytes));
  return depth;
}

StepRunner::StepRunner(const BatchMaker& maker, Depth depth)
    : maker_(maker),
      depth_(depth),
      inline_(maker.config().workers == 0),
      shuttle_(depth.jobs),
      cancelled_(std::make_shared<std::atomic<bool>>(false)) {}

StepRunner::~StepRunner() {
  StepRunner::Interrupt();
  MutexLock lock(mutex_);
  while (workers_ > 0) changed_.Wait(mutex_);
}

void StepRunner::Follow(const EpochPlan& plan) {
  MutexLock lock(mutex_);
  plan_ = plan;
  next_step_ = 0;
  ended_ = true;
  StartJobs();
  changed_.NotifyAll();
}

void StepRunner::Add(absl::Span<const Step> steps) {
  MutexLock lock(mutex_);
  if (ended_) return;
  added_.insert(added_.end(), steps.begin(), steps.end());
  StartJobs();
  changed_.NotifyAll();
}

void StepRunner::End() {
  MutexLock lock(mutex_);
  ended_ = true;
  changed_.NotifyAll();
}

void StepRunner::EndEarly() {
  MutexLock lock(mutex_);
  plan_.reset();
  added_.clear();
  shuttle_.DropQueued();
  ended_ = true;
  changed_.NotifyAll();
}

void StepRunner::Interrupt() {
  MutexLock lock(mutex_);
  *cancelled_ = true;
  plan_.reset();
  added_.clear();
  shuttle_.Abandon();
  changed_.NotifyAll();
}

void StepRunner::BeforeFirst() {
  MutexLock lock(mutex_);
  cancelled_ = std::make_shared<std::atomic<bool>>(false);
  ended_ = false;
}

std::optional<StepRunner::Job> StepRunner::NextJob() {
  Job job{.number = jobs_made_++, .cancelled = cancelled_};
  while (std::ssize(job.steps) < depth_.steps_per_job) {
    if (plan_ && next_step_ < plan_->steps()) {
      job.steps.push_back(plan_->StepAt(next_step_++));
    } else if (!added_.empty()) {
      job.steps.push_back(added_.front());
      added_.pop_front();
    } else {
      break;
    }
  }
  if (job.steps.empty()) return std::nullopt;
  return job;
}

void StepRunner::StartJobs() {
  while (!inline_ && jobs_in_flight() < depth_.jobs) {
    std::optional<Job> job = NextJob();
    if (!job) return;
    shuttle_.TryPushJob(*std::move(job));
    const absl::Status started = maker_.resources().threads.Schedule([this] { Work(); });
    if (started.ok()) {
      ++workers_;
    } else if (auto claim = shuttle_.TryPopJob()) {
      StepResults failures;
      for (const Step& step : claim->job.steps) failures.push_back({step, started});
      shuttle_.PushResult(claim->ticket, std::move(failures));
    }
  }
}

void StepRunner::Work() {
  if (auto claim = shuttle_.TryPopJob()) shuttle_.PushResult(claim->ticket, Run(claim->job));
  MutexLock lock(mutex_);
  if (--workers_ == 0 && *cancelled_) changed_.NotifyAll();
}

StepResults StepRunner::Run(const Job& job) const {
  StepResults results;
  results.reserve(job.steps.size());
  for (const Step& step : job.steps)
    results.push_back({step, maker_.Make(step, job.number, *job.cancelled)});
  return results;
}

absl::StatusOr<bool> StepRunner::Produce(StepResults& results) {
  if (inline_) return ProduceInline(results);
  while (true) {
    FL_ASSIGN_OR_RETURN(std::optional<StepResults> done, shuttle_.PopResult());
    MutexLock lock(mutex_);
    if (done) {
      results = *std::move(done);
      StartJobs();
      return true;
    }
    while (jobs_in_flight() == 0) {
      if (ended_ || *cancelled_) return false;
      changed_.Wait(mutex_);
    }
  }
}

absl::StatusOr<bool> StepRunner::ProduceInline(StepResults& results) {
  mutex_.Lock();
  const std::optional<Job> job = NextJob();
  mutex_.Unlock();
  if (job) results = Run(*job);
  return job.has_value();
}

size_t StepRunner::Bytes(const StepResults& results) const {
  size_t bytes = 0;
  for (const StepResult& result : results) bytes += result.batch.ok() ? result.batch->bytes() : 0;
  return bytes;
}

}  // namespace feedline
