#include <webp/decode.h>

#include <string>

#include "tests/core/image/decode_testing.h"

namespace feedline {
namespace {

constexpr uint8_t kAnimated = 0x02;
constexpr uint8_t kHasExif = 0x08;

std::string LittleEndian(uint32_t number, int bytes) {
  std::string text;
  for (int i = 0; i < bytes; ++i) text += static_cast<char>(number >> 8 * i);
  return text;
}

std::string Chunk(const std::string& type, const std::string& data) {
  return type + LittleEndian(data.size(), 4) + data + std::string(data.size() % 2, '\0');
}

std::string Sides(Size size) {
  return LittleEndian(size.width - 1, 3) + LittleEndian(size.height - 1, 3);
}

std::string Extended(uint8_t flags, Size size, const std::string& chunks) {
  return Chunk("RIFF", "WEBP" + Chunk("VP8X", LittleEndian(flags, 4) + Sides(size)) + chunks);
}

std::string PixelChunk(const ImageView& view) { return EncodeWebp(view).substr(12); }

std::string Frame(const ImageView& view, int x, int y) {
  return Chunk("ANMF", LittleEndian(x / 2, 3) + LittleEndian(y / 2, 3) + Sides(view.size) +
                           LittleEndian(100, 4) + PixelChunk(view));
}

std::string Animation(Size size, const std::string& frames) {
  return Extended(kAnimated, size, Chunk("ANIM", std::string(6, '\xFF')) + frames);
}

TEST(Webp, LosslessKeepsEveryPixel) {
  const Image picture = TestPicture({37, 21}, 3, 1);
  const std::string webp = EncodeWebp(picture.view);
  EXPECT_EQ(HeaderOf(webp)->mode, ColorMode::kRgb);
  EXPECT_TRUE(HasPixels(Decode(webp), picture.view));
  EXPECT_TRUE(HasPixels(Decode(webp + "trailing bytes"), picture.view));
}

TEST(Webp, LossyWithAlphaEqualsTheLibrarysPlainDecode) {
  const std::string webp = EncodeWebp(TestPicture({37, 21}, 4, 1).view, /*lossless=*/false);
  std::string expected(37 * 21 * 4, '\0');
  ASSERT_NE(
      WebPDecodeRGBAInto(reinterpret_cast<const uint8_t*>(webp.data()), webp.size(),
                         reinterpret_cast<uint8_t*>(expected.data()), expected.size(), 37 * 4),
      nullptr);
  EXPECT_EQ(HeaderOf(webp)->mode, ColorMode::kRgba);
  EXPECT_TRUE(HasPixels(Decode(webp, {ColorMode::kRgba}), ViewOf(expected, {37, 21}, 4)));
}

TEST(Webp, AnAnimationIsItsFirstFrameOnATransparentPicture) {
  const std::string first = Bytes({1, 2, 3});
  const std::string webp = Animation(
      {3, 3}, Frame(ViewOf(first, {1, 1}, 3), 2, 2) + Frame(TestPicture({3, 3}, 3, 1).view, 0, 0));
  // Leaves pixels in the buffer that the animation will get.
  ASSERT_OK(Decode(EncodeWebp(TestPicture({3, 3}, 3, 1).view), {ColorMode::kRgba}));
  EXPECT_TRUE(HasPixels(Decode(webp, {ColorMode::kRgba}),
                        ViewOf(std::string(32, '\0') + first + "\xFF", {3, 3}, 4)));
}

TEST(Webp, FindsTheOrientation) {
  const std::string pixels = PixelChunk(TestPicture({4, 3}, 3, 1).view);
  const auto orientation = [&](const std::string& exif) {
    return HeaderOf(Extended(kHasExif, {4, 3}, pixels + Chunk("EXIF", exif)))->orientation;
  };
  EXPECT_EQ(orientation(ExifWithOrientation(8)), 8);
  EXPECT_EQ(orientation("damaged"), 1);
}

TEST(Webp, ACutFileIsBad) {
  for (const bool lossless : {false, true}) {
    const std::string webp = EncodeWebp(TestPicture({90, 60}, 3, 1).view, lossless);
    for (size_t size = 0; size < webp.size(); size += 7) {
      ASSERT_TRUE(IsBadWhateverTheCrop(webp.substr(0, size))) << size;
    }
    std::string padded = webp.substr(0, webp.size() / 2);
    padded.resize(webp.size());
    EXPECT_TRUE(IsBadWhateverTheCrop(padded, "truncated"));
  }
}

TEST(Webp, AFlatPictureIsNotTakenForPadding) {
  std::string pixels = PixelBytes(TestPicture({300, 300}, 3, 1).view);
  std::fill(pixels.begin() + 300 * 3 * 20, pixels.end(), '\0');
  for (const bool lossless : {false, true}) {
    EXPECT_OK(Decode(EncodeWebp(ViewOf(pixels, {300, 300}, 3), lossless)));
  }
}

TEST(Webp, ChecksTheClaimedSize) {
  const std::string frame = Frame(TestPicture({4, 3}, 3, 1).view, 0, 0);
  EXPECT_TRUE(FailsWith(HeaderOf(Animation({20000, 20000}, frame)), kLimitExceeded));
  EXPECT_TRUE(IsBadWhateverTheCrop(Animation({3, 3}, frame)));
}

}  // namespace
}  // namespace feedline
