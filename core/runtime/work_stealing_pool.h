// Runs CPU-bound loops from any number of callers on a fixed number of workers.
//
// A worker is a right to run, held by one of the pool's threads or by a caller. So at most
// threads() items run at once, however many callers there are. Each worker owns a sub-range of a
// call and then steals from the far end of its neighbours'. A worker that finds nothing left moves
// to the next call at once, and threads with nothing to do sleep without spinning.
//
// Groups share the workers' time equally, and a new group gets a worker as soon as one ends its
// item. Among equals the oldest call goes first. A caller only ever runs its own items.
//
// Thread-safe. Work that blocks belongs on LogicalThreadPool.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace feedline {

struct WorkerCounts {
  int64_t assigned = 0;  // Items dealt to the worker's own ranges.
  int64_t done = 0;      // Items that it ran, the stolen ones included.
  int64_t stolen = 0;    // Items that it took from other workers' ranges.
};

struct ParallelOptions {
  // Any address that identifies the stream. Null is a group like any other.
  const void* group = nullptr;
  // Inside a group, a call with a lower order goes first, and takes workers from the others.
  int64_t order = 0;
  // Read before each item.
  const std::atomic<bool>* cancelled = nullptr;
  // A call with fewer items runs inline: in order, on the calling thread, once a worker is free.
  int64_t min_parallel = 2;
  // The size of the caller's range, relative to each other worker's. With 0 the caller only waits,
  // as it also does when the workers are busy with calls that come first.
  double caller_share = 1;
};

class WorkStealingPool {
 public:
  using WorkerCounts = feedline::WorkerCounts;
  using ParallelOptions = feedline::ParallelOptions;

  // 0 means AvailableCpus(). If the system refuses threads, the pool works with those that it got,
  // and with none every call runs inline.
  explicit WorkStealingPool(int threads = 0);
  // No call may be in progress.
  ~WorkStealingPool();
  WorkStealingPool(const WorkStealingPool&) = delete;
  WorkStealingPool& operator=(const WorkStealingPool&) = delete;

  int threads() const;

  // Calls fn(worker, i) once for each i in [0, count), and blocks until none is running. `worker`
  // is in [0, threads()) and unique among the items running now, so it can index scratch space.
  //
  // The remaining items are skipped after a cancellation (kCancelled) or an exception
  // (kResourceExhausted for std::bad_alloc, otherwise kInternal). OK means that every item ran.
  //
  // A call from inside `fn` runs inline, as the same `worker` as the item that made it. Calls may
  // also nest across pools, if always in the same order.
  absl::Status ParallelFor(int64_t count, absl::FunctionRef<void(int worker, int64_t i)> fn,
                           const ParallelOptions& options = {});

  // By worker. They cover every call that has returned, and parts of those in progress.
  std::vector<WorkerCounts> counts() const;
  void ResetCounts();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace feedline
