#include "core/image/resample.h"

#include <cmath>
#include <set>
#include <string>
#include <thread>

#include "absl/strings/str_format.h"
#include "core/image/resample_kernels.h"
#include "gtest/gtest.h"
#include "tests/core/image/pixel_testing.h"

namespace feedline::pixel_testing {
namespace {

// Half a level for each pass's rounding, and a quarter for its weights and products. Pillow is
// within 1 of the exact result, so this keeps the two within 2 whole levels of each other.
constexpr double kTolerance = 1.5;

std::string Describe(const Resampling& r) {
  return absl::StrFormat("%gx%g+%g+%g of %dx%d to %dx%d, window %dx%d+%d+%d", r.box.width,
                         r.box.height, r.box.x, r.box.y, r.picture.width, r.picture.height,
                         r.size.width, r.size.height, r.window.width, r.window.height, r.window.x,
                         r.window.y);
}

Resampling Whole(Size from, Size to) {
  return {from, {0, 0, 1.0 * from.width, 1.0 * from.height}, to, {0, 0, to.width, to.height}};
}

Rect RandomRect(Size within, std::mt19937& random) {
  const int width = Draw(random, 1, within.width);
  const int height = Draw(random, 1, within.height);
  return {Draw(random, 0, within.width - width), Draw(random, 0, within.height - height), width,
          height};
}

// Sides of every order of magnitude up to 256. Half of the boxes cut through pixels.
Resampling RandomResampling(std::mt19937& random) {
  const auto side = [&] { return Draw(random, 1, 256 >> std::max(0, Draw(random, -3, 6))); };
  Resampling r = Whole({1, 1}, Size{side(), side()});
  r.picture = {side(), side()};
  const int parts = Draw(random, 0, 1) == 0 ? 1 : 8;
  const Rect box = RandomRect({r.picture.width * parts, r.picture.height * parts}, random);
  const double unit = 1.0 / parts;
  r.box = {box.x * unit, box.y * unit, box.width * unit, box.height * unit};
  return r;
}

// The source is a copy of just the region, so that AddressSanitizer sees reads outside it.
Bytes Resampled(const ImageView& picture, const Resampling& r,
                const PixelSink& format = {.planar = false}) {
  const ImageView region = picture.Crop(SourceRegion(r));
  const Image source = MakeImage(region.size, region.channels, [&](int x, int y, int c) {
    return region.row(y)[x * region.channels + c];
  });
  return Capture(r.window.size(), picture.channels, format,
                 [&](const PixelSink& sink) { Resample(source.view, r, sink); });
}

ImageView ViewOf(const Bytes& pixels, Size size, int channels) {
  return {pixels.data(), size, channels, size.width * channels};
}

// Resizes the middle dimension of an array of shape [any, length, inner] to `size`.
std::vector<double> ExactPass(const std::vector<double>& in, int length, int inner, double begin,
                              double extent, int size) {
  const int outer = in.size() / length / inner;
  const double radius = std::max(1.0, extent / size);
  std::vector<double> out(outer * size * inner);
  for (int i = 0; i < size; ++i) {
    const double centre = begin + (i + 0.5) * extent / size;
    const int first = std::floor(std::max(begin, centre - radius));
    const int end = std::ceil(std::min(begin + extent, centre + radius));
    const auto weight = [&](int j) { return std::max(0.0, radius - std::abs(j + 0.5 - centre)); };
    double total = 0;
    for (int j = first; j < end; ++j) total += weight(j);
    for (int j = first; j < end; ++j) {
      const double share = weight(j) / total;
      for (int o = 0; o < outer; ++o) {
        for (int k = 0; k < inner; ++k) {
          out[(o * size + i) * inner + k] += share * in[(o * length + j) * inner + k];
        }
      }
    }
  }
  return out;
}

std::vector<double> Exact(const ImageView& picture, const Resampling& r) {
  const Bytes bytes = Arranged(picture, {.planar = false});
  const auto along_x = [&](const std::vector<double>& in) {
    return ExactPass(in, r.picture.width, picture.channels, r.box.x, r.box.width, r.size.width);
  };
  const auto along_y = [&](const std::vector<double>& in, int width) {
    return ExactPass(in, r.picture.height, width * picture.channels, r.box.y, r.box.height,
                     r.size.height);
  };
  const std::vector<double> pixels(bytes.begin(), bytes.end());
  return r.size.width < r.picture.width ? along_y(along_x(pixels), r.size.width)
                                        : along_x(along_y(pixels, r.picture.width));
}

struct Error {
  double largest = 0;
  double mean = 0;  // Signed.
};

Error ErrorOf(const ImageView& picture, const Resampling& r) {
  const Bytes actual = Resampled(picture, r);
  const std::vector<double> exact = Exact(picture, r);
  Error error;
  for (size_t i = 0; i < exact.size(); ++i) {
    error.largest = std::max(error.largest, std::abs(actual[i] - exact[i]));
    error.mean += (actual[i] - exact[i]) / exact.size();
  }
  return error;
}

// Noise, black and white noise, and stripes one pixel wide in either direction.
std::vector<Image> HardPictures(Size size, int channels, std::mt19937& random) {
  return {
      Noise(size, channels, random),
      MakeImage(size, channels, [&](int, int, int) { return 255 * Draw(random, 0, 1); }),
      MakeImage(size, channels, [](int x, int y, int c) { return (c == 1 ? y : x) % 2 * 255; })};
}

const std::vector<Resampling>& ExtremeResamplings() {
  static const std::vector<Resampling> kAll = {
      Whole({1, 1}, {70, 70}),       Whole({70, 70}, {1, 1}),       Whole({65535, 1}, {1, 65535}),
      Whole({1, 65535}, {65535, 1}), Whole({65535, 2}, {65, 3}),    Whole({2, 65535}, {3, 65}),
      Whole({65535, 1}, {65534, 1}), Whole({1, 65534}, {1, 65535}), Whole({2240, 3}, {70, 3}),
      Whole({3, 2240}, {3, 70}),     Whole({3, 2241}, {3, 70}),     Whole({90, 80}, {90, 33}),
      Whole({90, 80}, {200, 80}),    Whole({90, 80}, {90, 80}),     Whole({900, 9}, {70, 130})};
  return kAll;
}

TEST(ResampleTest, IsCloseToExactArithmeticOnRandomGeometries) {
  std::mt19937 random(1);
  for (int i = 0; i < 200; ++i) {
    const Resampling r = RandomResampling(random);
    for (const Image& picture : HardPictures(r.picture, 1 + i % 4, random)) {
      ASSERT_LE(ErrorOf(picture.view, r).largest, kTolerance) << Describe(r);
    }
  }
}

TEST(ResampleTest, IsCloseToExactArithmeticOnExtremeGeometries) {
  std::mt19937 random(2);
  for (const Resampling& r : ExtremeResamplings()) {
    for (const Image& picture : HardPictures(r.picture, 2, random)) {
      ASSERT_LE(ErrorOf(picture.view, r).largest, kTolerance) << Describe(r);
    }
  }
}

TEST(ResampleTest, HasNoBias) {
  std::mt19937 random(3);
  for (const Resampling& r :
       {Whole({131, 97}, {224, 223}), Whole({331, 297}, {224, 223}), Whole({701, 690}, {67, 71}),
        Whole({1901, 97}, {61, 89}), Whole({97, 2903}, {89, 61})}) {
    EXPECT_NEAR(ErrorOf(Noise(r.picture, 2, random).view, r).mean, 0, 0.02) << Describe(r);
  }
}

TEST(ResampleTest, KeepsEveryFlatLevel) {
  for (const int height : {2, 5, 7, 50, 159, 160, 161, 3000}) {
    const Image levels = MakeImage({256, height}, 1, [](int x, int, int) { return x; });
    const Bytes actual = Resampled(levels.view, Whole({256, height}, {256, 5}));
    for (size_t i = 0; i < actual.size(); ++i) ASSERT_EQ(actual[i], i % 256) << height;
  }
}

TEST(ResampleTest, AWindowEqualsThatPartOfTheWhole) {
  std::mt19937 random(4);
  std::vector<Resampling> all = ExtremeResamplings();
  for (int i = 0; i < 200; ++i) all.push_back(RandomResampling(random));
  for (Resampling r : all) {
    const int channels = Draw(random, 1, 4);
    const Image picture = Noise(r.picture, channels, random);
    const Bytes whole = Resampled(picture.view, r);
    r.window = RandomRect(r.size, random);
    ASSERT_TRUE(Resampled(picture.view, r) ==
                Arranged(ViewOf(whole, r.size, channels).Crop(r.window), {.planar = false}))
        << Describe(r);
  }
}

TEST(ResampleTest, EveryFormatHoldsTheSamePixelsOnEveryTarget) {
  std::mt19937 random(5);
  for (int i = 0; i < 40; ++i) {
    const Resampling r = RandomResampling(random);
    const int channels = 1 + i % 4;
    const Image picture = Noise(r.picture, channels, random);
    const Bytes plain = Resampled(picture.view, r);
    ForEachFormat(channels, [&](const PixelSink& format) {
      const Bytes expected = Arranged(ViewOf(plain, r.size, channels), format);
      ForEachTarget(
          [&] { EXPECT_TRUE(Resampled(picture.view, r, format) == expected) << Describe(r); });
    });
  }
}

uint64_t HashOfManyResults() {
  std::mt19937 random(6);
  std::vector<Resampling> all = ExtremeResamplings();
  for (int i = 0; i < 100; ++i) all.push_back(RandomResampling(random));
  uint64_t hash = 0;
  for (const Resampling& r : all) {
    for (const uint8_t byte : Resampled(Noise(r.picture, Draw(random, 1, 4), random).view, r)) {
      hash = (hash ^ byte) * 0x100000001B3 + 1;
    }
  }
  return hash;
}

// Replicas must agree on every byte, so a new value here is a change that users see.
constexpr uint64_t kGoldenHash = 6765947664864106375;

TEST(ResampleTest, GivesTheGoldenBytesOnEveryTarget) {
  std::set<const ResampleKernels*> kernels;
  size_t targets = 0;
  ForEachTarget([&] {
    EXPECT_EQ(HashOfManyResults(), kGoldenHash);
    kernels.insert(&ResampleKernels::Get());
    ++targets;
  });
  EXPECT_EQ(kernels.size(), targets);
  // A build for the compiler's default x86 has the portable target, SSSE3 and SSE4 at least.
  const bool portable_x86 = HWY_ARCH_X86 && HWY_STATIC_TARGET > HWY_SSSE3;
  EXPECT_GE(targets, portable_x86 ? 3 : 1);
}

TEST(ResampleTest, ThreadsDoNotDisturbEachOther) {
  uint64_t other = 0;
  std::thread thread([&] { other = HashOfManyResults(); });
  EXPECT_EQ(HashOfManyResults(), kGoldenHash);
  thread.join();
  EXPECT_EQ(other, kGoldenHash);
}

TEST(SourceRegionTest, IsWhatTheWindowReachesInsideTheBox) {
  Resampling r = {{100, 100}, {10, 20, 40, 60}, {20, 20}, {0, 0, 20, 20}};
  EXPECT_EQ(SourceRegion(r), (Rect{10, 20, 40, 60}));
  r.window = {5, 5, 1, 1};
  EXPECT_EQ(SourceRegion(r), (Rect{19, 34, 4, 5}));
}

TEST(SourceRegionTest, IgnoresRoundingErrorInTheBox) {
  Resampling r = {{100, 100}, {-1e-9, 20 - 1e-9, 100 + 2e-9, 60 + 2e-9}, {7, 7}, {0, 0, 7, 7}};
  EXPECT_EQ(SourceRegion(r), (Rect{0, 20, 100, 60}));
}

}  // namespace
}  // namespace feedline::pixel_testing
