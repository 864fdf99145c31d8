#include "core/runtime/item_ranges.h"

#include <limits>
#include <vector>

#include "gmock/gmock.h"

namespace feedline {
namespace {

using testing::ElementsAre;

std::vector<int64_t> Sizes(int workers, int64_t count, int first, double share) {
  ItemRanges ranges(workers);
  ranges.Deal(count, first, share);
  std::vector<int64_t> sizes(workers);
  for (int worker = 0; worker < workers; ++worker) sizes[worker] = ranges.size(worker);
  return sizes;
}

TEST(ItemRanges, DealsEvenlyFromTheFirstWorker) {
  EXPECT_THAT(Sizes(4, 10, 0, 1), ElementsAre(3, 3, 2, 2));
  EXPECT_THAT(Sizes(4, 2, 3, 1), ElementsAre(1, 0, 0, 1));
  EXPECT_THAT(Sizes(1, 5, 0, 0), ElementsAre(5));
  EXPECT_THAT(Sizes(2, int64_t{1} << 62, 0, 1), testing::Each(int64_t{1} << 61));
}

TEST(ItemRanges, WeighsTheFirstWorkersShare) {
  EXPECT_THAT(Sizes(3, 100, 1, 2), ElementsAre(25, 50, 25));
  EXPECT_THAT(Sizes(3, 100, 0, 0.5), ElementsAre(20, 40, 40));
  using Limits = std::numeric_limits<double>;
  for (double none : {0.0, -1.0, Limits::quiet_NaN()}) {
    EXPECT_THAT(Sizes(3, 100, 0, none), ElementsAre(0, 50, 50));
  }
  EXPECT_THAT(Sizes(3, 100, 0, Limits::infinity()), ElementsAre(100, 0, 0));
}

TEST(ItemRanges, OwnersTakeFromTheFrontAndThievesFromTheFarEnd) {
  ItemRanges ranges(3);
  ranges.Deal(6, 0, 1);
  EXPECT_EQ(ranges.TakeOwn(1), 2);
  EXPECT_EQ(ranges.TakeOwn(1), 3);
  EXPECT_EQ(ranges.TakeOwn(1), std::nullopt);
  int victim = 1;
  EXPECT_EQ(ranges.Steal(victim), 5);
  EXPECT_EQ(ranges.TakeOwn(2), 4);
  EXPECT_EQ(ranges.Steal(victim), 1);
  EXPECT_FALSE(ranges.empty());
  EXPECT_EQ(ranges.Steal(victim), 0);
  EXPECT_EQ(ranges.Steal(victim), std::nullopt);
  EXPECT_TRUE(ranges.empty());
}

}  // namespace
}  // namespace feedline
