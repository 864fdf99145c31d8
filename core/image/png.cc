// PNG, through libspng. Every row is inflated whatever the region, so that damage is always seen.
#include <spng.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <new>
#include <optional>

#include "core/image/canvas.h"
#include "core/image/color_mode.h"
#include "core/image/exif.h"
#include "core/image/formats.h"
#include "core/spec/errors.h"

namespace feedline {
namespace {

constexpr size_t kSignatureBytes = 8;
constexpr size_t kChunkOverhead = 12;

uint32_t ReadBigEndian(absl::string_view bytes) {
  uint32_t number = 0;
  for (const char byte : bytes.substr(0, 4)) number = number << 8 | static_cast<uint8_t>(byte);
  return number;
}

struct Chunk {
  absl::string_view bytes;  // Length, type, data and CRC.

  absl::string_view type() const { return bytes.substr(4, 4); }
  absl::string_view data() const { return bytes.substr(8, bytes.size() - kChunkOverhead); }
  bool critical() const { return (type()[0] & 0x20) == 0; }
  bool intact() const {
    return crc32_z(0, reinterpret_cast<const Bytef*>(type().data()), data().size() + 4) ==
           ReadBigEndian(bytes.substr(bytes.size() - 4));
  }
};

// Removes the first chunk of `rest`, if a whole one is there.
std::optional<Chunk> TakeChunk(absl::string_view& rest) {
  const uint64_t size = uint64_t{ReadBigEndian(rest)} + kChunkOverhead;
  if (size > rest.size()) return std::nullopt;
  const Chunk chunk{rest.substr(0, size)};
  rest.remove_prefix(size);
  return chunk;
}

// Reads the chunks up to IEND: EXIF may come after the pixels.
absl::StatusOr<int> FindOrientation(const Buffer& file) {
  int orientation = 1;
  absl::string_view rest = file.text().substr(kSignatureBytes);
  while (const std::optional<Chunk> chunk = TakeChunk(rest)) {
    if (chunk->type() == "IEND") return orientation;
    if (chunk->type() == "eXIf" && chunk->intact()) orientation = ExifOrientation(chunk->data());
  }
  return BadSample("the PNG is truncated: it ends before its IEND chunk");
}

absl::Status ToStatus(int error) {
  if (error == SPNG_OK) return absl::OkStatus();
  if (error == SPNG_EMEM) throw std::bad_alloc();
  return BadSample("the PNG is damaged: ", spng_strerror(error));
}

// A libspng context that is shown only the chunks that pixels depend on. Text and profiles can
// then neither fail a file nor inflate without bound.
class PngReader {
 public:
  explicit PngReader(const Buffer& file)
      : pending_(file.text().substr(0, kSignatureBytes)),
        rest_(file.text().substr(kSignatureBytes)) {
    if (context_ == nullptr) throw std::bad_alloc();
    spng_set_png_stream(context(), Read, this);
  }

  spng_ctx* context() const { return context_.get(); }

  absl::StatusOr<spng_ihdr> ReadHeader() const {
    spng_ihdr header;
    FL_RETURN_IF_ERROR(ToStatus(spng_get_ihdr(context(), &header)));
    FL_RETURN_IF_ERROR(CheckImageSize(header.width, header.height));
    return header;
  }

 private:
  static int Read(spng_ctx*, void* reader, void* to, size_t size) {
    return static_cast<PngReader*>(reader)->CopyTo(static_cast<char*>(to), size) ? 0 : SPNG_IO_EOF;
  }

  bool CopyTo(char* to, size_t size) {
    while (size > 0) {
      if (pending_.empty() && !NextChunk()) return false;
      const size_t copied = pending_.copy(to, size);
      pending_.remove_prefix(copied);
      to += copied;
      size -= copied;
    }
    return true;
  }

  bool NextChunk() {
    while (const std::optional<Chunk> chunk = TakeChunk(rest_)) {
      if (chunk->critical() || (chunk->type() == "tRNS" && chunk->intact())) {
        pending_ = chunk->bytes;
        return true;
      }
    }
    return false;
  }

  std::unique_ptr<spng_ctx, decltype(&spng_ctx_free)> context_{spng_ctx_new(0), spng_ctx_free};
  absl::string_view pending_;
  absl::string_view rest_;
};

Size SizeOf(const spng_ihdr& header) {
  return {static_cast<int>(header.width), static_cast<int>(header.height)};
}

ColorMode NarrowestMode(const spng_ihdr& header, bool has_transparency) {
  const bool color = (header.color_type & 2) != 0;
  const bool alpha = (header.color_type & 4) != 0 || has_transparency;
  return static_cast<ColorMode>((color ? 3 : 1) + (alpha ? 1 : 0));
}

struct RowFormat {
  spng_format format;
  int channels;
};

RowFormat ChooseRowFormat(const spng_ihdr& header, ColorMode mode) {
  if (HasAlpha(mode)) return {SPNG_FMT_RGBA8, 4};
  if (header.color_type == SPNG_COLOR_TYPE_GRAYSCALE && header.bit_depth <= 8) {
    return {SPNG_FMT_G8, 1};
  }
  return {SPNG_FMT_RGB8, 3};
}

// The region's rows go to the first rows of `canvas`, and all others to the row after them.
absl::Status ReadRows(spng_ctx* context, const Rect& region, const Canvas& canvas) {
  int error = SPNG_OK;
  while (error == SPNG_OK) {
    spng_row_info next;
    error = spng_get_row_info(context, &next);
    if (error != SPNG_OK) break;
    const int y = static_cast<int>(next.row_num) - region.y;
    uint8_t* row = canvas.row(y >= 0 && y < region.height ? y : region.height);
    error = spng_decode_row(context, row, canvas.stride());
  }
  // Only reading on checks the CRC of the last IDAT.
  return ToStatus(error == SPNG_EOI ? spng_decode_chunks(context) : error);
}

}  // namespace

absl::StatusOr<ImageHeader> ReadPngHeader(const Buffer& file) {
  FL_ASSIGN_OR_RETURN(const int orientation, FindOrientation(file));
  PngReader reader(file);
  FL_ASSIGN_OR_RETURN(const spng_ihdr header, reader.ReadHeader());
  spng_trns transparency;
  const int error = spng_get_trns(reader.context(), &transparency);
  if (error != SPNG_ECHUNKAVAIL) FL_RETURN_IF_ERROR(ToStatus(error));
  return ImageHeader{FileType::kPng, SizeOf(header), orientation,
                     NarrowestMode(header, error == SPNG_OK)};
}

absl::StatusOr<Image> DecodePng(const StoredRequest& request) {
  PngReader reader(request.file);
  FL_ASSIGN_OR_RETURN(const spng_ihdr header, reader.ReadHeader());
  FL_RETURN_IF_ERROR(CheckHeaderMatches(request, SizeOf(header)));
  const auto [format, channels] = ChooseRowFormat(header, request.mode);
  const int flags = SPNG_DECODE_PROGRESSIVE | (channels == 4 ? SPNG_DECODE_TRNS : 0);
  FL_RETURN_IF_ERROR(ToStatus(spng_decode_image(reader.context(), nullptr, 0, format, flags)));

  const Rect& region = request.region;
  const Canvas canvas({SizeOf(header).width, region.height + 1}, channels, request.buffers);
  FL_RETURN_IF_ERROR(ReadRows(reader.context(), region, canvas));
  return canvas.ToImage({region.x, 0, region.width, region.height});
}

}  // namespace feedline
