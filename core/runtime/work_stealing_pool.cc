// One mutex guards who works on what. It is taken when a worker joins or leaves a call, never for
// an item: those come from the call's lock-free ItemRanges.
#include "core/runtime/work_stealing_pool.h"

#include <algorithm>
#include <array>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/runtime/exceptions.h"
#include "core/runtime/fair_queue.h"
#include "core/runtime/item_ranges.h"
#include "core/runtime/mutex.h"
#include "core/runtime/system_limits.h"
#include "core/runtime/thread_name.h"

namespace feedline {
namespace {

using ItemFunction = absl::FunctionRef<void(int, int64_t)>;

// Each thread that starts work wakes this many more, so no one thread pays for waking them all.
constexpr int64_t kWakeFanOut = 2;

// The pool whose item this thread is running, and as which worker.
struct Running {
  const void* pool = nullptr;
  int worker = 0;
};
thread_local Running running;

bool IsCancelled(const ParallelOptions& options) {
  return options.cancelled && options.cancelled->load(std::memory_order_acquire);
}

absl::Status Cancelled() { return absl::CancelledError("the work was cancelled"); }

// One ParallelFor. Calls are recycled and live as long as the pool.
struct Call : FairQueue::Entry {
  explicit Call(int workers) : ranges(workers) {}

  // Fixed while the call is queued.
  const ItemFunction* fn = nullptr;
  const ParallelOptions* options = nullptr;
  int64_t count = 0;
  bool is_inline = false;

  ItemRanges ranges;        // Unless inline.
  int64_t next_inline = 0;  // The caller's alone.
  std::atomic<bool> failed = false;

  // Guarded by the pool's mutex.
  std::optional<int> granted_worker;  // Set aside for the caller of an inline call.
  bool finished = false;
  absl::Status status;
  CondVar wake;
};

// One worker's stay with one call.
struct Turn {
  Call* call = nullptr;
  int worker = 0;
  int victim = 0;
  Deadline slice_end;
  WorkerCounts counts;
  bool items_left = false;
  absl::Status status;
};

std::optional<int64_t> TakeItem(Turn& turn) {
  Call& call = *turn.call;
  if (call.is_inline) {
    if (call.next_inline == call.count) return std::nullopt;
    ++turn.counts.assigned;
    return call.next_inline++;
  }
  if (turn.victim == turn.worker) {
    if (const auto item = call.ranges.TakeOwn(turn.worker)) return item;
  }
  const auto item = call.ranges.Steal(turn.victim);
  if (item) ++turn.counts.stolen;
  return item;
}

bool HasItems(const Call& call) {
  return call.is_inline ? call.next_inline < call.count : !call.ranges.empty();
}

// Notifications held back until the mutex is released, so that the woken don't run into it.
class Wakeups {
 public:
  void Add(CondVar& condition) {
    if (size_ == pending_.size()) Send();
    pending_[size_++] = &condition;
  }

  void Send() {
    for (size_t i = 0; i < size_; ++i) pending_[i]->NotifyOne();
    size_ = 0;
  }

  bool empty() const { return size_ == 0; }

 private:
  std::array<CondVar*, 4> pending_{};
  size_t size_ = 0;
};

}  // namespace

class WorkStealingPool::Impl {
 public:
  explicit Impl(int workers) : workers_(workers), sleepers_(workers), counts_(workers) {
    for (int worker = workers - 1; worker >= 0; --worker) free_workers_.push_back(worker);
    asleep_.reserve(workers);
    threads_.reserve(workers);
    for (int i = 0; i < workers && StartThread(i); ++i) {
    }
  }

  ~Impl() {
    {
      MutexLock lock(mutex_);
      stopping_ = true;
    }
    for (Sleeper& sleeper : sleepers_) sleeper.wake.NotifyOne();
    for (std::thread& thread : threads_) thread.join();
  }

  int workers() const { return workers_; }

  absl::Status Run(int64_t count, const ItemFunction& fn, const ParallelOptions& options) {
    Wakeups wakeups;
    absl::Status status;
    {
      MutexLock lock(mutex_);
      Call& call = Enqueue(count, fn, options);
      Attend(call, wakeups);
      status = std::exchange(call.status, absl::OkStatus());
      spare_calls_.push_back(&call);
      Dispatch(wakeups);
    }
    wakeups.Send();
    return status;
  }

  // The thread already holds a worker, and waiting for a second could deadlock.
  absl::Status RunNested(int64_t count, const ItemFunction& fn, const ParallelOptions& options) {
    int64_t done = 0;
    for (; done < count && !IsCancelled(options); ++done) fn(running.worker, done);
    MutexLock lock(mutex_);
    counts_[running.worker].assigned += done;
    counts_[running.worker].done += done;
    return done == count ? absl::OkStatus() : Cancelled();
  }

  std::vector<WorkerCounts> counts() const {
    MutexLock lock(mutex_);
    return counts_;
  }

