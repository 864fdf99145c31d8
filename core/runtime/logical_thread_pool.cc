#include "core/runtime/logical_thread_pool.h"

#include <pthread.h>

#include <optional>
#include <system_error>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/runtime/status_macros.h"
#include "core/runtime/thread_name.h"

namespace feedline {
namespace {

// The completion of the logical thread that this physical thread is running.
thread_local const void* current_completion = nullptr;

}  // namespace

class LogicalThread::Completion {
 public:
  void Signal() {
    {
      MutexLock lock(mutex_);
      done_ = true;
    }
    changed_.NotifyAll();
  }

  void Wait() {
    MutexLock lock(mutex_);
    while (!done_) changed_.Wait(mutex_);
  }

 private:
  Mutex mutex_;
  CondVar changed_;
  bool done_ FL_GUARDED_BY(mutex_) = false;
};

LogicalThread& LogicalThread::operator=(LogicalThread&& other) noexcept {
  if (this != &other) {
    Join();
    completion_ = std::move(other.completion_);
  }
  return *this;
}

void LogicalThread::Join() {
  if (completion_ && completion_.get() != current_completion) completion_->Wait();
  completion_.reset();
}

class LogicalThreadPool::Impl {
 public:
  struct Task {
    std::string name;  // Empty: the pool's.
    absl::AnyInvocable<void()> fn;
    std::shared_ptr<LogicalThread::Completion> completion;
  };

  Impl(std::string name, Options options) : name_(std::move(name)), options_(options) {}

  absl::Status Submit(Task task) {
    std::shared_ptr<Worker> worker;
    {
      MutexLock lock(mutex_);
      ++stats_.scheduled;
      if (idle_.empty()) {
        ++stats_.threads;
        ++stats_.started;
      } else {
        worker = std::move(idle_.back());
        idle_.pop_back();
        worker->task.emplace(std::exchange(task, {}));
      }
    }
    if (!worker) return Spawn(std::move(task));
    worker->wake.NotifyOne();
    return absl::OkStatus();
  }

  void Shutdown() {
    std::optional<pthread_t> last;
    {
      MutexLock lock(mutex_);
      stopping_ = true;
      for (const auto& worker : idle_) worker->wake.NotifyOne();
      while (stats_.threads > 0) all_retired_.Wait(mutex_);
      last = last_retired_;
    }
    if (last) pthread_join(*last, nullptr);
  }

  Stats stats() const {
    MutexLock lock(mutex_);
    Stats stats = stats_;
    stats.idle_threads = static_cast<int64_t>(idle_.size());
    return stats;
  }

 private:
  // Shared, so that it can be woken after the lock is released.
  struct Worker {
    CondVar wake;
    std::optional<Task> task;  // Guarded by the pool's mutex.
  };

  struct Launch {
    Impl* pool;
    Task task;
  };

  static void* ThreadMain(void* argument) {
    const std::unique_ptr<Launch> launch(static_cast<Launch*>(argument));
    launch->pool->Serve(std::move(launch->task));
    return nullptr;
  }

  // Returns an errno value. std::thread has no way to choose a stack size.
  int CreateThread(Launch* launch) const {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    int error = 0;
    if (options_.stack_bytes > 0) {
      error = pthread_attr_setstacksize(&attributes, options_.stack_bytes);
    }
    pthread_t thread;
    if (error == 0) error = pthread_create(&thread, &attributes, &ThreadMain, launch);
    pthread_attr_destroy(&attributes);
    return error;
  }

  absl::Status Spawn(Task task) {
    auto* launch = new Launch{this, std::move(task)};
    const int error = CreateThread(launch);
    if (error == 0) return absl::OkStatus();
    delete launch;
    MutexLock lock(mutex_);
    --stats_.scheduled;
    --stats_.started;
    if (--stats_.threads == 0) all_retired_.NotifyAll();
    return absl::ResourceExhaustedError(
        absl::StrCat("pool '", name_, "' cannot start a thread beside its ", stats_.threads, ": ",
                     std::generic_category().message(error),
                     "; check the limits on processes (ulimit -u, pids.max) and on memory"));
  }

  void Serve(Task first) {
    const auto self = std::make_shared<Worker>();
    std::string shown_name;
    for (std::optional<Task> task = std::move(first); task; task = AwaitTask(self)) {
      const std::string& name = task->name.empty() ? name_ : task->name;
      if (name != shown_name) SetThreadName(shown_name = name);
      current_completion = task->completion.get();
      task->fn();
      task->fn = nullptr;
      current_completion = nullptr;
      // Idle before the join returns, so that the joiner's next closure reuses this thread.
      BecomeIdle(self);
      if (task->completion) task->completion->Signal();
    }
    Retire();
  }

  void BecomeIdle(const std::shared_ptr<Worker>& self) {
    MutexLock lock(mutex_);
    idle_.push_back(self);
  }

  std::optional<Task> AwaitTask(const std::shared_ptr<Worker>& self) {
    const Deadline now = Clock::now();
    const Deadline deadline =
        options_.idle_timeout < kNever - now ? now + options_.idle_timeout : kNever;
    MutexLock lock(mutex_);
    while (!self->task && !stopping_ && self->wake.WaitUntil(mutex_, deadline)) {
    }
    if (!self->task) std::erase(idle_, self);
    return std::exchange(self->task, std::nullopt);
  }

  // Each thread joins the one that retired before it, and Shutdown joins the last.
  void Retire() {
    std::optional<pthread_t> previous;
    {
      MutexLock lock(mutex_);
      previous = std::exchange(last_retired_, pthread_self());
      if (--stats_.threads == 0) all_retired_.NotifyAll();
    }
    if (previous) pthread_join(*previous, nullptr);
  }

  const std::string name_;
  const Options options_;

  mutable Mutex mutex_;
  CondVar all_retired_;
  std::vector<std::shared_ptr<Worker>> idle_ FL_GUARDED_BY(mutex_);  // The most recent is last.
  std::optional<pthread_t> last_retired_ FL_GUARDED_BY(mutex_);
  Stats stats_ FL_GUARDED_BY(mutex_);
  bool stopping_ FL_GUARDED_BY(mutex_) = false;
};

LogicalThreadPool::LogicalThreadPool(std::string name, Options options)
    : impl_(std::make_unique<Impl>(std::move(name), options)) {}

LogicalThreadPool::~LogicalThreadPool() { impl_->Shutdown(); }

absl::Status LogicalThreadPool::Schedule(absl::AnyInvocable<void()> fn) {
  return impl_->Submit({.fn = std::move(fn)});
}

absl::StatusOr<LogicalThread> LogicalThreadPool::StartThread(std::string name,
                                                             absl::AnyInvocable<void()> fn) {
  auto completion = std::make_shared<LogicalThread::Completion>();
  FL_RETURN_IF_ERROR(impl_->Submit({std::move(name), std::move(fn), completion}));
  return LogicalThread(std::move(completion));
}

LogicalThreadPool::Stats LogicalThreadPool::stats() const { return impl_->stats(); }

}  // namespace feedline
