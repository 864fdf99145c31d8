// What the codecs' tests share.
#pragma once

#include <cstring>
#include <memory>
#include <random>
#include <string>

#include "core/image/codec.h"
#include "core/image/formats.h"
#include "core/image/orientation.h"
#include "tests/core/image/encoders.h"
#include "tests/support/status_matchers.h"

namespace feedline {

using Hints = std::shared_ptr<const DecodeHints>;

inline constexpr absl::StatusCode kBadSample = absl::StatusCode::kDataLoss;
inline constexpr absl::StatusCode kLimitExceeded = absl::StatusCode::kResourceExhausted;

// Shared by all tests, so that its buffers hold other pictures' bytes.
inline BufferPool& UsedBuffers() {
  static BufferPool buffers;
  return buffers;
}

// An empty region means the whole picture.
inline absl::StatusOr<Image> Decode(const std::string& bytes, DecodeRequest request = {},
                                    Hints* hints = nullptr) {
  const Buffer file = Buffer::CopyOf(bytes);
  FL_ASSIGN_OR_RETURN(const ImageHeader header, ReadImageHeader(file));
  if (request.region == Rect{}) {
    const Size size = UprightSize(ReducedSize(header.size, request.reduction), request.orientation);
    request.region = {0, 0, size.width, size.height};
  }
  return DecodeImage(file, header, request, UsedBuffers(), hints);
}

inline absl::StatusOr<ImageHeader> HeaderOf(const std::string& bytes) {
  return ReadImageHeader(Buffer::CopyOf(bytes));
}

// Half of them are a few pixels wide or high, and many touch an edge.
inline Rect RandomRegion(Size size, std::mt19937& random) {
  const auto extent = [&](int side) {
    const int length = 1 + static_cast<int>(random() % (random() % 2 ? side : std::min(side, 4)));
    const int start = static_cast<int>(random() % (side - length + 5)) - 2;
    return std::pair(std::clamp(start, 0, side - length), length);
  };
  const auto [x, width] = extent(size.width);
  const auto [y, height] = extent(size.height);
  return {x, y, width, height};
}

inline testing::AssertionResult HasPixels(const absl::StatusOr<Image>& image,
                                          const ImageView& expected) {
  if (!image.ok()) return testing::AssertionFailure() << image.status();
  const ImageView& found = image->view;
  if (found.size != expected.size || found.channels != expected.channels) {
    return testing::AssertionFailure() << "the shape is " << found.size.width << "x"
                                       << found.size.height << "x" << found.channels;
  }
  for (int y = 0; y < found.size.height; ++y) {
    if (std::memcmp(found.row(y), expected.row(y), found.size.width * found.channels) != 0) {
      return testing::AssertionFailure() << "row " << y << " differs";
    }
  }
  return testing::AssertionSuccess();
}

// With the whole picture asked for, and with its first pixel alone.
inline testing::AssertionResult IsBadWhateverTheCrop(const std::string& bytes,
                                                     const std::string& text = "") {
  const testing::AssertionResult whole = FailsWith(Decode(bytes), kBadSample, text);
  return whole ? FailsWith(Decode(bytes, {.region = {0, 0, 1, 1}}), kBadSample, text) : whole;
}

inline ImageView ViewOf(const std::string& bytes, Size size, int channels) {
  return {reinterpret_cast<const uint8_t*>(bytes.data()), size, channels,
          ptrdiff_t{size.width} * channels};
}

inline std::string Bytes(std::initializer_list<uint8_t> values) {
  return {values.begin(), values.end()};
}

}  // namespace feedline