  void ResetCounts() {
    MutexLock lock(mutex_);
    std::fill(counts_.begin(), counts_.end(), WorkerCounts{});
  }

 private:
  struct Sleeper {
    CondVar wake;
    bool woken = false;  // Guarded by the pool's mutex.
  };

  bool StartThread(int index) {
    try {
      threads_.emplace_back([this, index] {
        SetThreadName(absl::StrCat("feedline-cpu", index));
        Serve(sleepers_[index]);
      });
      return true;
    } catch (const std::system_error&) {
      return false;
    }
  }

  Call& SpareCall() FL_REQUIRES(mutex_) {
    if (spare_calls_.empty()) {
      spare_calls_.reserve(calls_.size() + 1);
      return *calls_.emplace_back(std::make_unique<Call>(workers_));
    }
    Call& call = *spare_calls_.back();
    spare_calls_.pop_back();
    return call;
  }

  Call& Enqueue(int64_t count, const ItemFunction& fn, const ParallelOptions& options)
      FL_REQUIRES(mutex_) {
    Call& call = SpareCall();
    call.fn = &fn;
    call.options = &options;
    call.count = count;
    call.order = options.order;
    call.is_inline = count < options.min_parallel || threads_.empty();
    call.max_workers = call.is_inline ? 1 : count;
    call.next_inline = 0;
    call.failed.store(false, std::memory_order_relaxed);
    call.finished = false;
    AdvanceClock();
    queue_.Add(call, options.group);
    PublishContested();
    if (!call.is_inline) Deal(call);
    if (free_workers_.empty() && queue_.contested()) {
      newcomer_.store(true, std::memory_order_relaxed);
    }
    return call;
  }

  void Deal(Call& call) FL_REQUIRES(mutex_) {
    const int first = free_workers_.empty() ? 0 : free_workers_.back();
    call.ranges.Deal(call.count, first, CallerMayWork(call) ? call.options->caller_share : 1);
    for (int worker = 0; worker < workers_; ++worker) {
      counts_[worker].assigned += call.ranges.size(worker);
    }
  }

  // The call that a free worker should serve, if there are both.
  Call* NextCall() const FL_REQUIRES(mutex_) {
    return free_workers_.empty() ? nullptr : static_cast<Call*>(queue_.Next());
  }

  bool CallerMayWork(const Call& call) const FL_REQUIRES(mutex_) {
    return (call.is_inline || call.options->caller_share > 0) && NextCall() == &call;
  }

  // The caller's loop.
  void Attend(Call& call, Wakeups& wakeups) FL_REQUIRES(mutex_) {
    while (!call.finished) {
      if (call.granted_worker) {
        Work(call, *std::exchange(call.granted_worker, std::nullopt), wakeups);
      } else if (CallerMayWork(call)) {
        Work(call, Join(call), wakeups);
      } else {
        Dispatch(wakeups);
        SendUnlocked(wakeups);
        while (!call.finished && !call.granted_worker) call.wake.Wait(mutex_);
      }
    }
  }

  // The loop of one of the pool's threads.
  void Serve(Sleeper& self) {
    Wakeups wakeups;
    MutexLock lock(mutex_);
    while (!stopping_) {
      Call* call = NextCall();
      if (!call) {
        Sleep(self, wakeups);
      } else if (call->is_inline) {
        Grant(*call, wakeups);
      } else if (Work(*call, Join(*call), wakeups)) {
        wakeups.Add(call->wake);
      }
    }
  }

  void Sleep(Sleeper& self, Wakeups& wakeups) FL_REQUIRES(mutex_) {
    asleep_.push_back(&self);
    SendUnlocked(wakeups);
    while (!self.woken && !stopping_) self.wake.Wait(mutex_);
    if (std::exchange(self.woken, false)) --waking_;
    AdvanceClock();
  }

  void SendUnlocked(Wakeups& wakeups) FL_REQUIRES(mutex_) {
    if (wakeups.empty()) return;
    mutex_.Unlock();
    wakeups.Send();
    mutex_.Lock();
  }

  // Finds threads for the free workers. A woken thread takes its worker only once it runs, so no
  // call waits for a thread that the system has yet to schedule.
  void Dispatch(Wakeups& wakeups) FL_REQUIRES(mutex_) {
    Call* call = NextCall();
    for (; call && call->is_inline; call = NextCall()) Grant(*call, wakeups);
    if (!call) return;
    const int64_t useful = std::min<int64_t>(call->wanted(), std::ssize(free_workers_));
    for (int64_t n = std::min(useful - waking_, kWakeFanOut); n > 0 && !asleep_.empty(); --n) {
      asleep_.back()->woken = true;
      wakeups.Add(asleep_.back()->wake);
      asleep_.pop_back();
      ++waking_;
    }
  }

  void Grant(Call& call, Wakeups& wakeups) FL_REQUIRES(mutex_) {
    call.granted_worker = Join(call);
    wakeups.Add(call.wake);
  }

