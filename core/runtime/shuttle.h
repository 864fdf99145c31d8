// Carries jobs to workers, and their results back in the order of the jobs.
//
// A job is in flight from its push until its result is popped, and at most `capacity` are. A worker
// that pops a job owes the shuttle one PushResult or PutBack for it. When nothing is in flight,
// PopResult says so instead of blocking: that is how a consumer finds the end of an epoch.
//
// Thread-safe. Jobs and results may be move-only, and dropped ones are destroyed with no lock held.
// No thread may be blocked in the shuttle when it is destroyed.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <set>
#include <thread>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "core/runtime/mutex.h"

namespace feedline {

template <class Job, class Result>
class Shuttle {
 public:
  // Tickets rise in job order and are never reused.
  using Ticket = uint64_t;

  struct Claim {
    Ticket ticket;
    Job job;
  };

  explicit Shuttle(size_t capacity) : capacity_(capacity) {}

  // A call whose effect has been seen may still be sending its wakeup.
  ~Shuttle() {
    while (unsent_wakeups_.load(std::memory_order_acquire) > 0) std::this_thread::yield();
  }

  // Lowering it drops nothing: pushes wait until enough results have been popped.
  void SetCapacity(size_t capacity) {
    MutexLock lock(mutex_);
    capacity_ = capacity;
    has_room_.NotifyAll();
  }

  // False when full or closed.
  bool TryPushJob(Job job) {
    Wakeup wakeup(*this);
    MutexLock lock(mutex_);
    if (closed_ || Full()) return false;
    Enqueue(std::move(job));
    wakeup.Set(has_job_);
    return true;
  }

  // Waits for room. Fails with kDeadlineExceeded, or kCancelled once closed.
  absl::Status PushJob(Job job, Deadline deadline = kNever) {
    Wakeup wakeup(*this);
    MutexLock lock(mutex_);
    while (!closed_ && Full() && has_room_.WaitUntil(mutex_, deadline)) {
    }
    if (closed_) return Closed();
    if (Full()) return absl::DeadlineExceededError("timed out waiting for room for a job");
    Enqueue(std::move(job));
    wakeup.Set(has_job_);
    return absl::OkStatus();
  }

  // Waits for the oldest queued job. Fails with kDeadlineExceeded, or kCancelled once closed.
  absl::StatusOr<Claim> PopJob(Deadline deadline = kNever) {
    MutexLock lock(mutex_);
    while (!closed_ && queued_.empty() && has_job_.WaitUntil(mutex_, deadline)) {
    }
    if (closed_) return Closed();
    if (queued_.empty()) return absl::DeadlineExceededError("timed out waiting for a job");
    return Dequeue();
  }

  std::optional<Claim> TryPopJob() {
    MutexLock lock(mutex_);
    if (closed_ || queued_.empty()) return std::nullopt;
    return Dequeue();
  }

  // Never blocks. The result is dropped if a Drain or Abandon came since the job was popped.
  void PushResult(Ticket ticket, Result result) {
    {
      Wakeup wakeup(*this);
      MutexLock lock(mutex_);
      if (Slot* slot = FindStarted(ticket)) {
        slot->result.emplace(std::move(result));
        if (slot == &slots_.front()) wakeup.Set(has_result_);
        return;
      }
    }
    Discard(ticket, std::move(result));
  }

  // Queues a job again, in its old place in the order. It is dropped if a Drain or Abandon came
  // since it was popped.
  void PutBack(Claim claim) {
    {
      MutexLock lock(mutex_);
      if (Slot* slot = FindStarted(claim.ticket)) {
        slot->started = false;
        const auto place = LowerBound(queued_, claim.ticket);
        queued_.insert(place, std::move(claim));
        has_job_.NotifyOne();
        return;
      }
    }
    Discard(claim.ticket, std::move(claim.job));
  }

  // Waits for the result of the oldest job in flight; nullopt when there is no such job. Fails with
  // kDeadlineExceeded, or with kCancelled where it would have to wait on a closed shuttle.
  absl::StatusOr<std::optional<Result>> PopResult(Deadline deadline = kNever) {
    MutexLock lock(mutex_);
    while (!closed_ && !ResultReady() && InFlight() > 0 &&
           has_result_.WaitUntil(mutex_, deadline)) {
    }
    if (ResultReady()) return TakeResult();
    if (InFlight() == 0) return std::optional<Result>();
    return closed_ ? Closed() : absl::DeadlineExceededError("timed out waiting for a result");
  }

  size_t in_flight() const {
    MutexLock lock(mutex_);
    return InFlight();
  }

  // Jobs that wait for a worker.
  size_t queued() const {
    MutexLock lock(mutex_);
    return queued_.size();
  }

  // Drops the queued jobs and all results, and waits until the started jobs have come back and been
  // dropped too. Jobs pushed meanwhile are kept. A thread that holds a claim must not call it.
  void Drain() {
    const Ticket end = DropAll(/*await_started=*/true);
    MutexLock lock(mutex_);
    while (!draining_.empty() && *draining_.begin() < end) drained_.Wait(mutex_);
  }

  // Like Drain, but forgets the started jobs instead of waiting for them.
  void Abandon() { DropAll(/*await_started=*/false); }

