// WorkStealingPool and its peers behind one interface: Pool(threads) and For(stream, count, fn).
// Each peer comes in both of its useful tunings.
#pragma once

#include <pthreadpool.h>
#include <tbb/global_control.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <cstdint>
#include <cstdlib>
#include <memory>

#include "core/runtime/work_stealing_pool.h"

namespace feedline {

class Feedline {
 public:
  explicit Feedline(int threads) : pool_(threads) {}

  template <class Fn>
  void For(const void* stream, int64_t count, Fn fn) {
    const auto item = [&](int, int64_t i) { fn(i); };
    if (!pool_.ParallelFor(count, item, {.group = stream}).ok()) std::abort();
  }

 private:
  WorkStealingPool pool_;
};

template <uint32_t kFlags>
class Pthreadpool {
 public:
  explicit Pthreadpool(int threads) : pool_(pthreadpool_create(threads), &pthreadpool_destroy) {}

  template <class Fn>
  void For(const void*, int64_t count, Fn fn) {
    const auto item = [](void* context, size_t i) { (*static_cast<Fn*>(context))(i); };
    pthreadpool_parallelize_1d(pool_.get(), item, &fn, count, kFlags);
  }

 private:
  std::unique_ptr<pthreadpool, decltype(&pthreadpool_destroy)> pool_;
};

using PthreadpoolSpin = Pthreadpool<0>;
using PthreadpoolYield = Pthreadpool<PTHREADPOOL_FLAG_YIELD_WORKERS>;

template <class Partitioner>
class Tbb {
 public:
  explicit Tbb(int threads)
      : limit_(tbb::global_control::max_allowed_parallelism, threads), arena_(threads) {}

  template <class Fn>
  void For(const void*, int64_t count, Fn fn) {
    arena_.execute([&] { tbb::parallel_for(int64_t{0}, count, fn, Partitioner()); });
  }

 private:
  tbb::global_control limit_;
  tbb::task_arena arena_;
};

using TbbAuto = Tbb<tbb::auto_partitioner>;
using TbbSimple = Tbb<tbb::simple_partitioner>;

}  // namespace feedline