  // Gives the call a free worker.
  int Join(Call& call) FL_REQUIRES(mutex_) {
    const int worker = free_workers_.back();
    free_workers_.pop_back();
    queue_.AddWorker(call);
    return worker;
  }

  // Takes a turn with the mutex released, and frees the worker. True if that finished the call.
  bool Work(Call& call, int worker, Wakeups& wakeups) FL_REQUIRES(mutex_) {
    Turn turn{&call, worker, worker, now_ + FairQueue::kSlice};
    Dispatch(wakeups);
    mutex_.Unlock();
    wakeups.Send();
    RunTurn(turn);
    mutex_.Lock();
    return Leave(turn);
  }

  void RunTurn(Turn& turn) {
    const Running outer = std::exchange(running, {this, turn.worker});
    try {
      RunItems(turn);
    } catch (...) {
      turn.status = CurrentExceptionStatus();
    }
    if (!turn.status.ok()) turn.call->failed.store(true, std::memory_order_relaxed);
    running = outer;
  }

  void RunItems(Turn& turn) {
    const Call& call = *turn.call;
    while (!call.failed.load(std::memory_order_relaxed)) {
      const std::optional<int64_t> item = TakeItem(turn);
      if (!item) return;
      if (IsCancelled(*call.options)) {
        turn.status = Cancelled();
        return;
      }
      ++turn.counts.done;
      (*call.fn)(turn.worker, *item);
      if (ShouldYield(turn)) {
        turn.items_left = HasItems(call);
        return;
      }
    }
  }

  bool ShouldYield(const Turn& turn) {
    if (!contested_.load(std::memory_order_relaxed)) return false;
    if (newcomer_.load(std::memory_order_relaxed) &&
        newcomer_.exchange(false, std::memory_order_relaxed)) {
      return true;
    }
    return Clock::now() >= turn.slice_end;
  }

  bool Leave(const Turn& turn) FL_REQUIRES(mutex_) {
    Call& call = *turn.call;
    WorkerCounts& counts = counts_[turn.worker];
    counts.assigned += turn.counts.assigned;
    counts.done += turn.counts.done;
    counts.stolen += turn.counts.stolen;
    call.status.Update(turn.status);
    if (!turn.items_left) call.max_workers = 0;
    AdvanceClock();
    queue_.RemoveWorker(call);
    free_workers_.push_back(turn.worker);
    if (call.max_workers > 0 || call.workers > 0) return false;
    queue_.Remove(call);
    PublishContested();
    call.finished = true;
    return true;
  }

  void AdvanceClock() FL_REQUIRES(mutex_) {
    now_ = Clock::now();
    queue_.AdvanceTo(now_);
  }

  void PublishContested() FL_REQUIRES(mutex_) {
    if (contested_.load(std::memory_order_relaxed) != queue_.contested()) {
      contested_.store(queue_.contested(), std::memory_order_relaxed);
    }
  }

  // Read after every item and seldom written, so they keep away from the mutex's cache line.
  alignas(128) std::atomic<bool> contested_ = false;
  std::atomic<bool> newcomer_ = false;  // Asks any one worker to end its turn early.
  const int workers_;
  std::vector<Sleeper> sleepers_;
  std::vector<std::thread> threads_;

  alignas(128) mutable Mutex mutex_;
  FairQueue queue_ FL_GUARDED_BY(mutex_);
  Clock::time_point now_ FL_GUARDED_BY(mutex_);
  // These three are stacks: what was used last is still in some cache.
  std::vector<int> free_workers_ FL_GUARDED_BY(mutex_);
  std::vector<Sleeper*> asleep_ FL_GUARDED_BY(mutex_);
  std::vector<Call*> spare_calls_ FL_GUARDED_BY(mutex_);
  std::vector<std::unique_ptr<Call>> calls_ FL_GUARDED_BY(mutex_);
  std::vector<WorkerCounts> counts_ FL_GUARDED_BY(mutex_);
  int64_t waking_ FL_GUARDED_BY(mutex_) = 0;  // Threads that were woken and have yet to run.
  bool stopping_ FL_GUARDED_BY(mutex_) = false;
};

WorkStealingPool::WorkStealingPool(int threads)
    : impl_(std::make_unique<Impl>(threads > 0 ? threads : AvailableCpus())) {}

WorkStealingPool::~WorkStealingPool() = default;

int WorkStealingPool::threads() const { return impl_->workers(); }

absl::Status WorkStealingPool::ParallelFor(int64_t count, ItemFunction fn,
                                           const ParallelOptions& options) {
  if (IsCancelled(options)) return Cancelled();
  if (count <= 0) return absl::OkStatus();
  try {
    return running.pool == impl_.get() ? impl_->RunNested(count, fn, options)
                                       : impl_->Run(count, fn, options);
  } catch (...) {
    return CurrentExceptionStatus();
  }
}

std::vector<WorkerCounts> WorkStealingPool::counts() const { return impl_->counts(); }

void WorkStealingPool::ResetCounts() { impl_->ResetCounts(); }

}  // namespace feedline
