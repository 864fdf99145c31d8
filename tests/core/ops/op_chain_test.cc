// The Python tests compare each op with Pillow and torchvision. These cover fusion and checking.

#include "core/ops/op_chain.h"

#include <numeric>
#include <set>
#include <vector>

#include "tests/support/status_matchers.h"

namespace feedline {
namespace {

using testing::ElementsAre;
using Specs = std::vector<OpSpec>;
using List = Value::List;

const OpSpec kFlip = {"RandomHorizontalFlip", {{"p", 1}}};
const OpSpec kToFloat = {"ToDtype", {{"dtype", "float32"}, {"scale", true}}};
const OpSpec kNormalize = {"Normalize", {{"mean", List{0.4, 0.5, 0.6}}, {"std", 0.25}}};

Tensor Noise(Shape shape, uint64_t seed = 0) {
  Tensor tensor = Tensor::Allocate(DType::kUint8, std::move(shape));
  Rng rng(seed);
  for (uint8_t& value : tensor.values<uint8_t>()) value = rng.Below(256);
  return tensor;
}

absl::StatusOr<Tensor> Apply(const Specs& specs, const Tensor& input, uint64_t seed = 0,
                             Layout layout = Layout::kHwc) {
  BufferPool buffers;
  FL_ASSIGN_OR_RETURN(const OpChain chain,
                      OpChain::Compile({"image", input.dtype, input.shape}, specs, {layout}));
  FL_ASSIGN_OR_RETURN(Tensor output, chain.Run(input, Rng(seed), {}, buffers));
  EXPECT_EQ(output.shape, chain.output().shape);
  EXPECT_EQ(output.dtype, chain.output().dtype);
  return output;
}

std::string Bytes(const absl::StatusOr<Tensor>& tensor) {
  return std::string(tensor.value().buffer.text());
}

TEST(OpChain, FusingGivesWhatOneOpAtATimeGives) {
  Rng rng(1);
  for (int trial = 0; trial < 300; ++trial) {
    const auto side = [&] { return 5 + rng.Below(40); };
    Specs specs;
    Tensor stepwise = Noise({side(), side(), 3}, trial);
    const Tensor input = stepwise;
    bool mirrored = false;
    for (int64_t count = 1 + rng.Below(5); count > 0; --count) {
      const int64_t kind = rng.Below(3);
      // Resizing a mirrored image may round differently from mirroring a resized one.
      if (kind == 2 && mirrored) continue;
      mirrored |= kind == 0;
      specs.push_back(kind == 0 ? kFlip
                                : OpSpec{kind == 1 ? "CenterCrop" : "Resize",
                                         {{"size", List{side(), side()}}}});
      ASSERT_OK_AND_ASSIGN(stepwise, Apply({specs.back()}, stepwise));
    }
    ASSERT_EQ(Bytes(Apply(specs, input)), Bytes(stepwise)) << "trial " << trial;
  }
}

TEST(OpChain, FusedNormalisingGivesWhatTheOpsGiveApart) {
  for (const Layout layout : {Layout::kChw, Layout::kHwc}) {
    const Tensor input = Noise({20, 30, 3});
    ASSERT_OK_AND_ASSIGN(const Tensor floats, Apply({kFlip, kToFloat}, input, 0, layout));
    const std::string apart = Bytes(Apply({kNormalize}, floats, 0, layout));
    EXPECT_EQ(Bytes(Apply({kFlip, kToFloat, kNormalize}, input, 0, layout)), apart);
    EXPECT_EQ(Bytes(Apply({kToFloat, kNormalize, kFlip}, input, 0, layout)), apart);
  }
}

TEST(OpChain, LeavesOnlyAFinalWideningPending) {
  const Field field{"image", DType::kUint8, {8, 8, 3}};
  ASSERT_OK_AND_ASSIGN(OpChain chain, OpChain::Compile(field, Specs{kToFloat, kNormalize},
                                                       {.leave_widening = true}));
  EXPECT_EQ(chain.written_dtype(), DType::kUint8);
  EXPECT_EQ(chain.output().dtype, DType::kFloat32);
  EXPECT_THAT(chain.pending()->widening.stddev, ElementsAre(0.25, 0.25, 0.25));
  ASSERT_OK_AND_ASSIGN(chain, OpChain::Compile(field, Specs{kToFloat, kNormalize, kNormalize},
                                               {.leave_widening = true}));
  EXPECT_EQ(chain.pending(), nullptr);
}

TEST(OpChain, AnotherOpChangesNoDrawAndARepeatedOneDrawsAfresh) {
  const Tensor input = Noise({40, 40, 3});
  const OpSpec crop = {"RandomCrop", {{"size", 8}}};
  const OpSpec flip = {"RandomHorizontalFlip"};
  std::set<std::string> crops;
  std::set<std::string> twice_flipped;
  for (uint64_t seed = 0; seed < 20; ++seed) {
    const std::string cropped = Bytes(Apply({crop}, input, seed));
    EXPECT_EQ(Bytes(Apply({{flip.name, {{"p", 0}}}, crop}, input, seed)), cropped);
    crops.insert(cropped);
    twice_flipped.insert(Bytes(Apply({flip, flip}, input, seed)));
  }
  EXPECT_GT(crops.size(), 15);
  EXPECT_EQ(twice_flipped.size(), 2);
}

TEST(OpChain, TellsAnArraysLayoutFromItsShape) {
  const Tensor hwc = Noise({6, 7, 3});
  ASSERT_OK_AND_ASSIGN(const Tensor chw, Apply({kFlip}, hwc, 0, Layout::kChw));
  EXPECT_THAT(chw.shape, ElementsAre(3, 6, 7));
  EXPECT_EQ(Bytes(Apply({kFlip}, chw)), Bytes(hwc));
  EXPECT_THAT(Apply({kFlip}, Noise({6, 7}), 0, Layout::kChw)->shape, ElementsAre(1, 6, 7));
  EXPECT_THAT(Apply({kToFloat}, hwc, 0, Layout::kChw)->shape, ElementsAre(3, 6, 7));
  EXPECT_THAT(Apply({kToFloat}, Noise({6, 7}))->shape, ElementsAre(6, 7, 1));
  EXPECT_THAT(Apply({kToFloat}, Noise({6}))->shape, ElementsAre(6));
  EXPECT_THAT(Apply({{"ToDtype", {{"dtype", "int64"}}}}, Noise({6, 7}))->shape, ElementsAre(6, 7));
}

TEST(OpChain, ConvertsOutOfRangeValuesSafely) {
  const Tensor floats = Tensor::Of<float>({4}, {-1e30F, 1e30F, std::nanf(""), -2.7F});
  EXPECT_THAT(Apply({{"ToDtype", {{"dtype", "int64"}}}}, floats)->values<int64_t>(),
              ElementsAre(INT64_MIN, INT64_MAX, 0, -2));
}

TEST(OpChain, NamesWhatIsWrong) {
  const Tensor image = Noise({10, 10, 3});
  const OpSpec padded = {"RandomCrop", {{"size", 10}, {"padding", 2}}};
  const std::pair<Specs, const char*> cases[] = {
      {{{"Blur"}}, "no op 'Blur'; the ops are CenterCrop"},
      {{{"Resize"}}, "Resize needs the argument size"},
      {{{"Resize", {{"size", 0}}}}, "size must be 1 or 2 whole numbers from 1"},
      {{{"Resize", {{"size", 8}, {"max_size", 8}}}}, "max_size must be larger than size"},
      {{{"Resize", {{"size", 8}, {"interpolation", "lanczos"}}}}, "must be 'bilinear'"},
      {{{"Resize", {{"size", 8}, {"antialias", false}}}}, "always antialiased"},
      {{{"RandomResizedCrop", {{"size", 8}, {"scale", List{1, 0.5}}}}}, "scale must be (min, max)"},
      {{{"RandomHorizontalFlip", {{"p", 2}}}}, "p must be a number from 0 to 1"},
      {{{"RandomCrop", {{"size", 11}}}}, "pad_if_needed=True"},
      {{{"RandomCrop", {{"size", 5}, {"fill", List{1, 2}}}}}, "fill has 2 values"},
      {{{"ToDtype", {{"dtype", "str"}}}}, "dtype must be a real number type"},
      {{kNormalize}, "Put ToDtype"},
      {{kToFloat, {"Normalize", {{"mean", 0}, {"std", 0}}}}, "std must be nonzero"},
      {{kToFloat, {"Normalize", {{"mean", List{0, 0}}, {"std", 1}}}}, "channels is 3"},
      {{kToFloat, kNormalize, padded}, "put it before ToDtype and Normalize"},
      {{padded, kToFloat, kNormalize, padded}, "put it before ToDtype and Normalize"},
      {{{"Decode"}}, "it takes an image file's bytes"},
      {{kFlip, {"Decode"}}, "must be the first op"},
  };
  constexpr absl::StatusCode kInvalid = absl::StatusCode::kInvalidArgument;
  for (const auto& [specs, message] : cases) {
    EXPECT_TRUE(FailsWith(Apply(specs, image), kInvalid, message));
  }
  EXPECT_TRUE(FailsWith(Apply({kFlip}, Tensor::Scalar<int64_t>(1)), kInvalid, "take images"));
  EXPECT_TRUE(FailsWith(Apply({kFlip}, Noise({3, 9, 3})), kInvalid, "first axis or the last"));
  EXPECT_TRUE(FailsWith(Apply({{"Resize", {{"size", 60'000}}}}, image),
                        absl::StatusCode::kResourceExhausted));
}

}  // namespace
}  // namespace feedline
