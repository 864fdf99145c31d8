// Waiting on conditions in tests of concurrent code.
#pragma once

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "absl/functional/function_ref.h"
#include "core/runtime/mutex.h"

namespace feedline {

// A wait this long means a deadlock. Threads would never join, so it ends the program.
inline constexpr Duration kPatience = std::chrono::seconds(60);

[[noreturn]] inline void GiveUp() {
  std::fputs("a test waited in vain\n", stderr);
  std::abort();
}

// For conditions that nothing signals.
inline void WaitFor(absl::FunctionRef<bool()> condition) {
  const Deadline deadline = Clock::now() + kPatience;
  while (!condition()) {
    if (Clock::now() > deadline) GiveUp();
    std::this_thread::yield();
  }
}

// A count that threads can wait on.
class Counter {
 public:
  void Add() {
    MutexLock lock(mutex_);
    ++count_;
    changed_.NotifyAll();
  }

  void Await(int64_t count = 1) {
    const Deadline deadline = Clock::now() + kPatience;
    MutexLock lock(mutex_);
    while (count_ < count) {
      if (!changed_.WaitUntil(mutex_, deadline)) GiveUp();
    }
  }

  int64_t count() const {
    MutexLock lock(mutex_);
    return count_;
  }

 private:
  mutable Mutex mutex_;
  CondVar changed_;
  int64_t count_ FL_GUARDED_BY(mutex_) = 0;
};

// Gives other threads the chance to do what a test expects them not to do.
inline void LetOthersRun() {
  for (int i = 0; i < 50; ++i) std::this_thread::yield();
}

}  // namespace feedline
