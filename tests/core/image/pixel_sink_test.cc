#include "core/image/pixel_sink.h"

#include "core/image/pixel_scratch.h"
#include "gtest/gtest.h"
#include "tests/core/image/pixel_testing.h"

namespace feedline::pixel_testing {
namespace {

void ExpectEveryFormat(const ImageView& image) {
  SCOPED_TRACE(testing::Message() << image.size.width << "x" << image.size.height << "x"
                                  << image.channels);
  ForEachFormat(image.channels, [&](const PixelSink& format) {
    const Bytes expected = Arranged(image, format);
    ForEachTarget([&] {
      EXPECT_TRUE(expected == Capture(image.size, image.channels, format,
                                      [&](const PixelSink& sink) { WritePixels(image, sink); }));
    });
  });
}

TEST(WritePixelsTest, HandlesWidthsAroundEveryVectorSize) {
  std::mt19937 random(1);
  for (int channels = 1; channels <= 4; ++channels) {
    for (const int width : {1, 2, 15, 16, 17, 28, 31, 32, 33, 63, 64, 65, 128, 150}) {
      ExpectEveryFormat(Noise({width, Draw(random, 1, 6)}, channels, random).view);
    }
  }
}

TEST(WritePixelsTest, HandlesImagesOfSeveralStrips) {
  std::mt19937 random(2);
  ExpectEveryFormat(Noise({224, 60}, 3, random).view);
  ExpectEveryFormat(Noise({9000, 2}, 2, random).view);
}

TEST(PixelScratchTest, KeepsMemoryOnlyUpToItsBound) {
  PixelScratch scratch;
  const uint8_t* const kept = scratch.Get(PixelScratch::kMaxKeptBytes);
  scratch.Trim();
  EXPECT_EQ(scratch.Get(0), kept);
  scratch.Get(PixelScratch::kMaxKeptBytes + 1);
  scratch.Trim();
  EXPECT_EQ(scratch.Get(0), nullptr);
}

}  // namespace
}  // namespace feedline::pixel_testing
