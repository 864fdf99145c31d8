#include "core/sampling/epoch_plan.h"

#include <vector>

#include "core/sampling/rng.h"
#include "tests/support/status_matchers.h"

namespace feedline {
namespace {

using testing::Each;
using testing::ElementsAre;

constexpr absl::StatusCode kInvalid = absl::StatusCode::kInvalidArgument;

std::vector<Step> Steps(const EpochPlan& plan, int64_t from = 0) {
  std::vector<Step> steps;
  for (int64_t step = from; step < plan.steps(); ++step) steps.push_back(plan.StepAt(step));
  return steps;
}

// The counts of each step, for each rank.
std::vector<std::vector<int64_t>> Counts(int64_t size, Split split) {
  std::vector<std::vector<int64_t>> counts(split.world_size);
  for (split.rank = 0; split.rank < split.world_size; ++split.rank) {
    for (const Step& step : Steps(EpochPlan::Create(size, split).value())) {
      counts[split.rank].push_back(step.count);
    }
  }
  return counts;
}

struct Case {
  int64_t size;
  Split split;
};

Case RandomCase(Rng& rng, Remainder remainder) {
  return {1 + rng.Below(rng.Below(2) == 0 ? 30 : 600),
          {1 + rng.Below(12), 0, 1 + rng.Below(9), remainder}};
}

// Stated apart from the plan's own reckoning.
bool Splittable(const Case& c) {
  const auto [batch_size, rank, ranks, remainder] = c.split;
  if (remainder == Remainder::kDrop) return c.size >= ranks * batch_size;
  if (remainder != Remainder::kKeep) return true;
  return c.size >= ranks && (batch_size > 1 || c.size % ranks == 0);
}

class EveryRemainder : public testing::TestWithParam<Remainder> {};
INSTANTIATE_TEST_SUITE_P(, EveryRemainder,
                         testing::Values(Remainder::kKeep, Remainder::kDrop, Remainder::kPad,
                                         Remainder::kUneven));

TEST_P(EveryRemainder, GivesEachSampleOnceInEqualSteps) {
  const Remainder remainder = GetParam();
  Rng rng(1);
  for (int trial = 0; trial < 3000; ++trial) {
    Case c = RandomCase(rng, remainder);
    const int64_t batch_size = c.split.batch_size;
    SCOPED_TRACE(testing::Message()
                 << c.size << " samples, batch " << batch_size << ", ranks " << c.split.world_size);
    if (!Splittable(c)) {
      ASSERT_TRUE(FailsWith(EpochPlan::Create(c.size, c.split), kInvalid, "\"pad\""));
      continue;
    }
    const int64_t width = batch_size * c.split.world_size;
    const bool drops = remainder == Remainder::kDrop;
    const int64_t job_steps = (c.size + (drops ? 0 : width - 1)) / width;
    std::vector<int> seen(drops ? job_steps * width : c.size);
    for (c.split.rank = 0; c.split.rank < c.split.world_size; ++c.split.rank) {
      ASSERT_OK_AND_ASSIGN(const EpochPlan plan, EpochPlan::Create(c.size, c.split));
      const bool may_lack_one = remainder == Remainder::kUneven && c.split.rank > 0;
      ASSERT_TRUE(plan.steps() == job_steps || (may_lack_one && plan.steps() == job_steps - 1));
      for (const Step& step : Steps(plan)) {
        const bool full = drops || remainder == Remainder::kPad;
        ASSERT_TRUE(step.size() >= (full ? batch_size : 1) && step.size() <= batch_size);
        ASSERT_TRUE(step.padding == 0 || remainder == Remainder::kPad);
        for (int64_t i = 0; i < step.count; ++i) ++seen.at(step.first + i);
      }
    }
    ASSERT_THAT(seen, Each(1));
  }
}

TEST_P(EveryRemainder, ResumesFromEveryStepWithTheSameRest) {
  Rng rng(2);
  for (int trial = 0; trial < 500; ++trial) {
    Case c = RandomCase(rng, GetParam());
    if (!Splittable(c)) continue;
    // Rank 0's cursor, on any rank.
    ASSERT_OK_AND_ASSIGN(const EpochPlan first, EpochPlan::Create(c.size, c.split));
    c.split.rank = rng.Below(c.split.world_size);
    ASSERT_OK_AND_ASSIGN(const EpochPlan plan, EpochPlan::Create(c.size, c.split));
    for (int64_t step = 0; step < first.steps(); ++step) {
      ASSERT_EQ(Steps(plan.From(first.CursorAfter(step)).value()), Steps(plan, step));
      ASSERT_EQ(Steps(plan.FromStep(0, step).value()), Steps(plan, step));
    }
    ASSERT_EQ(first.CursorAfter(first.steps()), (Cursor{1, 0}));
  }
}

TEST(EpochPlan, ResumesOnAnotherSplitAndReportsWhatIsLeftOver) {
  Rng rng(3);
  int with_left_overs = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    Case c = RandomCase(rng, Remainder::kKeep);
    if (!Splittable(c)) continue;
    const Cursor start{4, rng.Below(c.size + 1)};
    const EpochPlan first = EpochPlan::Create(c.size, c.split)->From(start).value();
    ASSERT_LT(first.left_over(), c.split.world_size);
    with_left_overs += first.left_over() > 0;
    std::vector<int> seen(c.size - start.position - first.left_over());
    for (c.split.rank = 0; c.split.rank < c.split.world_size; ++c.split.rank) {
      const EpochPlan plan = EpochPlan::Create(c.size, c.split)->From(start).value();
      ASSERT_EQ(plan.steps(), first.steps());
      for (const Step& step : Steps(plan)) {
        ASSERT_GT(step.count, 0);
        for (int64_t i = 0; i < step.count; ++i) ++seen.at(step.first + i - start.position);
      }
    }
    ASSERT_THAT(seen, Each(1));
  }
  EXPECT_GT(with_left_overs, 0);
}

TEST(EpochPlan, SpreadsTheTailAndSharesAThinOne) {
  EXPECT_THAT(Counts(13, {4, 0, 2}), ElementsAre(ElementsAre(4, 3), ElementsAre(4, 2)));
  EXPECT_THAT(Counts(9, {4, 0, 2}), ElementsAre(ElementsAre(3, 2), ElementsAre(2, 2)));
  EXPECT_THAT(Counts(9, {4, 0, 1}), ElementsAre(ElementsAre(4, 4, 1)));
  EXPECT_THAT(Counts(9, {4, 0, 2, Remainder::kUneven}),
              ElementsAre(ElementsAre(4, 1), ElementsAre(4)));
}

TEST(EpochPlan, RefusesNumbersOutOfRange) {
  EXPECT_TRUE(FailsWith(EpochPlan::Create(9, {0}), kInvalid, "batch_size"));
  EXPECT_TRUE(FailsWith(EpochPlan::Create(9, {1, 2, 2}), kInvalid, "rank"));
  EXPECT_TRUE(FailsWith(EpochPlan::Create(9, {1, 0, 0}), kInvalid, "world_size"));
  EXPECT_TRUE(FailsWith(EpochPlan::Create(9, {INT64_MAX}), absl::StatusCode::kResourceExhausted));
  EXPECT_TRUE(FailsWith(EpochPlan::Create(0, {1}), absl::StatusCode::kNotFound, "no samples"));
  ASSERT_OK_AND_ASSIGN(const EpochPlan plan, EpochPlan::Create(9, {4}));
  EXPECT_TRUE(FailsWith(plan.From({-1, 0}), kInvalid, "epoch"));
  EXPECT_TRUE(FailsWith(plan.From({0, 10}), kInvalid, "position"));
  EXPECT_TRUE(FailsWith(plan.FromStep(0, 4), kInvalid, "no step 4"));
}

}  // namespace
}  // namespace feedline
