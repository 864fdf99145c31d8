// These tests call the stage itself, so that a fall back to the library can't pass for it.
#include "core/image/jpeg_stage.h"

#include <string>
#include <thread>
#include <vector>

#include "core/image/jpeg_library.h"
#include "tests/core/image/decode_testing.h"
#include "tests/core/image/reference_jpeg.h"

namespace feedline {
namespace {

absl::StatusOr<Image> Stage(const Buffer& file, int reduction, const Rect& region, Hints* hints) {
  FL_ASSIGN_OR_RETURN(const ImageHeader header, ReadImageHeader(file));
  const std::optional<Image> image =
      DecodeJpegWithStage({file, header, ColorMode::kRgb, reduction, region, UsedBuffers(), hints});
  if (!image.has_value()) return absl::UnimplementedError("the stage left it to the library");
  return *image;
}

// The whole picture and `crops` regions at each reduction, cold and hinted.
void ExpectTheLibrarysBytes(const std::string& jpeg, int crops, std::mt19937& random) {
  const Buffer file = Buffer::CopyOf(jpeg);
  Hints hints;
  for (const int reduction : {1, 2, 4, 8}) {
    const Image whole = ReferenceJpeg(jpeg, reduction);
    const Size size = whole.view.size;
    for (int i = 0; i <= crops; ++i) {
      const Rect region =
          i < crops ? RandomRegion(size, random) : Rect{0, 0, size.width, size.height};
      ASSERT_TRUE(HasPixels(Stage(file, reduction, region, i % 4 == 1 ? nullptr : &hints),
                            whole.view.Crop(region)))
          << "/" << reduction << " " << region.width << "x" << region.height << " at " << region.x
          << "," << region.y;
    }
  }
}

Image Noise(Size size, uint32_t seed) {
  const Image image = TestPicture(size, 3, seed);
  std::mt19937 random(seed);
  for (uint8_t& byte : image.storage.span()) byte = random() % 2 * 255;
  return image;
}

TEST(JpegStage, EqualsTheLibraryForEverySamplingAndRestartInterval) {
  std::mt19937 random(1);
  for (const Size sampling : {Size{1, 1}, Size{2, 1}, Size{1, 2}, Size{2, 2}, Size{4, 1},
                              Size{1, 4}, Size{4, 2}, Size{2, 4}, Size{3, 1}, Size{2, 3}}) {
    for (const int restart_interval : {0, 1, 7, 100}) {
      const Size size{100 + static_cast<int>(random() % 150), 80 + static_cast<int>(random() % 99)};
      const JpegOptions options{.quality = 60 + static_cast<int>(random() % 41),
                                .sampling = sampling,
                                .optimize = random() % 2 == 0,
                                .restart_interval = restart_interval};
      SCOPED_TRACE(testing::Message()
                   << sampling.width << "x" << sampling.height << " " << restart_interval);
      ExpectTheLibrarysBytes(EncodeJpeg(TestPicture(size, 3, random()).view, options), 12, random);
    }
  }
}

TEST(JpegStage, EqualsTheLibraryInEveryColourSpace) {
  std::mt19937 random(2);
  for (const auto& [space, channels] : {std::pair(JCS_GRAYSCALE, 1), std::pair(JCS_RGB, 3),
                                        std::pair(JCS_CMYK, 4), std::pair(JCS_YCCK, 4)}) {
    for (const Size sampling : {Size{1, 1}, Size{2, 2}}) {
      SCOPED_TRACE(testing::Message() << space << " " << sampling.width);
      ExpectTheLibrarysBytes(EncodeJpeg(TestPicture({203, 157}, channels, 1).view,
                                        {.sampling = sampling, .color_space = space}),
                             12, random);
    }
  }
}

TEST(JpegStage, EqualsTheLibraryOnTinyPictures) {
  std::mt19937 random(3);
  for (int side = 1; side <= 35; ++side) {
    for (const Size sampling : {Size{2, 1}, Size{2, 2}, Size{4, 2}}) {
      SCOPED_TRACE(testing::Message() << side << " " << sampling.width << "x" << sampling.height);
      ExpectTheLibrarysBytes(
          EncodeJpeg(TestPicture({side, 36 - side}, 3, side).view, {.sampling = sampling}), 6,
          random);
    }
  }
}

// Noise has long codes, large values and blocks with no end symbol, and fills many pieces.
TEST(JpegStage, EqualsTheLibraryOnNoise) {
  std::mt19937 random(4);
  const Image noise = Noise({260, 200}, 1);
  for (const JpegOptions& options :
       {JpegOptions{.quality = 100, .sampling = {1, 1}},
        JpegOptions{.quality = 100, .optimize = true},
        JpegOptions{.quality = 98, .sampling = {1, 1}, .restart_interval = 300}}) {
    ExpectTheLibrarysBytes(EncodeJpeg(noise.view, options), 4, random);
  }
}

// Its data is periodic, so a piece that begins out of step may never fall into step.
TEST(JpegStage, EqualsTheLibraryOnAFlatPicture) {
  std::mt19937 random(5);
  const std::string pixels(1000 * 700 * 3, 'x');
  for (const bool optimize : {false, true}) {
    ExpectTheLibrarysBytes(EncodeJpeg(ViewOf(pixels, {1000, 700}, 3), {.optimize = optimize}), 3,
                           random);
  }
}

TEST(JpegStage, TakesPaddingBeforeRestartMarkers) {
  std::string jpeg = EncodeJpeg(TestPicture({200, 150}, 3, 1).view, {.restart_interval = 3});
  jpeg.insert(jpeg.rfind("\xFF\xD2"), "\xFF\xFF");
  jpeg.insert(jpeg.rfind("\xFF\xD5"), std::string(900, 'x'));
  std::mt19937 random(6);
  ExpectTheLibrarysBytes(jpeg, 12, random);
}

TEST(JpegStage, HintsStayUnderThreePercentOfTheFile) {
  for (const int quality : {5, 50, 95}) {
    for (const int side : {16, 100, 250, 600}) {
      const std::string jpeg = EncodeJpeg(TestPicture({side, side}, 3, 1).view, {quality});
      Hints hints;
      ASSERT_OK(Decode(jpeg, {.region = {0, 0, 1, 1}}, &hints));
      EXPECT_TRUE(hints != nullptr || jpeg.size() < 4000) << jpeg.size();
      EXPECT_LT(hints == nullptr ? 0 : hints->bytes(), 0.03 * jpeg.size());
    }
  }
}

TEST(JpegStage, WithHintsReadsOnlyTheBytesNearTheRegion) {
  const std::string jpeg = EncodeJpeg(TestPicture({400, 400}, 3, 1).view);
  const Rect region{150, 180, 100, 40};
  Hints hints;
  ASSERT_OK_AND_ASSIGN(const Image expected, Decode(jpeg, {.region = region}, &hints));
  const Buffer holed = Buffer::CopyOf(jpeg);
  std::memset(holed.data() + 700, 0xFF, jpeg.size() / 4);
  std::memset(holed.data() + jpeg.size() * 3 / 4, 0xFF, jpeg.size() / 4);
  EXPECT_TRUE(HasPixels(Stage(holed, 1, region, &hints), expected.view));
  EXPECT_FALSE(Stage(holed, 1, region, nullptr).ok());
}

TEST(JpegStage, TheHintsOfOtherBytesAreMemorySafe) {
  std::vector<std::string> files;
  for (const JpegOptions& options :
       {JpegOptions{.quality = 99}, JpegOptions{.quality = 40}, JpegOptions{.restart_interval = 2},
        JpegOptions{.sampling = {1, 1}}}) {
    files.push_back(EncodeJpeg(TestPicture({192, 160}, 3, files.size()).view, options));
  }
  files.push_back(EncodeJpeg(Noise({192, 160}, 1).view));
  for (std::string& file : files) file.resize(100'000);
  std::mt19937 random(7);
  for (const std::string& source : files) {
    Hints hints;
    ASSERT_OK(Decode(source, {}, &hints));
    for (const std::string& file : files) {
      for (int i = 0; i < 10; ++i) {
        EXPECT_OK(Decode(file, {.region = RandomRegion({192, 160}, random)}, &hints));
      }
    }
  }
}

TEST(JpegStage, AgreesWithTheLibraryOnDamagedFiles) {
  std::mt19937 random(8);
  const Rect whole{0, 0, 120, 90};
  int accepted = 0;
  int refused = 0;
  for (const int restart_interval : {0, 5}) {
    const std::string jpeg =
        EncodeJpeg(TestPicture(whole.size(), 3, 1).view, {.restart_interval = restart_interval});
    ASSERT_OK_AND_ASSIGN(const ImageHeader header, HeaderOf(jpeg));
    for (int i = 0; i < 300; ++i) {
      const Buffer file = Buffer::CopyOf(jpeg);
      file.data()[700 + random() % (jpeg.size() - 710)] = random();
      const absl::StatusOr<Image> ours = Stage(file, 1, whole, nullptr);
      const absl::StatusOr<Image> theirs =
          DecodeJpegWithLibrary({file, header, ColorMode::kRgb, 1, whole, UsedBuffers(), nullptr});
      ASSERT_EQ(ours.ok(), theirs.ok()) << i;
      if (ours.ok()) {
        ASSERT_TRUE(HasPixels(ours, theirs->view)) << i;
      }
      ++(ours.ok() ? accepted : refused);
    }
  }
  EXPECT_GT(accepted, 20);
  EXPECT_GT(refused, 20);
}

TEST(JpegStage, ThreadsShareHints) {
  const std::string jpeg = EncodeJpeg(TestPicture({300, 200}, 3, 1).view);
  Hints shared;
  ASSERT_OK_AND_ASSIGN(const Image whole, Decode(jpeg, {}, &shared));
  std::vector<std::jthread> threads(4);
  for (size_t seed = 0; seed < threads.size(); ++seed) {
    threads[seed] = std::jthread([&, seed] {
      std::mt19937 random(seed);
      for (int i = 0; i < 20; ++i) {
        const Rect region = RandomRegion(whole.view.size, random);
        Hints hints = i % 2 == 0 ? shared : nullptr;
        EXPECT_TRUE(HasPixels(Decode(jpeg, {.region = region}, &hints), whole.view.Crop(region)));
      }
    });
  }
}

}  // namespace
}  // namespace feedline
