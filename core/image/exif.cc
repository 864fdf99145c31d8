#include "core/image/exif.h"

#include <cstdint>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace feedline {
namespace {

constexpr uint32_t kTiffMagic = 42;
constexpr uint32_t kOrientationTag = 0x0112;
constexpr uint32_t kShortType = 3;
constexpr uint32_t kLongType = 4;
constexpr uint64_t kFieldBytes = 12;

// The number in `size` bytes at `offset`, in the file's byte order; 0 if they lie outside.
uint32_t ReadNumber(absl::string_view tiff, uint64_t offset, uint64_t size) {
  if (offset + size > tiff.size()) return 0;
  const bool big_endian = tiff[0] == 'M';
  uint32_t number = 0;
  for (uint64_t i = 0; i < size; ++i) {
    number = number << 8 | static_cast<uint8_t>(tiff[offset + (big_endian ? i : size - 1 - i)]);
  }
  return number;
}

// The value of a field that holds one integer, or else 0.
uint32_t ReadField(absl::string_view tiff, uint64_t field) {
  const uint32_t type = ReadNumber(tiff, field + 2, 2);
  const uint32_t count = ReadNumber(tiff, field + 4, 4);
  if (count != 1 || (type != kShortType && type != kLongType)) return 0;
  return ReadNumber(tiff, field + 8, type == kShortType ? 2 : 4);
}

}  // namespace

int ExifOrientation(absl::string_view exif) {
  const absl::string_view tiff = absl::StripPrefix(exif, kExifPrefix);
  if (!absl::StartsWith(tiff, "II") && !absl::StartsWith(tiff, "MM")) return 1;
  if (ReadNumber(tiff, 2, 2) != kTiffMagic) return 1;
  const uint64_t directory = ReadNumber(tiff, 4, 4);
  const uint32_t fields = ReadNumber(tiff, directory, 2);
  for (uint32_t i = 0; i < fields; ++i) {
    const uint64_t field = directory + 2 + i * kFieldBytes;
    if (ReadNumber(tiff, field, 2) != kOrientationTag) continue;
    const uint32_t value = ReadField(tiff, field);
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return 1;
}

}  // namespace feedline
