#include "core/runtime/work_stealing_pool.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <new>
#include <random>
#include <stdexcept>
#include <thread>
#include <vector>

#include "core/runtime/system_limits.h"
#include "tests/core/runtime/waiting.h"
#include "tests/support/status_matchers.h"

namespace feedline {
namespace {

using testing::Each;
using testing::ElementsAre;

WorkerCounts Total(const WorkStealingPool& pool) {
  WorkerCounts total;
  for (const WorkerCounts& counts : pool.counts()) {
    total.assigned += counts.assigned;
    total.done += counts.done;
    total.stolen += counts.stolen;
  }
  return total;
}

// Makes a call from a thread of its own, and returns once the pool has the call.
template <class Fn>
std::jthread StartCall(WorkStealingPool& pool, int64_t count, Fn fn, ParallelOptions options = {}) {
  const int64_t before = Total(pool).assigned;
  std::jthread caller([=, &pool] { EXPECT_OK(pool.ParallelFor(count, fn, options)); });
  WaitFor([&] { return Total(pool).assigned >= before + count; });
  return caller;
}

TEST(WorkStealingPool, IsSizedByTheAvailableCpus) {
  EXPECT_EQ(WorkStealingPool().threads(), AvailableCpus());
  EXPECT_EQ(WorkStealingPool(5).threads(), 5);
}

TEST(WorkStealingPool, RunsEachItemOnce) {
  for (int threads : {1, 2, 7, 64}) {
    WorkStealingPool pool(threads);
    for (int count : {0, 1, 2, 63, 1000}) {
      std::vector<int> runs(count);
      pool.ResetCounts();
      ASSERT_OK(pool.ParallelFor(count, [&](int, int64_t i) { ++runs[i]; }));
      EXPECT_THAT(runs, Each(1));
      EXPECT_EQ(Total(pool).assigned, count);
      EXPECT_EQ(Total(pool).done, count);
    }
  }
}

TEST(WorkStealingPool, UsesEveryWorkerAndTheCaller) {
  constexpr int kThreads = 64;
  WorkStealingPool pool(kThreads);
  for (int round = 0; round < 3; ++round) {
    Counter arrived;
    std::vector<std::thread::id> ids(kThreads);
    ASSERT_OK(pool.ParallelFor(kThreads, [&](int worker, int64_t) {
      ids[worker] = std::this_thread::get_id();
      arrived.Add();
      arrived.Await(kThreads);
    }));
    EXPECT_EQ(std::count(ids.begin(), ids.end(), std::thread::id()), 0);
    EXPECT_EQ(std::count(ids.begin(), ids.end(), std::this_thread::get_id()), 1);
  }
}

TEST(WorkStealingPool, StealsFromTheFarEndOfAStuckWorker) {
  WorkStealingPool pool(2);
  Counter stuck;
  Counter others;
  std::vector<int64_t> order;
  ASSERT_OK(pool.ParallelFor(8, [&](int, int64_t i) {
    if (i == 0) {
      stuck.Add();
      others.Await(7);
    } else {
      stuck.Await();
      order.push_back(i);
      others.Add();
    }
  }));
  EXPECT_THAT(order, ElementsAre(4, 5, 6, 7, 3, 2, 1));
  EXPECT_THAT(pool.counts(), ElementsAre(testing::FieldsAre(4, 1, 0), testing::FieldsAre(4, 7, 3)));
  pool.ResetCounts();
  EXPECT_THAT(pool.counts(), Each(testing::FieldsAre(0, 0, 0)));
}

TEST(WorkStealingPool, TheCallersShareIsSettable) {
  WorkStealingPool pool(2);
  ASSERT_OK(pool.ParallelFor(100, [](int, int64_t) {}, {.caller_share = 3}));
  EXPECT_EQ(pool.counts()[0].assigned, 75);
  EXPECT_EQ(pool.counts()[1].assigned, 25);

  const auto caller = std::this_thread::get_id();
  const auto elsewhere = [&](int, int64_t) { EXPECT_NE(std::this_thread::get_id(), caller); };
  ASSERT_OK(pool.ParallelFor(100, elsewhere, {.caller_share = 0}));
}

TEST(WorkStealingPool, SmallCallsRunInOrderOnTheCaller) {
  WorkStealingPool pool(4);
  const auto caller = std::this_thread::get_id();
  std::vector<int64_t> order;
  const auto record = [&](int, int64_t i) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    LetOthersRun();
    order.push_back(i);
  };
  ASSERT_OK(pool.ParallelFor(4, record, {.min_parallel = 5, .caller_share = 0}));
  EXPECT_THAT(order, ElementsAre(0, 1, 2, 3));
}

// While the default stack is larger than the address space, no thread can start.
std::unique_ptr<WorkStealingPool> PoolWithNoThreads() {
  pthread_attr_t attributes;
  pthread_getattr_default_np(&attributes);
  size_t usual = 0;
  pthread_attr_getstacksize(&attributes, &usual);
  const auto set_default_stack = [&](size_t bytes) {
    pthread_attr_setstacksize(&attributes, bytes);
    pthread_setattr_default_np(&attributes);
  };
  set_default_stack(size_t{1} << 60);
  auto pool = std::make_unique<WorkStealingPool>(2);
  set_default_stack(usual);
  pthread_attr_destroy(&attributes);
  return pool;
}

TEST(WorkStealingPool, CallersDoTheWorkIfNoThreadCanStart) {
  std::vector<std::thread::id> ids(10);
  const auto record = [&](int, int64_t i) { ids[i] = std::this_thread::get_id(); };
  ASSERT_OK(PoolWithNoThreads()->ParallelFor(10, record, {.caller_share = 0}));
  EXPECT_THAT(ids, Each(std::this_thread::get_id()));
}

TEST(WorkStealingPool, AnInlineCallWaitsForAWorker) {
  WorkStealingPool pool(1);
  Counter calling;
  std::atomic<bool> released = false;
  const auto hold = [&](int, int64_t) {
    calling.Await();
    LetOthersRun();
    released = true;
  };
  const std::jthread holder = StartCall(pool, 1, hold, {.min_parallel = 1});
  const auto caller = std::this_thread::get_id();
  calling.Add();
  ASSERT_OK(pool.ParallelFor(1, [&](int, int64_t) {
    EXPECT_TRUE(released);
    EXPECT_EQ(std::this_thread::get_id(), caller);
  }));
}

TEST(WorkStealingPool, ServesTheOldestCallOfAGroupFirst) {
  WorkStealingPool pool(1);
  Counter all_queued;
  std::vector<int> order;
  std::vector<std::jthread> callers;
  callers.reserve(4);
  for (int call = 0; call < 4; ++call) {
    callers.push_back(StartCall(pool, 2, [&, call](int, int64_t) {
      all_queued.Await();
      order.push_back(call);
    }));
  }
  all_queued.Add();
  callers.clear();
  EXPECT_THAT(order, ElementsAre(0, 0, 1, 1, 2, 2, 3, 3));
}

// The order in which one worker runs a call of `count` items 'a', and a call of two items 'b' that
// comes during the first of those.
std::vector<char> OrderWithLatecomer(int64_t count, const ParallelOptions& first_options,
                                     const ParallelOptions& second_options) {
  WorkStealingPool pool(1);
  Counter started;
  Counter both_queued;
  std::vector<char> order;
  const auto item = [&](char name) {
    return [&, name](int, int64_t) {
      started.Add();
      both_queued.Await();
      order.push_back(name);
    };
  };
  std::jthread first = StartCall(pool, count, item('a'), first_options);
  started.Await();
  std::jthread second = StartCall(pool, 2, item('b'), second_options);
  both_queued.Add();
  first.join();
  second.join();
  return order;
}

TEST(WorkStealingPool, ALowerOrderWaitsForOneItemOnly) {
  EXPECT_THAT(OrderWithLatecomer(3, {.order = 2}, {.order = 1}),
              ElementsAre('a', 'b', 'b', 'a', 'a'));
}

TEST(WorkStealingPool, ANewGroupWaitsForOneItemOnly) {
  const char other_group = 0;
  for (double share : {0.0, 1.0}) {
    const std::vector<char> order =
        OrderWithLatecomer(100, {.caller_share = share}, {.group = &other_group});
    ASSERT_EQ(order.size(), 102);
    EXPECT_EQ(order[1], 'b');
  }
}

TEST(WorkStealingPool, EndlessGroupsTakeTurns) {
  constexpr int kGroups = 3;
  WorkStealingPool pool(1);
  std::atomic<bool> enough = false;
  int last_group = -1;
  std::vector<int> turns(kGroups);
  std::vector<std::jthread> callers;
  callers.reserve(kGroups);
  for (int group = 0; group < kGroups; ++group) {
    callers.emplace_back([&, group] {
      const auto item = [&](int, int64_t) {
        if (std::exchange(last_group, group) != group) ++turns[group];
        if (*std::min_element(turns.begin(), turns.end()) >= 5) enough = true;
      };
      EXPECT_TRUE(FailsWith(
          pool.ParallelFor(int64_t{1} << 50, item, {.group = &turns[group], .cancelled = &enough}),
          absl::StatusCode::kCancelled));
    });
  }
  WaitFor([&] { return enough.load(); });
}

TEST(WorkStealingPool, NoWorkerIdlesAtTheTailOfACall) {
  WorkStealingPool pool(3);
  Counter tail_started;
  Counter next_running;
  const std::jthread first = StartCall(pool, 3, [&](int, int64_t i) {
    if (i != 2) return;
    tail_started.Add();
    next_running.Await(2);
  });
  tail_started.Await();
  // Both items must run at once, beside the first call's last.
  ASSERT_OK(pool.ParallelFor(2, [&](int, int64_t) {
    next_running.Add();
    next_running.Await(2);
  }));
}

TEST(WorkStealingPool, CancellationSkipsTheRemainingItems) {
  for (int64_t min_parallel : {2, 1000}) {
    WorkStealingPool pool(1);
    std::atomic<bool> cancelled = false;
    int ran = 0;
    const auto item = [&](int, int64_t) { cancelled = ++ran == 10; };
    const ParallelOptions options{.cancelled = &cancelled, .min_parallel = min_parallel};
    EXPECT_TRUE(FailsWith(pool.ParallelFor(100, item, options), absl::StatusCode::kCancelled));
    EXPECT_TRUE(FailsWith(pool.ParallelFor(100, item, options), absl::StatusCode::kCancelled));
    EXPECT_EQ(ran, 10);
  }
}

TEST(WorkStealingPool, ExceptionsReachTheCallerAsStatuses) {
  WorkStealingPool pool(3);
  const auto throwing = [&](auto exception) {
    const auto item = [&](int, int64_t i) {
      if (i == 1) throw decltype(exception)(exception);
    };
    return pool.ParallelFor(int64_t{1} << 50, item, {.caller_share = 0});
  };
  EXPECT_TRUE(FailsWith(throwing(std::bad_alloc()), absl::StatusCode::kResourceExhausted));
  EXPECT_TRUE(FailsWith(throwing(std::runtime_error("why")), absl::StatusCode::kInternal, "why"));
  EXPECT_TRUE(FailsWith(throwing(7), absl::StatusCode::kInternal));
  EXPECT_OK(pool.ParallelFor(10, [](int, int64_t) {}));
}

TEST(WorkStealingPool, NestedCallsRunAsTheSameWorker) {
  WorkStealingPool pool(2);
  std::vector<int> runs(64);
  ASSERT_OK(pool.ParallelFor(8, [&](int outer, int64_t i) {
    EXPECT_OK(pool.ParallelFor(8, [&](int inner, int64_t j) {
      EXPECT_EQ(inner, outer);
      ++runs[i * 8 + j];
    }));
    EXPECT_TRUE(FailsWith(pool.ParallelFor(2, [](int, int64_t) { throw std::bad_alloc(); }),
                          absl::StatusCode::kResourceExhausted));
  }));
  EXPECT_THAT(runs, Each(1));
}

// `busy` has a flag for each worker.
void MakeRandomCalls(WorkStealingPool& pool, std::vector<std::atomic<bool>>& busy, int seed) {
  std::mt19937 random(seed);
  for (int call = 0; call < 150; ++call) {
    std::vector<int> runs(random() % 3 == 0 ? 1 : random() % 40);
    const auto cancel_at = static_cast<int64_t>(random() % 200);
    std::atomic<bool> cancelled = false;
    const auto item = [&](int worker, int64_t i) {
      EXPECT_FALSE(busy.at(worker).exchange(true));
      ++runs[i];
      if (i == cancel_at) cancelled = true;
      if (i % 16 == 0) std::this_thread::yield();
      busy[worker] = false;
    };
    const absl::Status status =
        pool.ParallelFor(std::ssize(runs), item,
                         {.group = &busy[seed % busy.size()],
                          .cancelled = &cancelled,
                          .min_parallel = static_cast<int64_t>(random() % 8),
                          .caller_share = static_cast<double>(random() % 3)});
    EXPECT_TRUE(status.ok() || (cancelled && absl::IsCancelled(status))) << "seed " << seed;
    EXPECT_THAT(runs, Each(testing::AnyOf(1, status.ok() ? 1 : 0))) << "seed " << seed;
  }
}

TEST(WorkStealingPool, ManyCallersNeverShareAWorker) {
  for (int threads : {1, 3, 64}) {
    WorkStealingPool pool(threads);
    std::vector<std::atomic<bool>> busy(threads);
    std::vector<std::jthread> callers;
    callers.reserve(8);
    for (int seed = 0; seed < 8; ++seed) {
      callers.emplace_back([&, seed] { MakeRandomCalls(pool, busy, seed); });
    }
  }
}

}  // namespace
}  // namespace feedline