  // Drops only the queued jobs. Started ones deliver their results in order, or can be put back.
  void DropQueued() {
    std::deque<Claim> jobs;
    MutexLock lock(mutex_);
    jobs.swap(queued_);
    std::erase_if(slots_, [](const Slot& slot) { return !slot.started; });
    NotifyFewerInFlight();
  }

  // Ends every wait but Drain's, for good. No job is pushed or popped after it.
  void Close() {
    MutexLock lock(mutex_);
    closed_ = true;
    has_room_.NotifyAll();
    has_job_.NotifyAll();
    has_result_.NotifyAll();
  }

 private:
  struct Slot {
    bool running() const { return started && !result; }

    Ticket ticket = 0;
    bool started = false;
    std::optional<Result> result;
  };

  // Notifies when destroyed. Declared before the lock, it spares the woken thread a wait for that.
  class Wakeup {
   public:
    explicit Wakeup(Shuttle& shuttle) : unsent_(shuttle.unsent_wakeups_) {}
    Wakeup(const Wakeup&) = delete;
    Wakeup& operator=(const Wakeup&) = delete;

    ~Wakeup() {
      if (!condition_) return;
      condition_->NotifyOne();
      unsent_.fetch_sub(1, std::memory_order_release);
    }

    void Set(CondVar& condition) {
      condition_ = &condition;
      unsent_.fetch_add(1, std::memory_order_relaxed);
    }

   private:
    std::atomic<int>& unsent_;
    CondVar* condition_ = nullptr;
  };

  static absl::Status Closed() { return absl::CancelledError("the shuttle is closed"); }

  template <class Items>
  static auto LowerBound(Items& items, Ticket ticket) {
    return std::partition_point(items.begin(), items.end(),
                                [ticket](const auto& item) { return item.ticket < ticket; });
  }

  size_t InFlight() const FL_REQUIRES(mutex_) { return slots_.size() + draining_.size(); }
  bool Full() const FL_REQUIRES(mutex_) { return InFlight() >= capacity_; }
  bool ResultReady() const FL_REQUIRES(mutex_) { return !slots_.empty() && slots_.front().result; }

  Slot* Find(Ticket ticket) FL_REQUIRES(mutex_) {
    if (slots_.empty()) return nullptr;
    // Tickets are consecutive, unless DropQueued left a gap.
    const Ticket offset = ticket - slots_.front().ticket;
    if (offset < slots_.size() && slots_[offset].ticket == ticket) return &slots_[offset];
    const auto slot = LowerBound(slots_, ticket);
    return slot != slots_.end() && slot->ticket == ticket ? &*slot : nullptr;
  }

  Slot* FindStarted(Ticket ticket) FL_REQUIRES(mutex_) {
    Slot* slot = Find(ticket);
    return slot && slot->running() ? slot : nullptr;
  }

  void Enqueue(Job job) FL_REQUIRES(mutex_) {
    slots_.emplace_back().ticket = next_ticket_;
    queued_.push_back({next_ticket_++, std::move(job)});
  }

  Claim Dequeue() FL_REQUIRES(mutex_) {
    Claim claim = std::move(queued_.front());
    queued_.pop_front();
    Find(claim.ticket)->started = true;
    return claim;
  }

  std::optional<Result> TakeResult() FL_REQUIRES(mutex_) {
    std::optional<Result> result = std::move(slots_.front().result);
    slots_.pop_front();
    has_room_.NotifyOne();
    if (ResultReady() || InFlight() == 0) has_result_.NotifyAll();
    return result;
  }

  // Returns the first ticket that it did not touch.
  Ticket DropAll(bool await_started) FL_EXCLUDES(mutex_) {
    std::deque<Claim> jobs;
    std::deque<Slot> slots;
    MutexLock lock(mutex_);
    jobs.swap(queued_);
    slots.swap(slots_);
    for (const Slot& slot : slots) {
      if (await_started && slot.running()) draining_.insert(slot.ticket);
    }
    NotifyFewerInFlight();
    return next_ticket_;
  }

  // Destroys what came back for a dropped job, before a Drain that waits for it can return.
  template <class Value>
  void Discard(Ticket ticket, Value value) FL_EXCLUDES(mutex_) {
    {
      [[maybe_unused]] const Value dropped = std::move(value);
    }
    MutexLock lock(mutex_);
    if (draining_.erase(ticket) == 0) return;
    drained_.NotifyAll();
    NotifyFewerInFlight();
  }

  void NotifyFewerInFlight() FL_REQUIRES(mutex_) {
    has_room_.NotifyAll();
    has_result_.NotifyAll();
  }

  mutable Mutex mutex_;
  CondVar has_room_;
  CondVar has_job_;
  CondVar has_result_;
  CondVar drained_;
  std::atomic<int> unsent_wakeups_ = 0;
  size_t capacity_ FL_GUARDED_BY(mutex_);
  Ticket next_ticket_ FL_GUARDED_BY(mutex_) = 0;
  std::deque<Claim> queued_ FL_GUARDED_BY(mutex_);   // By ticket.
  std::deque<Slot> slots_ FL_GUARDED_BY(mutex_);     // Each job whose result is wanted, by ticket.
  std::set<Ticket> draining_ FL_GUARDED_BY(mutex_);  // Started jobs that a Drain waits for.
  bool closed_ FL_GUARDED_BY(mutex_) = false;
};

}  // namespace feedline
