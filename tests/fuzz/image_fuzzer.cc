// Decodes any bytes as an image. Besides what the sanitizers catch, it checks that the verdict and
// the pixels are the same for a crop as for the whole, with hints as without, and from our Huffman
// stage as from libjpeg-turbo's.
#include <zlib.h>

#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>

#include "core/image/codec.h"
#include "core/image/formats.h"
#include "core/image/jpeg_library.h"
#include "core/image/jpeg_stage.h"
#include "core/image/orientation.h"
#include "tests/core/image/encoders.h"

namespace feedline {
namespace {

using Hints = std::shared_ptr<const DecodeHints>;

// Larger pictures would only slow the search.
constexpr int64_t kMaxPixels = 1 << 18;

BufferPool& Buffers() {
  static BufferPool buffers(size_t{8} << 20);
  return buffers;
}

void Check(bool condition, const char* promise) {
  if (condition) return;
  std::fprintf(stderr, "broken: %s\n", promise);
  std::abort();
}

Rect Whole(Size size) { return {0, 0, size.width, size.height}; }

Rect RandomRegion(Size size, std::mt19937& random) {
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  const int x = below(size.width);
  const int y = below(size.height);
  return {x, y, 1 + below(size.width - x), 1 + below(size.height - y)};
}

void CheckCrops(const Buffer& file, const ImageHeader& header, std::mt19937& random) {
  DecodeRequest request{static_cast<ColorMode>(1 + random() % 4),
                        std::min(header.max_reduction, 1 << random() % 4),
                        static_cast<int>(1 + random() % 8)};
  const Size size = UprightSize(ReducedSize(header.size, request.reduction), request.orientation);
  request.region = Whole(size);
  Hints hints;
  const absl::StatusOr<Image> whole = DecodeImage(file, header, request, Buffers(), &hints);
  Check(hints == nullptr || hints->bytes() * 100 < file.size() * 3, "hints are under 3%");
  for (Hints* given : {static_cast<Hints*>(nullptr), &hints}) {
    request.region = RandomRegion(size, random);
    const absl::StatusOr<Image> crop = DecodeImage(file, header, request, Buffers(), given);
    Check(crop.status() == whole.status(), "the verdict depends on the bytes alone");
    Check(!crop.ok() || PixelBytes(crop->view) == PixelBytes(whole->view.Crop(request.region)),
          "a crop equals that part of the whole");
  }
}

void CheckStage(const Buffer& file, const ImageHeader& header, std::mt19937& random) {
  Hints hints;
  const StoredRequest request{file,      header, ColorMode::kRgb, 1, Whole(header.size),
                              Buffers(), &hints};
  const std::optional<Image> ours = DecodeJpegWithStage(request);
  if (!ours.has_value()) return;
  const absl::StatusOr<Image> theirs = DecodeJpegWithLibrary(request);
  Check(theirs.ok(), "the stage takes no file that the library refuses");
  Check(PixelBytes(ours->view) == PixelBytes(theirs->view), "the stage gives the library's pixels");

  // With the hints of other bytes, only memory safety is promised.
  const Buffer other = Buffer::CopyOf(file.text());
  for (int i = 0; i < 3; ++i) other.data()[random() % other.size()] = i == 0 ? 0xFF : random();
  DecodeImage(other, header, {.region = RandomRegion(header.size, random)}, Buffers(), &hints)
      .IgnoreError();
}

// Without this, nearly every change to a PNG would stop at a CRC.
void RepairPngCrcs(const Buffer& file) {
  uint8_t* const bytes = file.data();
  for (size_t chunk = 8; chunk + 12 <= file.size();) {
    size_t length = 0;
    for (int i = 0; i < 4; ++i) length = length << 8 | bytes[chunk + i];
    if (chunk + length + 12 > file.size()) return;
    const uint32_t crc = crc32_z(0, bytes + chunk + 4, length + 4);
    for (int i = 0; i < 4; ++i) bytes[chunk + 8 + length + i] = crc >> (24 - 8 * i);
    chunk += length + 12;
  }
}

void Fuzz(const Buffer& file) {
  std::mt19937 random(crc32_z(0, file.data(), file.size()));
  if (SniffFileType(file.text()) == FileType::kPng && random() % 8 != 0) RepairPngCrcs(file);
  const absl::StatusOr<ImageHeader> header = ReadImageHeader(file);
  if (!header.ok() || int64_t{header->size.width} * header->size.height > kMaxPixels) return;
  CheckCrops(file, *header, random);
  if (header->type == FileType::kJpeg) CheckStage(file, *header, random);
}

}  // namespace
}  // namespace feedline

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  feedline::Fuzz(feedline::Buffer::CopyOf({reinterpret_cast<const char*>(data), size}));
  return 0;
}
