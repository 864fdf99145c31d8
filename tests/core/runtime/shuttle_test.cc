#include "core/runtime/shuttle.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <numeric>
#include <random>
#include <thread>
#include <vector>

#include "tests/core/runtime/waiting.h"
#include "tests/support/status_matchers.h"

namespace feedline {
namespace {

using absl::StatusCode;
using testing::ElementsAre;
using Box = std::unique_ptr<int>;
using BoxShuttle = Shuttle<Box, Box>;
using Claim = BoxShuttle::Claim;

Deadline Soon() { return Clock::now() + std::chrono::milliseconds(1); }

class ShuttleTest : public testing::Test {
 protected:
  void Push(std::initializer_list<int> jobs) {
    for (int job : jobs) ASSERT_TRUE(shuttle_.TryPushJob(std::make_unique<int>(job)));
  }

  Claim Pop() { return shuttle_.TryPopJob().value(); }

  void Finish(Claim claim) { shuttle_.PushResult(claim.ticket, std::move(claim.job)); }

  // Until nothing is in flight.
  std::vector<int> Results() {
    std::vector<int> results;
    while (const auto result = shuttle_.PopResult(Clock::now() + kPatience).value()) {
      results.push_back(**result);
    }
    return results;
  }

  BoxShuttle shuttle_{4};
};

TEST_F(ShuttleTest, ResultsComeInJobOrder) {
  Push({1, 2, 3});
  Claim first = Pop();
  Claim second = Pop();
  Finish(Pop());
  Finish(std::move(second));
  EXPECT_TRUE(FailsWith(shuttle_.PopResult(Soon()), StatusCode::kDeadlineExceeded));
  Finish(std::move(first));
  EXPECT_THAT(Results(), ElementsAre(1, 2, 3));
}

TEST_F(ShuttleTest, AJobIsInFlightUntilItsResultIsPopped) {
  EXPECT_TRUE(FailsWith(shuttle_.PopJob(Soon()), StatusCode::kDeadlineExceeded));
  EXPECT_FALSE(shuttle_.TryPopJob());
  Push({1, 2, 3, 4});
  Finish(Pop());
  EXPECT_EQ(shuttle_.queued(), 3);
  EXPECT_EQ(shuttle_.in_flight(), 4);
  EXPECT_FALSE(shuttle_.TryPushJob(nullptr));
  EXPECT_TRUE(FailsWith(shuttle_.PushJob(nullptr, Soon()), StatusCode::kDeadlineExceeded));

  std::jthread pusher([&] { EXPECT_OK(shuttle_.PushJob(nullptr)); });
  LetOthersRun();
  ASSERT_OK(shuttle_.PopResult());
  pusher.join();
  EXPECT_EQ(shuttle_.in_flight(), 4);
}

TEST_F(ShuttleTest, CapacityIsAdjustable) {
  Push({1, 2});
  shuttle_.SetCapacity(1);
  EXPECT_FALSE(shuttle_.TryPushJob(nullptr));
  std::jthread pusher([&] { EXPECT_OK(shuttle_.PushJob(nullptr)); });
  LetOthersRun();
  EXPECT_EQ(shuttle_.in_flight(), 2);
  shuttle_.SetCapacity(3);
  pusher.join();
  EXPECT_EQ(shuttle_.in_flight(), 3);
}

TEST_F(ShuttleTest, AJobThatIsPutBackRegainsItsPlace) {
  Push({1, 2, 3});
  Claim first = Pop();
  Claim second = Pop();
  shuttle_.PutBack(std::move(first));
  shuttle_.PutBack(std::move(second));
  for (int expected : {1, 2, 3}) {
    Claim claim = Pop();
    EXPECT_EQ(*claim.job, expected);
    Finish(std::move(claim));
  }
  EXPECT_THAT(Results(), ElementsAre(1, 2, 3));
}

TEST_F(ShuttleTest, DrainWaitsForStartedJobsAndEndsABlockedPop) {
  Push({1, 2, 3, 4});
  Claim finishing = Pop();
  Claim failing = Pop();
  Finish(Pop());
  std::atomic<bool> drained = false;
  std::jthread consumer([&] { EXPECT_THAT(Results(), ElementsAre()); });
  std::jthread drainer([&] {
    shuttle_.Drain();
    drained = true;
  });
  WaitFor([&] { return shuttle_.queued() == 0; });
  EXPECT_EQ(shuttle_.in_flight(), 2);
  Finish(std::move(finishing));
  LetOthersRun();
  EXPECT_FALSE(drained);
  shuttle_.PutBack(std::move(failing));
  drainer.join();
  consumer.join();
  EXPECT_EQ(shuttle_.in_flight(), 0);
  EXPECT_EQ(shuttle_.queued(), 0);
}

TEST_F(ShuttleTest, DrainKeepsJobsPushedAfterItBegan) {
  Push({1, 2});
  Claim old = Pop();
  std::jthread drainer([&] { shuttle_.Drain(); });
  WaitFor([&] { return shuttle_.queued() == 0; });
  Push({3});
  Claim later = Pop();
  Finish(std::move(old));
  drainer.join();
  Finish(std::move(later));
  EXPECT_THAT(Results(), ElementsAre(3));
}

TEST_F(ShuttleTest, AbandonIgnoresWhatComesBackLate) {
  Push({1, 2, 3});
  Claim first = Pop();
  Claim second = Pop();
  shuttle_.Abandon();
  EXPECT_EQ(shuttle_.in_flight(), 0);
  shuttle_.Drain();
  Push({4});
  Claim fresh = Pop();
  EXPECT_GT(fresh.ticket, second.ticket + 1);
  Finish(std::move(first));
  shuttle_.PutBack(std::move(second));
  EXPECT_EQ(shuttle_.queued(), 0);
  Finish(std::move(fresh));
  EXPECT_THAT(Results(), ElementsAre(4));
}

TEST_F(ShuttleTest, DropQueuedStillDeliversStartedJobs) {
  Push({1, 2, 3, 4});
  Claim first = Pop();
  Claim second = Pop();
  Claim third = Pop();
  shuttle_.PutBack(std::move(second));
  shuttle_.DropQueued();
  EXPECT_EQ(shuttle_.in_flight(), 2);
  Push({5});
  Finish(Pop());
  Finish(std::move(third));
  Finish(std::move(first));
  EXPECT_THAT(Results(), ElementsAre(1, 3, 5));
}

TEST_F(ShuttleTest, CloseEndsEveryWait) {
  shuttle_.SetCapacity(1);
  Push({1});
  Claim claim = Pop();
  {
    const auto expect_cancelled = [](const auto& result) {
      EXPECT_TRUE(FailsWith(result, StatusCode::kCancelled));
    };
    const std::jthread pusher([&] { expect_cancelled(shuttle_.PushJob(nullptr)); });
    const std::jthread worker([&] { expect_cancelled(shuttle_.PopJob()); });
    const std::jthread consumer([&] { expect_cancelled(shuttle_.PopResult()); });
    LetOthersRun();
    shuttle_.Close();
  }
  Finish(std::move(claim));
  EXPECT_THAT(Results(), ElementsAre(1));
  EXPECT_FALSE(shuttle_.TryPushJob(nullptr));
}

TEST(Shuttle, DestroysWhatItDropsWithNoLockHeld) {
  using Hook = std::shared_ptr<void>;
  Shuttle<Hook, Hook> shuttle(4);
  std::vector<size_t> seen;
  const auto hook = [&] { return Hook(nullptr, [&](void*) { seen.push_back(shuttle.queued()); }); };
  ASSERT_OK(shuttle.PushJob(nullptr));
  ASSERT_OK(shuttle.PushJob(nullptr));
  shuttle.PushResult(shuttle.TryPopJob()->ticket, hook());
  const auto late = shuttle.TryPopJob()->ticket;
  ASSERT_OK(shuttle.PushJob(hook()));
  shuttle.DropQueued();
  ASSERT_OK(shuttle.PushJob(hook()));
  shuttle.Abandon();
  shuttle.PushResult(late, hook());
  EXPECT_THAT(seen, ElementsAre(0, 0, 0, 0));
}

TEST(Shuttle, MayBeDestroyedAsSoonAsTheLastResultIsPopped) {
  for (int round = 0; round < 200; ++round) {
    auto shuttle = std::make_unique<Shuttle<int, int>>(1);
    ASSERT_OK(shuttle->PushJob(0));
    const std::jthread worker([&s = *shuttle, round] { s.PushResult(s.PopJob()->ticket, round); });
    EXPECT_EQ(shuttle->PopResult().value(), round);
    shuttle.reset();
  }
}

// Workers that put back a quarter of their jobs.
class ShuttleStressTest : public ShuttleTest {
 protected:
  ShuttleStressTest() {
    for (int seed = 0; seed < 4; ++seed) workers_.emplace_back([this, seed] { Work(seed); });
  }
  ~ShuttleStressTest() override { shuttle_.Close(); }

