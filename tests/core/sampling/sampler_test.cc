#include "core/sampling/sampler.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <vector>

#include "core/sampling/rng.h"
#include "gmock/gmock.h"

namespace feedline {
namespace {

using testing::ElementsAre;

std::vector<int64_t> Order(int64_t size, uint64_t seed, int64_t epoch) {
  std::vector<int64_t> order(size);
  MakeSampler(size, /*shuffle=*/true, seed)->Fill(epoch, 0, absl::MakeSpan(order));
  return order;
}

TEST(Shuffle, GivesEachSampleOnce) {
  for (const int64_t size : {1, 2, 3, 255, 256, 257, 1000, 4097, 70'000}) {
    std::vector<int64_t> order = Order(size, 5, 2);
    std::ranges::sort(order);
    std::vector<int64_t> expected(size);
    std::iota(expected.begin(), expected.end(), 0);
    EXPECT_EQ(order, expected) << size;
  }
}

TEST(Shuffle, DependsOnSeedAndEpochSeparately) {
  EXPECT_NE(Order(50, 0, 0), Order(50, 0, 1));
  EXPECT_NE(Order(50, 0, 0), Order(50, 1, 0));
  EXPECT_NE(Order(50, 0, 1), Order(50, 1, 0));
}

TEST(Shuffle, IsUnbiasedOnATinyDataset) {
  constexpr int kOrders = 120;
  constexpr int kEach = 100;
  std::map<std::vector<int64_t>, int> counts;
  for (int epoch = 0; epoch < kOrders * kEach; ++epoch) ++counts[Order(5, 0, epoch)];
  ASSERT_EQ(counts.size(), kOrders);
  double chi_squared = 0;
  for (const auto& [order, count] : counts) chi_squared += std::pow(count - kEach, 2) / kEach;
  EXPECT_LT(chi_squared, 173);  // The 99.9th percentile with 119 degrees of freedom.
}

TEST(Shuffle, MixesASortedDatasetWithinEachBatch) {
  const std::vector<int64_t> order = Order(100'000, 0, 0);
  double chi_squared = 0;
  for (int batch = 0; batch < 100; ++batch) {
    int classes[10] = {};
    for (int i = 0; i < 1000; ++i) ++classes[order[batch * 1000 + i] / 10'000];
    for (const int count : classes) chi_squared += std::pow(count - 100, 2) / 100;
  }
  EXPECT_NEAR(chi_squared, 891, 140);  // 3.3 standard deviations.
}

// Checkpoints point into these. If one changes, so must kOrderVersion, with a migration.
TEST(StoredFormat, OrderAndDrawsArePinned) {
  EXPECT_EQ(kOrderVersion, 1);
  EXPECT_THAT(Order(10, 0, 0), ElementsAre(3, 0, 2, 9, 8, 7, 1, 4, 5, 6));
  std::vector<int64_t> far(3);
  MakeSampler(1'000'000'000'000, true, 42)->Fill(7, 999'999'999'997, absl::MakeSpan(far));
  EXPECT_THAT(far, ElementsAre(114625572241, 685323973508, 538009723411));

  Rng rng = Rng(1).For("draws").For(2);
  EXPECT_EQ(rng.Below(1'000'000), 623150);
  EXPECT_EQ(rng.Uniform(), 0.86597831595754748);
  EXPECT_EQ(rng.LogUniform(0.75, 4.0 / 3), 1.133654159510664);
}

TEST(Rng, LogUniformIsUniformInTheLogarithm) {
  Rng rng(3);
  int bins[10] = {};
  for (int i = 0; i < 20'000; ++i) {
    const double place = std::log(rng.LogUniform(0.5, 8) / 0.5) / std::log(16);
    ASSERT_TRUE(place >= 0 && place < 1);
    ++bins[static_cast<int>(place * 10)];
  }
  for (const int count : bins) EXPECT_NEAR(count, 2000, 150);
}

}  // namespace
}  // namespace feedline
