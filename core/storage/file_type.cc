#include "core/storage/file_type.h"

#include <string_view>

namespace feedline {

FileType SniffFileType(absl::string_view head) {
  using namespace std::string_view_literals;
  const std::string_view bytes(head.data(), head.size());
  const auto at = [&](size_t offset, std::string_view magic) {
    return bytes.size() >= offset && bytes.substr(offset).starts_with(magic);
  };
  if (at(0, "\xff\xd8\xff")) return FileType::kJpeg;
  if (at(0, "\x89PNG\r\n\x1a\n")) return FileType::kPng;
  if (at(0, "RIFF") && at(8, "WEBP")) return FileType::kWebp;
  if (at(0, "GIF87a") || at(0, "GIF89a")) return FileType::kGif;
  // Text can begin with "BM" too; the high bytes of a bitmap header's size are zero.
  if (at(0, "BM") && at(15, "\0\0\0"sv)) return FileType::kBmp;
  if (at(0, "II*\0"sv) || at(0, "MM\0*"sv)) return FileType::kTiff;
  if (at(0, "\x1f\x8b")) return FileType::kGzip;
  if (at(0, "\x93NUMPY")) return FileType::kNpy;
  return FileType::kUnknown;
}

absl::string_view FileTypeName(FileType type) {
  constexpr const char* kNames[] = {"unknown", "JPEG", "PNG",  "WebP", "GIF",
                                    "BMP",     "TIFF", "gzip", "NumPy"};
  return kNames[static_cast<size_t>(type)];
}

}  // namespace feedline
