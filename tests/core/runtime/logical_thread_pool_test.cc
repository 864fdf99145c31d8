#include "core/runtime/logical_thread_pool.h"

#include <pthread.h>

#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <random>
#include <thread>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "tests/core/runtime/waiting.h"
#include "tests/support/status_matchers.h"

namespace feedline {
namespace {

std::string ThreadName() {
  std::array<char, 16> name{};
  pthread_getname_np(pthread_self(), name.data(), name.size());
  return name.data();
}

TEST(LogicalThreadPool, NeverQueuesWorkBehindBlockedThreads) {
  constexpr int kThreads = 64;
  Counter arrived;
  LogicalThreadPool pool;
  for (int i = 0; i < kThreads; ++i) {
    ASSERT_OK(pool.Schedule([&] {
      arrived.Add();
      arrived.Await(kThreads);
    }));
  }
  WaitFor([&] { return pool.stats().idle_threads == kThreads; });
  EXPECT_EQ(pool.stats().threads, kThreads);
  EXPECT_EQ(pool.stats().started, kThreads);
}

TEST(LogicalThreadPool, RunsNamedLogicalThreadsOnOnePhysicalThread) {
  LogicalThreadPool pool("pool");
  std::vector<std::string> names;
  Counter done;
  const auto record = [&] {
    names.push_back(ThreadName());
    done.Add();
  };
  ASSERT_OK(pool.StartThread("reader", record));
  ASSERT_OK(pool.StartThread("a-name-that-is-too-long", record));
  ASSERT_OK(pool.Schedule(record));
  done.Await(3);
  EXPECT_THAT(names, testing::ElementsAre("reader", "a-name-that-is-", "pool"));
  EXPECT_EQ(pool.stats().started, 1);
  EXPECT_EQ(pool.stats().scheduled, 3);
}

TEST(LogicalThreadPool, ReusesTheThreadThatBecameIdleLast) {
  LogicalThreadPool pool;
  std::array<Counter, 3> release;
  std::array<std::thread::id, 3> ids;
  std::array<LogicalThread, 3> threads;
  for (int i = 0; i < 3; ++i) {
    ASSERT_OK_AND_ASSIGN(threads[i], pool.StartThread("t", [&, i] {
      ids[i] = std::this_thread::get_id();
      release[i].Await();
    }));
  }
  for (int i : {2, 0, 1}) {
    release[i].Add();
    threads[i].Join();
  }
  std::thread::id reused;
  ASSERT_OK(pool.StartThread("t", [&] { reused = std::this_thread::get_id(); }));
  EXPECT_EQ(reused, ids[1]);
}

TEST(LogicalThreadPool, HandlesJoinAfterTheClosureIsDestroyed) {
  LogicalThreadPool pool;
  std::atomic<int> destroyed = 0;
  const auto start = [&] {
    absl::Cleanup held = [&] {
      LetOthersRun();
      ++destroyed;
    };
    return pool.StartThread("t", [held = std::move(held)] {}).value();
  };
  LogicalThread thread = start();
  EXPECT_TRUE(thread.joinable());
  thread.Join();
  EXPECT_EQ(destroyed, 1);
  EXPECT_FALSE(thread.joinable());
  thread = start();
  thread = LogicalThread();
  EXPECT_EQ(destroyed, 2);
  start();
  EXPECT_EQ(destroyed, 3);
}

TEST(LogicalThreadPool, AThreadMayDestroyItsOwnHandle) {
  Counter stored;
  Counter done;
  LogicalThreadPool pool;
  auto thread = std::make_unique<LogicalThread>();
  ASSERT_OK_AND_ASSIGN(*thread, pool.StartThread("t", [&] {
    stored.Await();
    thread.reset();
    done.Add();
  }));
  stored.Add();
  done.Await();
  EXPECT_EQ(thread, nullptr);
}

TEST(LogicalThreadPool, IdleThreadsRetire) {
  LogicalThreadPool pool("pool", {.idle_timeout = std::chrono::milliseconds(1)});
  for (int round = 1; round <= 3; ++round) {
    ASSERT_OK(pool.StartThread("t", [] {}));
    WaitFor([&] { return pool.stats().threads == 0; });
    EXPECT_EQ(pool.stats().idle_threads, 0);
    EXPECT_EQ(pool.stats().started, round);
  }
}

TEST(LogicalThreadPool, FailureToStartAThreadIsAStatus) {
  LogicalThreadPool pool("readers", {.stack_bytes = size_t{1} << 60});
  const auto held = std::make_shared<int>();
  EXPECT_TRUE(FailsWith(pool.Schedule([held] { ADD_FAILURE(); }),
                        absl::StatusCode::kResourceExhausted, "readers"));
  EXPECT_TRUE(FailsWith(pool.StartThread("t", [held] { ADD_FAILURE(); }),
                        absl::StatusCode::kResourceExhausted));
  EXPECT_EQ(held.use_count(), 1);
  EXPECT_EQ(pool.stats().threads, 0);
  EXPECT_EQ(pool.stats().scheduled, 0);
}

TEST(LogicalThreadPool, DestructorWaitsForWorkThatWorkSchedules) {
  int links = 0;
  LogicalThread outlives_pool;
  std::function<void()> link;
  {
    LogicalThreadPool pool;
    link = [&] {
      if (++links == 20) return;
      EXPECT_OK(pool.Schedule(link));
    };
    ASSERT_OK_AND_ASSIGN(outlives_pool, pool.StartThread("t", link));
  }
  EXPECT_EQ(links, 20);
}

TEST(LogicalThreadPool, LosesNoWorkWhileThreadsRetire) {
  std::atomic<int> ran = 0;
  {
    LogicalThreadPool pool("pool", {.idle_timeout = std::chrono::microseconds(20)});
    std::vector<std::jthread> callers;
    callers.reserve(4);
    for (int seed = 0; seed < 4; ++seed) {
      callers.emplace_back([&, seed] {
        std::mt19937 random(seed);
        for (int i = 0; i < 200; ++i) {
          const auto work = [&] { ++ran; };
          EXPECT_OK(random() % 2 ? pool.Schedule(work) : pool.StartThread("t", work).status());
        }
      });
    }
  }
  EXPECT_EQ(ran, 800);
}

}  // namespace
}  // namespace feedline
