#include <zlib.h>

#include <string>

#include "tests/core/image/decode_testing.h"

namespace feedline {
namespace {

constexpr size_t kAfterHeader = 33;
constexpr size_t kEndChunkBytes = 12;

std::string BigEndian(uint32_t n) {
  return {static_cast<char>(n >> 24), static_cast<char>(n >> 16), static_cast<char>(n >> 8),
          static_cast<char>(n)};
}

std::string Chunk(const std::string& type, const std::string& data, bool intact = true) {
  const std::string body = type + data;
  const uint32_t crc = crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size());
  return BigEndian(data.size()) + body + BigEndian(intact ? crc : ~crc);
}

std::string BeforePixels(std::string png, const std::string& chunk) {
  return png.insert(png.find("IDAT") - 4, chunk);
}

TEST(Png, KeepsEveryPixelInterlacedOrNot) {
  for (int channels = 1; channels <= 4; ++channels) {
    for (const Size size : {Size{1, 1}, Size{9, 1}, Size{1, 9}, Size{37, 21}}) {
      const Image picture = TestPicture(size, channels, 1);
      for (const bool interlaced : {false, true}) {
        EXPECT_TRUE(HasPixels(
            Decode(EncodePng(picture.view, interlaced), {static_cast<ColorMode>(channels)}),
            picture.view));
      }
    }
  }
}

TEST(Png, ScalesOtherDepths) {
  const auto grey = [](uint8_t depth, const std::string& row) {
    return Decode(EncodeRawPng({.width = 3, .height = 1, .bit_depth = depth}, row),
                  {ColorMode::kGray});
  };
  EXPECT_TRUE(HasPixels(grey(16, Bytes({1, 0, 128, 7, 255, 255})),
                        ViewOf(Bytes({1, 128, 255}), {3, 1}, 1)));
  EXPECT_TRUE(HasPixels(grey(2, Bytes({0b00'01'11'00})), ViewOf(Bytes({0, 85, 255}), {3, 1}, 1)));
  EXPECT_TRUE(HasPixels(grey(1, Bytes({0b1010'0000})), ViewOf(Bytes({255, 0, 255}), {3, 1}, 1)));
}

TEST(Png, APaletteWithTransparencyGivesTheChannelsAskedFor) {
  spng_plte palette{2, {{10, 20, 30}, {40, 50, 60}}};
  const std::string opaque =
      EncodeRawPng({.width = 2, .height = 1, .bit_depth = 4, .color_type = SPNG_COLOR_TYPE_INDEXED},
                   Bytes({0x01}), &palette);
  const std::string png = BeforePixels(opaque, Chunk("tRNS", Bytes({77})));
  EXPECT_EQ(HeaderOf(opaque)->mode, ColorMode::kRgb);
  EXPECT_EQ(HeaderOf(png)->mode, ColorMode::kRgba);
  EXPECT_TRUE(HasPixels(Decode(png), ViewOf(Bytes({10, 20, 30, 40, 50, 60}), {2, 1}, 3)));
  EXPECT_TRUE(HasPixels(Decode(png, {ColorMode::kRgba}),
                        ViewOf(Bytes({10, 20, 30, 77, 40, 50, 60, 255}), {2, 1}, 4)));
}

TEST(Png, AColourKeyBecomesAlpha) {
  const std::string png =
      BeforePixels(EncodePng(ViewOf(Bytes({5, 6}), {2, 1}, 1)), Chunk("tRNS", Bytes({0, 6})));
  EXPECT_EQ(HeaderOf(png)->mode, ColorMode::kGrayAlpha);
  EXPECT_TRUE(
      HasPixels(Decode(png, {ColorMode::kGrayAlpha}), ViewOf(Bytes({5, 255, 6, 0}), {2, 1}, 2)));
}

TEST(Png, AncillaryChunksChangeNoPixel) {
  const Image picture = TestPicture({20, 10}, 3, 1);
  const std::string png = EncodePng(picture.view);
  for (const std::string& chunk :
       {Chunk("gAMA", BigEndian(20000)), Chunk("iCCP", "nonsense"),
        Chunk("tRNS", "too long for a colour"), Chunk("tEXt", "Title", /*intact=*/false),
        Chunk("tRNS", "abcdef", /*intact=*/false)}) {
    EXPECT_TRUE(HasPixels(Decode(BeforePixels(png, chunk)), picture.view));
  }
  EXPECT_TRUE(HasPixels(Decode(png + "trailing bytes"), picture.view));
}

TEST(Png, FindsTheOrientationBeforeOrAfterThePixels) {
  std::string png = EncodePng(TestPicture({4, 3}, 3, 1).view);
  const std::string exif = ExifWithOrientation(6);
  EXPECT_EQ(HeaderOf(BeforePixels(png, Chunk("eXIf", exif)))->orientation, 6);
  EXPECT_EQ(HeaderOf(BeforePixels(png, Chunk("eXIf", exif, /*intact=*/false)))->orientation, 1);
  EXPECT_EQ(HeaderOf(png.insert(png.size() - kEndChunkBytes, Chunk("eXIf", exif)))->orientation, 6);
}

TEST(Png, ACutFileIsBad) {
  const std::string png = EncodePng(TestPicture({20, 12}, 3, 1).view);
  for (size_t size = 0; size < png.size(); ++size) {
    ASSERT_TRUE(IsBadWhateverTheCrop(png.substr(0, size))) << size;
  }
  EXPECT_TRUE(IsBadWhateverTheCrop(png.substr(0, png.size() / 2) + std::string(png.size(), '\0')));
}

TEST(Png, DamageToThePixelsIsBad) {
  const std::string png = EncodePng(TestPicture({20, 12}, 3, 1).view);
  for (size_t offset = png.find("IDAT"); offset < png.size() - kEndChunkBytes; ++offset) {
    std::string damaged = png;
    damaged[offset] ^= 4;
    ASSERT_TRUE(IsBadWhateverTheCrop(damaged)) << offset;
  }
}

TEST(Png, ChecksTheClaimedSize) {
  const std::string png = EncodePng(TestPicture({4, 3}, 1, 1).view);
  const auto claiming = [&](uint32_t width, uint32_t height) {
    return png.substr(0, 8) +
           Chunk("IHDR", BigEndian(width) + BigEndian(height) + Bytes({8, 0, 0, 0, 0})) +
           png.substr(kAfterHeader);
  };
  EXPECT_TRUE(FailsWith(HeaderOf(claiming(70000, 1)), kLimitExceeded, "70000x1"));
  EXPECT_TRUE(FailsWith(HeaderOf(claiming(20000, 20000)), kLimitExceeded));
  EXPECT_TRUE(IsBadWhateverTheCrop(claiming(4, 30)));
}

}  // namespace
}  // namespace feedline
