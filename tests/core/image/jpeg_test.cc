#include <string>
#include <vector>

#include "tests/core/image/decode_testing.h"
#include "tests/core/image/reference_jpeg.h"

namespace feedline {
namespace {

const std::string kEndMarker = "\xFF\xD9";
const std::string kScanMarker = "\xFF\xDA";

std::string Photo(const JpegOptions& options = {}, Size size = {56, 40}) {
  return EncodeJpeg(TestPicture(size, 3, 7).view, options);
}

std::string Segment(uint8_t marker, const std::string& data) {
  const size_t length = data.size() + 2;
  return Bytes({0xFF, marker, static_cast<uint8_t>(length >> 8), static_cast<uint8_t>(length)}) +
         data;
}

std::string WithoutEndMarker(const std::string& jpeg) { return jpeg.substr(0, jpeg.size() - 2); }

// Changes the frame header from `offset` on: 4 is the precision, 5 the height and 7 the width.
std::string WithFrameBytes(std::string jpeg, size_t offset, const std::string& bytes) {
  const size_t frame =
      std::min({jpeg.find("\xFF\xC0"), jpeg.find("\xFF\xC2"), jpeg.find("\xFF\xCA")});
  return jpeg.replace(frame + offset, bytes.size(), bytes);
}

const JpegOptions kHuffmanKinds[] = {{},
                                     {.sampling = {1, 1}, .optimize = true},
                                     {.restart_interval = 2},
                                     {.progressive = true},
                                     {.progressive = true, .restart_interval = 3}};

TEST(Jpeg, ReadsTheHeader) {
  ASSERT_OK_AND_ASSIGN(const ImageHeader header, HeaderOf(Photo({.orientation = 6})));
  EXPECT_EQ(header.type, FileType::kJpeg);
  EXPECT_EQ(header.size, (Size{56, 40}));
  EXPECT_EQ(header.orientation, 6);
  EXPECT_EQ(header.mode, ColorMode::kRgb);
  EXPECT_EQ(header.max_reduction, 8);
  EXPECT_EQ(HeaderOf(EncodeJpeg(TestPicture({8, 8}, 1, 1).view))->mode, ColorMode::kGray);
  EXPECT_EQ(HeaderOf(Photo({.orientation = 9}))->orientation, 1);
}

TEST(Jpeg, FindsExifAfterOtherMetadata) {
  const std::string xmp = Segment(0xE1, "http://ns.adobe.com/xap/1.0/" + std::string(2000, ' '));
  EXPECT_EQ(HeaderOf(Photo({.orientation = 3}).insert(2, xmp))->orientation, 3);
}

TEST(Jpeg, RegionsOfProgressiveAndArithmeticFilesEqualTheLibrarysWhole) {
  std::mt19937 random(1);
  for (const Size sampling : {Size{1, 1}, Size{2, 1}, Size{1, 2}, Size{2, 2}, Size{4, 1},
                              Size{4, 2}, Size{2, 4}, Size{3, 2}}) {
    for (int kind = 0; kind < 6; ++kind) {
      const int channels = kind < 4 ? 3 : 1;
      const Size size{1 + static_cast<int>(random() % 99), 1 + static_cast<int>(random() % 99)};
      const JpegOptions options{.sampling = sampling,
                                .progressive = kind % 2 == 0,
                                .arithmetic = kind % 2 == 1 || kind == 2};
      const std::string jpeg = EncodeJpeg(TestPicture(size, channels, kind).view, options);
      for (const int reduction : {1, 2, 4, 8}) {
        const Image whole = ReferenceJpeg(jpeg, reduction);
        for (int i = 0; i < 10; ++i) {
          const Rect region = RandomRegion(whole.view.size, random);
          ASSERT_TRUE(
              HasPixels(Decode(jpeg, {static_cast<ColorMode>(channels), reduction, 1, region}),
                        whole.view.Crop(region)))
              << sampling.width << "x" << sampling.height << " " << kind << " /" << reduction;
        }
      }
    }
  }
}

TEST(Jpeg, CmykAndYcckAreNotInverted) {
  // Pillow converts CMYK (200, 100, 0, 55) to RGB (43, 122, 200).
  std::string pixels;
  for (int i = 0; i < 64; ++i) pixels += Bytes({55, 155, 255, 200});
  for (const J_COLOR_SPACE space : {JCS_CMYK, JCS_YCCK}) {
    const JpegOptions options{.quality = 100, .sampling = {1, 1}, .color_space = space};
    ASSERT_OK_AND_ASSIGN(const Image image, Decode(EncodeJpeg(ViewOf(pixels, {8, 8}, 4), options)));
    const int tolerance = space == JCS_CMYK ? 0 : 1;
    EXPECT_NEAR(image.view.data[0], 43, tolerance);
    EXPECT_NEAR(image.view.data[1], 122, tolerance);
    EXPECT_NEAR(image.view.data[2], 200, tolerance);
  }
}

TEST(Jpeg, OrdinaryQuirksChangeNoPixel) {
  for (const JpegOptions& options : kHuffmanKinds) {
    const std::string jpeg = Photo(options);
    const std::string body = WithoutEndMarker(jpeg);
    const std::string quirks[] = {
        jpeg + "bytes after the end",
        jpeg + std::string(1000, '\0'),
        jpeg + Photo({.quality = 20}),
        body,
        body + std::string(1000, '\0'),
        std::string(jpeg).insert(body.size(), "extraneous bytes"),
        std::string(jpeg).insert(body.size(), "\xFF\xFF"),
        std::string(jpeg).insert(jpeg.find(kScanMarker), "extraneous bytes"),
    };
    const Image expected = ReferenceJpeg(jpeg);
    for (const std::string& quirk : quirks) {
      EXPECT_TRUE(HasPixels(Decode(quirk), expected.view)) << &quirk - quirks;
    }
  }
}

TEST(Jpeg, AMotionJpegFrameGetsTheStandardTables) {
  const std::string jpeg = Photo();
  const std::string frame =
      jpeg.substr(0, jpeg.find("\xFF\xC4")) + jpeg.substr(jpeg.find(kScanMarker));
  ASSERT_OK(Decode(Photo({.optimize = true})));
  EXPECT_TRUE(HasPixels(Decode(frame), ReferenceJpeg(jpeg).view));
}

TEST(Jpeg, AFlatPictureWithNoEndMarkerIsNotTakenForPadding) {
  const std::string pixels(128 * 128, '\x80');
  const std::string jpeg = WithoutEndMarker(
      EncodeJpeg(ViewOf(pixels, {128, 128}, 1), {.sampling = {1, 1}, .optimize = true}));
  ASSERT_TRUE(jpeg.ends_with(std::string(64, '\0')));
  EXPECT_TRUE(HasPixels(Decode(jpeg, {ColorMode::kGray}), ViewOf(pixels, {128, 128}, 1)));
  EXPECT_TRUE(IsBadWhateverTheCrop(jpeg.substr(0, jpeg.size() - 1)));
}

TEST(Jpeg, ACutFileIsBadWhereverItIsCutAndHoweverItIsPadded) {
  std::vector<JpegOptions> kinds(std::begin(kHuffmanKinds), std::end(kHuffmanKinds));
  kinds.push_back({.arithmetic = true});
  kinds.push_back({.progressive = true, .arithmetic = true});
  for (const JpegOptions& options : kinds) {
    const std::string jpeg = Photo(options, {40, 24});
    for (size_t size = 0; size < jpeg.size() - 3; ++size) {
      std::string cut = jpeg.substr(0, size);
      ASSERT_TRUE(IsBadWhateverTheCrop(cut)) << size << " of " << jpeg.size();
      cut.resize(jpeg.size());
      ASSERT_TRUE(IsBadWhateverTheCrop(cut)) << size << " of " << jpeg.size() << ", padded";
    }
  }
}

TEST(Jpeg, AnEndMarkerDoesNotHideACut) {
  for (const JpegOptions& options : kHuffmanKinds) {
    const std::string jpeg = Photo(options);
    const std::string cut = jpeg.substr(0, jpeg.size() - 20);
    const std::string thumbnail = Segment(0xE1, std::string("Exif\0\0", 6) + Photo({}, {8, 8}));
    EXPECT_TRUE(IsBadWhateverTheCrop(std::string(cut).insert(2, thumbnail), "truncated"));
    EXPECT_TRUE(IsBadWhateverTheCrop(cut + kEndMarker));
  }
}

TEST(Jpeg, AnInvalidCodeIsBadAnywhere) {
  const std::string jpeg = Photo({}, {300, 200});
  const std::string all_ones("\xFF\0\xFF\0\xFF\0\xFF\0\xFF\0\xFF\0", 12);
  for (size_t offset = jpeg.find(kScanMarker) + 14; offset < jpeg.size() - 20; offset += 997) {
    if (jpeg[offset - 1] == '\xFF') continue;
    ASSERT_TRUE(IsBadWhateverTheCrop(std::string(jpeg).insert(offset, all_ones), "Huffman"));
  }
}

TEST(Jpeg, ALostOrMisnumberedRestartMarkerIsBad) {
  const std::string jpeg = Photo({.restart_interval = 2});
  const size_t marker = jpeg.rfind("\xFF\xD3");
  EXPECT_TRUE(IsBadWhateverTheCrop(std::string(jpeg).erase(marker, 2)));
  EXPECT_TRUE(IsBadWhateverTheCrop(std::string(jpeg).replace(marker, 2, "\xFF\xD6")));
  EXPECT_TRUE(IsBadWhateverTheCrop(std::string(jpeg).erase(marker - 9, 9)));
}

TEST(Jpeg, SaysWhyAKindIsRefused) {
  EXPECT_TRUE(IsBadWhateverTheCrop(WithFrameBytes(Photo(), 4, Bytes({12})), "12-bit"));
  EXPECT_TRUE(IsBadWhateverTheCrop(WithFrameBytes(Photo(), 5, Bytes({0, 0})), "DNL"));
}

TEST(Jpeg, ChecksTheClaimedSize) {
  const std::string at_limit = Bytes({0x40, 0, 0x40, 0});
  EXPECT_TRUE(FailsWith(HeaderOf(WithFrameBytes(Photo(), 5, "PPPP")), kLimitExceeded, "20560"));
  EXPECT_TRUE(FailsWith(HeaderOf(WithFrameBytes(Photo(), 5, at_limit)), kBadSample, "truncated"));
  const std::string scans = Photo({.sampling = {1, 1}, .progressive = true, .arithmetic = true});
  EXPECT_TRUE(FailsWith(Decode(WithFrameBytes(scans, 5, at_limit)), kLimitExceeded, "memory"));
}

TEST(Jpeg, CapsTheNumberOfScans) {
  const std::string jpeg = Photo({.progressive = true});
  const size_t first = jpeg.find(kScanMarker);
  const std::string scan = jpeg.substr(first, jpeg.find("\xFF\xC4", first) - first);
  std::string repeated = jpeg;
  for (int i = 0; i < 300; ++i) repeated.insert(first, scan);
  EXPECT_TRUE(IsBadWhateverTheCrop(repeated, "scans"));
}

TEST(Jpeg, PrintsNothing) {
  testing::internal::CaptureStderr();
  EXPECT_OK(Decode(Photo().insert(20, "extraneous bytes")));
  EXPECT_TRUE(IsBadWhateverTheCrop(Photo().substr(0, 900)));
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

}  // namespace
}  // namespace feedline
