// std::mutex with the annotations that Clang's -Wthread-safety checks. Abseil's mutex has them too,
// but ThreadSanitizer cannot see into the packaged build of it.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>

#ifdef __clang__
#define FL_ANNOTATE(x) __attribute__((x))
#else
#define FL_ANNOTATE(x)
#endif
#define FL_CAPABILITY FL_ANNOTATE(capability("mutex"))
#define FL_SCOPED_CAPABILITY FL_ANNOTATE(scoped_lockable)
#define FL_GUARDED_BY(x) FL_ANNOTATE(guarded_by(x))
#define FL_REQUIRES(...) FL_ANNOTATE(requires_capability(__VA_ARGS__))
#define FL_EXCLUDES(...) FL_ANNOTATE(locks_excluded(__VA_ARGS__))
#define FL_ACQUIRE(...) FL_ANNOTATE(acquire_capability(__VA_ARGS__))
#define FL_RELEASE(...) FL_ANNOTATE(release_capability(__VA_ARGS__))

namespace feedline {

using Clock = std::chrono::steady_clock;
using Duration = Clock::duration;
using Deadline = Clock::time_point;

inline constexpr Deadline kNever = Deadline::max();

inline double ToSeconds(Duration d) { return std::chrono::duration<double>(d).count(); }

class FL_CAPABILITY Mutex {
 public:
  void Lock() FL_ACQUIRE() { mutex_.lock(); }
  void Unlock() FL_RELEASE() { mutex_.unlock(); }

 private:
  friend class CondVar;
  std::mutex mutex_;
};

class FL_SCOPED_CAPABILITY MutexLock {
 public:
  explicit MutexLock(Mutex& mutex) FL_ACQUIRE(mutex) : mutex_(mutex) { mutex_.Lock(); }
  ~MutexLock() FL_RELEASE() { mutex_.Unlock(); }
  MutexLock(const MutexLock&) = delete;
  MutexLock& operator=(const MutexLock&) = delete;

 private:
  Mutex& mutex_;
};

// Waits may end spuriously: call them in a loop.
class CondVar {
 public:
  void Wait(Mutex& mutex) FL_REQUIRES(mutex) { WaitUntil(mutex, kNever); }

  // False once the deadline has passed.
  bool WaitUntil(Mutex& mutex, Deadline deadline) FL_REQUIRES(mutex) {
    std::unique_lock lock(mutex.mutex_, std::adopt_lock);
    bool in_time = true;
    if (deadline == kNever) {
      condition_.wait(lock);  // NOLINT(bugprone-spuriously-wake-up-functions)
    } else {
      in_time = condition_.wait_until(lock, deadline) == std::cv_status::no_timeout;
    }
    lock.release();
    return in_time;
  }

  void NotifyOne() { condition_.notify_one(); }
  void NotifyAll() { condition_.notify_all(); }

 private:
  std::condition_variable condition_;
};

}  // namespace feedline