  // Pushes [0, count) and returns the results that came.
  std::vector<int> RunEpoch(int count) {
    std::vector<int> results;
    for (int next = 0; next < count || shuttle_.in_flight() > 0;) {
      while (next < count && shuttle_.TryPushJob(std::make_unique<int>(next))) ++next;
      EXPECT_LE(shuttle_.in_flight(), 4);
      if (const auto result = shuttle_.PopResult().value()) results.push_back(**result);
    }
    return results;
  }

 private:
  void Work(int seed) {
    std::mt19937 random(seed);
    for (auto claim = shuttle_.PopJob(); claim.ok(); claim = shuttle_.PopJob()) {
      if (random() % 4 == 0) {
        shuttle_.PutBack(*std::move(claim));
      } else {
        Finish(*std::move(claim));
      }
    }
  }

  std::vector<std::jthread> workers_;
};

TEST_F(ShuttleStressTest, DeliversEveryResultInOrder) {
  std::vector<int> expected(3000);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(RunEpoch(3000), expected);
}

TEST_F(ShuttleStressTest, KeepsTheOrderWhileAnotherThreadDrops) {
  const std::jthread dropper([&](const std::stop_token& stop) {
    constexpr std::array kDrops = {&BoxShuttle::Drain, &BoxShuttle::Abandon,
                                   &BoxShuttle::DropQueued};
    std::mt19937 random(1);
    while (!stop.stop_requested()) {
      (shuttle_.*kDrops[random() % kDrops.size()])();
      LetOthersRun();
    }
  });
  const std::vector<int> results = RunEpoch(3000);
  EXPECT_EQ(std::adjacent_find(results.begin(), results.end(), std::greater_equal()),
            results.end());
}

}  // namespace
}  // namespace feedline
