// Runs work that may block, such as a stream's producer or a read from storage.
//
// Each closure gets a thread to itself at once, so work never queues behind a blocked thread. That
// logical thread runs on the physical thread that became idle last, or on a new one if none is
// idle. Physical threads that stay idle retire. CPU-bound work belongs on WorkStealingPool.
//
// The pool is thread-safe. Closures must not throw, as with std::thread.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "core/runtime/mutex.h"

namespace feedline {

// A handle that joins its thread when destroyed or assigned to. It may outlive the pool. One
// handle is not for several threads at once.
class LogicalThread {
 public:
  LogicalThread() = default;
  LogicalThread(LogicalThread&&) noexcept = default;
  LogicalThread& operator=(LogicalThread&& other) noexcept;
  ~LogicalThread() { Join(); }

  // Blocks until the closure has returned and been destroyed, and leaves the handle empty. On the
  // logical thread itself it only empties the handle, so a closure may destroy its own owner.
  void Join();

  bool joinable() const { return completion_ != nullptr; }

 private:
  friend class LogicalThreadPool;
  class Completion;

  explicit LogicalThread(std::shared_ptr<Completion> completion)
      : completion_(std::move(completion)) {}

  std::shared_ptr<Completion> completion_;
};

struct LogicalThreadPoolOptions {
  Duration idle_timeout = std::chrono::seconds(30);
  size_t stack_bytes = 0;  // 0: the system's default.
};

class LogicalThreadPool {
 public:
  using Options = LogicalThreadPoolOptions;

  struct Stats {
    int64_t threads = 0;  // Physical threads now, the idle ones included.
    int64_t idle_threads = 0;
    int64_t started = 0;    // Physical threads ever started.
    int64_t scheduled = 0;  // Closures ever accepted.
  };

  explicit LogicalThreadPool(std::string name = "feedline", Options options = {});
  // Waits for all work, including what that work schedules meanwhile.
  ~LogicalThreadPool();
  LogicalThreadPool(const LogicalThreadPool&) = delete;
  LogicalThreadPool& operator=(const LogicalThreadPool&) = delete;

  // Runs `fn` under the pool's name. If the system refuses a thread, the result is
  // kResourceExhausted and `fn` is destroyed without having run.
  absl::Status Schedule(absl::AnyInvocable<void()> fn);

  // Like Schedule, with a handle. Debuggers and `top` show the first 15 bytes of `name`.
  absl::StatusOr<LogicalThread> StartThread(std::string name, absl::AnyInvocable<void()> fn);

  Stats stats() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace feedline
