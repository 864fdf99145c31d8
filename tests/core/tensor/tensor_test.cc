#include "core/tensor/tensor.h"

#include <numeric>
#include <vector>

#include "core/tensor/collate.h"
#include "core/tensor/widen.h"
#include "gmock/gmock.h"

namespace feedline {
namespace {

using testing::ElementsAre;

TEST(DType, NamesAndTypesAgree) {
  for (int i = 0; i <= static_cast<int>(DType::kString); ++i) {
    EXPECT_EQ(ParseDType(DTypeName(static_cast<DType>(i))), static_cast<DType>(i));
  }
  EXPECT_EQ(ParseDType("float"), std::nullopt);
  EXPECT_EQ(DTypeName(DTypeOf<bool>()), "bool");
  EXPECT_EQ(DTypeName(DTypeOf<int8_t>()), "int8");
  EXPECT_EQ(DTypeName(DTypeOf<uint16_t>()), "uint16");
  EXPECT_EQ(DTypeName(DTypeOf<int32_t>()), "int32");
  EXPECT_EQ(DTypeName(DTypeOf<uint64_t>()), "uint64");
  EXPECT_EQ(DTypeName(DTypeOf<double>()), "float64");
}

TEST(ByteSize, IsUnknownWhereALengthVariesOrItOverflows) {
  EXPECT_EQ(ByteSize(DType::kFloat32, {3, 2}), 24);
  EXPECT_EQ(ByteSize(DType::kInt64, {}), 8);
  EXPECT_EQ(ByteSize(DType::kUint8, {3, kVaries}), std::nullopt);
  EXPECT_EQ(ByteSize(DType::kUint8, {int64_t{1} << 40, int64_t{1} << 40}), std::nullopt);
}

TEST(Collate, StacksRowsAndFindsThemAgain) {
  BufferPool buffers;
  std::vector<Tensor> rows = {Tensor::Of<int32_t>({2}, {1, 2}), Tensor::Of<int32_t>({2}, {3, 4})};
  EXPECT_EQ(FindUnstackable(rows), std::nullopt);
  const Tensor stack = Stack(rows, buffers);
  EXPECT_THAT(stack.shape, ElementsAre(2, 2));
  EXPECT_THAT(stack.values<int32_t>(), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(Row(stack, 1).values<int32_t>(), ElementsAre(3, 4));

  rows.push_back(Tensor::Of<float>({2}, {5, 6}));
  EXPECT_EQ(FindUnstackable(rows), 2);
  rows.back() = Tensor::Of<int32_t>({1, 2}, {5, 6});
  EXPECT_EQ(FindUnstackable(rows), 2);
}

TEST(Widen, FollowsItsFormulaWhereverTheInputIsCut) {
  std::vector<uint8_t> in(1500);
  std::iota(in.begin(), in.end(), 0);
  for (const size_t channels : {1, 3, 5}) {
    Widening widening{1.0F / 255, {0.1F, 0.2F, 0.3F, 0.4F, 0.5F}, {0.3F, 0.7F, 0.9F, 1.1F, 3}};
    widening.mean.resize(channels);
    widening.stddev.resize(channels);
    for (const size_t run : {1, 50}) {
      std::vector<float> expected(in.size());
      for (size_t i = 0; i < in.size(); ++i) {
        const size_t channel = i / run % channels;
        expected[i] = (in[i] * widening.scale - widening.mean[channel]) / widening.stddev[channel];
      }
      for (const size_t cut : {0, 1, 49, 200, 1499}) {
        std::vector<float> out(in.size());
        Widen(widening, run, 0, cut, in.data(), out.data());
        Widen(widening, run, cut, in.size() - cut, &in[cut], &out[cut]);
        EXPECT_EQ(out, expected) << channels << " channels, run " << run << ", cut " << cut;
      }
    }
  }
}

}  // namespace
}  // namespace feedline
