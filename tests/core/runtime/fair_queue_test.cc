#include "core/runtime/fair_queue.h"

#include <array>
#include <map>

#include "gtest/gtest.h"

namespace feedline {
namespace {

using Entry = FairQueue::Entry;

// Time is simulated, in milliseconds.
class FairQueueTest : public testing::Test {
 protected:
  void Add(Entry& entry, int group, int64_t max_workers = 100) {
    entry.max_workers = max_workers;
    queue_.Add(entry, &keys_.at(group));
  }

  void Pass(int milliseconds) { queue_.AdvanceTo(now_ += std::chrono::milliseconds(milliseconds)); }

  void Serve(Entry& entry, int milliseconds) {
    queue_.AddWorker(entry);
    Pass(milliseconds);
    queue_.RemoveWorker(entry);
  }

  // One worker follows the queue. Returns the time that each entry got.
  std::map<Entry*, int> Simulate(int total, const std::map<Entry*, int>& turn_lengths) {
    std::map<Entry*, int> got;
    while (total > 0) {
      Entry* entry = queue_.Next();
      const int length = turn_lengths.at(entry);
      Serve(*entry, length);
      got[entry] += length;
      total -= length;
    }
    return got;
  }

  FairQueue queue_;
  Entry a_;
  Entry b_;
  Entry c_;

 private:
  std::array<char, 3> keys_{};
  Clock::time_point now_;
};

TEST_F(FairQueueTest, ServesTheOldestEntryOfAGroupThatCanUseAWorker) {
  EXPECT_EQ(queue_.Next(), nullptr);
  Add(a_, 0, 2);
  Add(b_, 0, 1);
  EXPECT_FALSE(queue_.contested());
  for (Entry* expected : {&a_, &a_, &b_}) {
    ASSERT_EQ(queue_.Next(), expected);
    queue_.AddWorker(*expected);
  }
  EXPECT_EQ(queue_.Next(), nullptr);
}

TEST_F(FairQueueTest, ALowerOrderGoesAheadAndContestsTheWorkers) {
  a_.order = 2;
  b_.order = 1;
  Add(a_, 0);
  Add(b_, 0);
  EXPECT_EQ(queue_.Next(), &b_);
  EXPECT_TRUE(queue_.contested());
  queue_.Remove(b_);
  EXPECT_FALSE(queue_.contested());
}

TEST_F(FairQueueTest, SharesTimeWhateverTheItemsCostAndHoweverManyCallsAGroupHas) {
  Add(a_, 0);
  Add(b_, 0);
  Add(c_, 1);
  EXPECT_TRUE(queue_.contested());
  auto got = Simulate(1000, {{&a_, 10}, {&b_, 10}, {&c_, 1}});
  EXPECT_NEAR(got[&a_], 500, 10);
  EXPECT_EQ(got[&b_], 0);
  EXPECT_NEAR(got[&c_], 500, 10);
}

TEST_F(FairQueueTest, SpreadsWorkersThatComeFreeTogether) {
  Add(a_, 0);
  Add(b_, 1);
  for (int i = 0; i < 64; ++i) queue_.AddWorker(*queue_.Next());
  EXPECT_EQ(a_.workers, 32);
  EXPECT_EQ(b_.workers, 32);
}

TEST_F(FairQueueTest, ANewcomerGetsItsShareAndNoMore) {
  Add(a_, 0);
  Serve(a_, 60'000);
  Add(b_, 1);
  EXPECT_NEAR(Simulate(20, {{&a_, 1}, {&b_, 1}})[&b_], 10, 1);
}

TEST_F(FairQueueTest, SingleItemsThatKeptNobodyWaitingAreNoDebt) {
  for (int i = 0; i < 100; ++i) {
    Add(a_, 0, 1);
    Serve(a_, 100);
    queue_.Remove(a_);
  }
  Add(a_, 0);
  Add(b_, 1);
  EXPECT_NEAR(Simulate(20, {{&a_, 1}, {&b_, 1}})[&a_], 10, 1);
}

TEST_F(FairQueueTest, AGroupThatAsksForLittleSavesNoCredit) {
  Add(a_, 0, 1);
  queue_.AddWorker(a_);
  Add(b_, 1);
  for (int i = 0; i < 7; ++i) queue_.AddWorker(b_);
  Pass(60'000);
  for (int i = 0; i < 7; ++i) queue_.RemoveWorker(b_);
  queue_.RemoveWorker(a_);
  Add(c_, 0);
  queue_.Remove(a_);
  EXPECT_NEAR(Simulate(20, {{&b_, 1}, {&c_, 1}})[&b_], 10, 1);
}

TEST_F(FairQueueTest, ADebtOutlastsAPauseBetweenCalls) {
  Add(a_, 0, 1);
  Add(b_, 1);
  Serve(a_, 50);
  queue_.Remove(a_);
  EXPECT_FALSE(queue_.contested());
  Add(a_, 0, 1);
  EXPECT_NEAR(Simulate(60, {{&a_, 1}, {&b_, 1}})[&a_], 5, 1);
}

}  // namespace
}  // namespace feedline
