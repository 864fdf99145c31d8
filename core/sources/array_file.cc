#include "core/sources/array_file.h"

#include <algorithm>
#include <cstring>
#include <type_traits>
#include <vector>

#include "core/sources/file_names.h"
#include "core/spec/errors.h"
#include "core/spec/limits.h"
#include "core/storage/gzip.h"

namespace feedline {
namespace {

constexpr int64_t kLoadBlockBytes = 16 << 20;
constexpr int kProbes = 64;

// `Size` is int64_t, or a constant that lets the compiler turn the copy into one move.
template <typename Size>
void CopyRowsOf(const uint8_t* first, int64_t stride, absl::Span<const int64_t> rows, Size size,
                uint8_t* out) {
  // A random row is a miss in every cache. Past its first lines the CPU's own prefetcher keeps up.
  constexpr size_t kRowsAhead = 6;
  constexpr int64_t kLine = 64;
  const int64_t prefetched = std::min<int64_t>(size, 16 * kLine);
  for (size_t i = 0; i < rows.size(); ++i, out += size) {
    if (i + kRowsAhead < rows.size()) {
      const uint8_t* ahead = first + rows[i + kRowsAhead] * stride;
      for (int64_t at = 0; at < prefetched; at += kLine) __builtin_prefetch(ahead + at);
      __builtin_prefetch(ahead + prefetched - 1);
    }
    std::memcpy(out, first + rows[i] * stride, size);
  }
}

void CopyRows(const uint8_t* first, int64_t stride, absl::Span<const int64_t> rows, int64_t size,
              uint8_t* out) {
  if (size == 1) return CopyRowsOf(first, stride, rows, std::integral_constant<int, 1>(), out);
  if (size == 4) return CopyRowsOf(first, stride, rows, std::integral_constant<int, 4>(), out);
  if (size == 8) return CopyRowsOf(first, stride, rows, std::integral_constant<int, 8>(), out);
  CopyRowsOf(first, stride, rows, size, out);
}

// Extends the last range where it can. `out` must follow that range's memory.
void AppendRange(int64_t offset, absl::Span<uint8_t> out, std::vector<ReadRange>& ranges) {
  if (!ranges.empty() && ranges.back().offset + std::ssize(ranges.back().out) == offset) {
    ranges.back().out = {ranges.back().out.data(), ranges.back().out.size() + out.size()};
  } else {
    ranges.push_back({offset, out});
  }
}

absl::Status Truncated(int64_t expected, int64_t found) {
  return BadSample("the file is truncated: its header promises ", expected,
                   " bytes of data, and it holds ", std::max<int64_t>(found, 0),
                   "; save or copy it again");
}

absl::StatusOr<Buffer> LoadGzip(const File& file, int64_t file_size, int64_t offset, int64_t bytes,
                                IndexProgress& progress) {
  // Asking for one byte more makes zlib reach the checksum.
  FL_ASSIGN_OR_RETURN(const Buffer all, Gunzip(file, file_size, offset + bytes + 1,
                                               [&] { return progress.Advance(); }));
  const int64_t found = static_cast<int64_t>(all.size()) - offset;
  if (found < bytes) return Truncated(bytes, found);
  if (found > bytes) {
    return BadSample("the file holds more than the ", bytes,
                     " bytes of data that its header promises; save or copy it again");
  }
  return all.Slice(offset, bytes);
}

absl::StatusOr<Buffer> LoadPlain(const File& file, int64_t offset, int64_t bytes,
                                 IndexProgress& progress) {
  Buffer data = Buffer::Allocate(bytes);
  for (int64_t at = 0; at < bytes; at += kLoadBlockBytes) {
    FL_RETURN_IF_ERROR(progress.Advance());
    FL_RETURN_IF_ERROR(file.ReadAt(offset + at, data.span().subspan(at, kLoadBlockBytes)));
  }
  return data;
}

// Where the item that is `position`-th of its row in Fortran order comes in C order.
int64_t PositionInC(int64_t position, const Shape& shape) {
  int64_t result = 0;
  for (size_t axis = 1; axis < shape.size(); ++axis) {
    result = result * shape[axis] + position % shape[axis];
    position /= shape[axis];
  }
  return result;
}

// The file holds one column after another. Transposing tile by tile needs no second whole copy.
absl::StatusOr<Buffer> LoadFortran(const File& file, const ArrayLayout& layout, int64_t bytes,
                                   IndexProgress& progress) {
  const int64_t item = layout.item_bytes, rows = layout.shape[0], columns = bytes / rows / item;
  const int64_t tile_items = std::max<int64_t>(1, (1 << 20) / item);
  const int64_t height = std::min(rows, std::max<int64_t>(1, tile_items / 64));
  const int64_t width = std::min(columns, tile_items / height);
  Buffer data = Buffer::Allocate(bytes);
  const Buffer tile = Buffer::Allocate(width * height * item);
  for (int64_t left = 0; left < columns; left += width) {
    std::vector<int64_t> targets(std::min(width, columns - left));
    for (size_t i = 0; i < targets.size(); ++i) targets[i] = PositionInC(left + i, layout.shape);
    for (int64_t top = 0; top < rows; top += height) {
      FL_RETURN_IF_ERROR(progress.Advance());
      const int64_t count = std::min(height, rows - top);
      std::vector<ReadRange> ranges;
      for (int64_t i = 0; i < std::ssize(targets); ++i) {
        AppendRange(layout.data_offset + ((left + i) * rows + top) * item,
                    tile.span().subspan(i * count * item, count * item), ranges);
      }
      FL_RETURN_IF_ERROR(file.Read(ranges));
      for (int64_t row = 0; row < count; ++row) {
        uint8_t* const out = data.data() + (top + row) * columns * item;
        for (size_t i = 0; i < targets.size(); ++i) {
          std::memcpy(out + targets[i] * item, tile.data() + (i * count + row) * item, item);
        }
      }
    }
  }
  return data;
}

// With at most one axis longer than 1, both orders are the same.
bool NeedsTransposing(const ArrayLayout& layout) {
  return layout.fortran_order &&
         std::ranges::count_if(layout.shape, [](int64_t length) { return length > 1; }) > 1;
}

}  // namespace

ArrayFile::ArrayFile(const Location& location, const Entry& entry, int64_t data_offset)
    : storage_(location.storage),
      path_(JoinPath(location.folder, entry.name)),
      name_(entry.name),
      version_(entry.info.version),
      data_offset_(data_offset) {}

absl::StatusOr<std::shared_ptr<const ArrayFile>> ArrayFile::Open(const Location& location,
                                                                 const Entry& entry,
                                                                 const ArrayLayout& layout,
                                                                 int64_t& resident_bytes,
                                                                 IndexProgress& progress) {
  std::shared_ptr<ArrayFile> array(new ArrayFile(location, entry, layout.data_offset));
  absl::Status status = array->Measure(layout);
  if (status.ok()) status = array->Load(layout, resident_bytes, progress);
  FL_RETURN_IF_ERROR(WithContext(status, Quoted(entry.name)));
  return array;
}

absl::Status ArrayFile::Measure(const ArrayLayout& layout) {
  Shape factors = layout.shape;
  factors[0] = layout.item_bytes;
  const std::optional<int64_t> row_bytes = ByteSize(DType::kUint8, factors);
  const std::optional<int64_t> bytes =
      ByteSize(DType::kUint8, {row_bytes.value_or(-1), layout.shape[0]});
  if (!bytes) {
    return BadSample("the header is damaged: no file can hold the shape ", ShapeText(layout.shape),
                     "; save or copy it again");
  }
  const int64_t found = version_.size - data_offset_;
  if (!layout.gzip && *bytes > found) return Truncated(*bytes, found);
  if (*row_bytes > kMaxSampleBytes) {
    return LimitExceeded("a row has ", *row_bytes, " bytes, and a sample may have ",
                         kMaxSampleBytes, "; the first axis must count the samples");
  }
  rows_ = layout.shape[0];
  row_bytes_ = *row_bytes;
  return absl::OkStatus();
}

absl::Status ArrayFile::Load(const ArrayLayout& layout, int64_t& resident_bytes,
                             IndexProgress& progress) {
  const int64_t bytes = rows_ * row_bytes_;
  const bool transpose = bytes > 0 && NeedsTransposing(layout);
  if (!layout.gzip && !transpose && bytes > kSmallBytes - resident_bytes) return absl::OkStatus();
  if (bytes > kMaxResidentBytes - resident_bytes) {
    return LimitExceeded(
        "a file in ", layout.gzip ? "gzip" : "Fortran order", " is held in memory, and its ", bytes,
        " bytes take the dataset past ", kMaxResidentBytes, "; ",
        layout.gzip ? "unpack it with gunzip" : "save np.ascontiguousarray(array)");
  }
  resident_bytes += bytes;
  FL_ASSIGN_OR_RETURN(const std::unique_ptr<File> file, storage_->Open(path_, version_));
  FL_ASSIGN_OR_RETURN(resident_, layout.gzip
                                     ? LoadGzip(*file, version_.size, data_offset_, bytes, progress)
                                 : transpose ? LoadFortran(*file, layout, bytes, progress)
                                             : LoadPlain(*file, data_offset_, bytes, progress));
  return absl::OkStatus();
}

absl::Status ArrayFile::Gather(absl::Span<const int64_t> rows, int64_t offset, int64_t size,
                               uint8_t* out) const {
  if (size == 0) return CheckUnchanged();
  if (resident_) {
    CopyRows(resident_->data() + offset, row_bytes_, rows, size, out);
    return CheckUnchanged();
  }
  constexpr int64_t kShortRow = 4096;
  const bool part_of_short_row = size < row_bytes_ && row_bytes_ <= kShortRow;
  const absl::Status status = part_of_short_row ? ReadWholeRows(rows, offset, size, out)
                                                : ReadRows(rows, offset, size, out);
  return status.ok() ? status : WithContext(status, Quoted(name_));
}

// Reading the unwanted bytes too lets adjacent rows share a read.
absl::Status ArrayFile::ReadWholeRows(absl::Span<const int64_t> rows, int64_t offset, int64_t size,
                                      uint8_t* out) const {
  constexpr size_t kRowsAtOnce = 256;
  const Buffer whole = Buffer::Allocate(std::min(rows.size(), kRowsAtOnce) * row_bytes_);
  for (size_t at = 0; at < rows.size(); at += kRowsAtOnce) {
    const absl::Span<const int64_t> some = rows.subspan(at, kRowsAtOnce);
    FL_RETURN_IF_ERROR(ReadRows(some, 0, row_bytes_, whole.data()));
    for (size_t i = 0; i < some.size(); ++i, out += size) {
      std::memcpy(out, whole.data() + i * row_bytes_ + offset, size);
    }
  }
  return absl::OkStatus();
}

absl::Status ArrayFile::ReadRows(absl::Span<const int64_t> rows, int64_t offset, int64_t size,
                                 uint8_t* out) const {
  std::vector<ReadRange> ranges;
  for (const int64_t row : rows) {
    AppendRange(row * row_bytes_ + offset, absl::MakeSpan(out, size), ranges);
    out += size;
  }
  return Read(ranges);
}

absl::Status ArrayFile::Read(absl::Span<const ReadRange> ranges) const {
  if (resident_) {
    for (const auto& [offset, out] : ranges) {
      std::copy_n(resident_->data() + offset, out.size(), out.data());
    }
    return absl::OkStatus();
  }
  std::vector<ReadRange> in_file(ranges.begin(), ranges.end());
  for (ReadRange& range : in_file) range.offset += data_offset_;
  FL_ASSIGN_OR_RETURN(const std::unique_ptr<File> file, storage_->Open(path_, version_));
  return file->Read(in_file);
}

absl::Status ArrayFile::CheckUnchanged() const {
  const absl::Status status = storage_->CheckUnchanged(path_, version_);
  return status.ok() ? status : WithContext(status, Quoted(name_));
}

absl::Status ArrayFile::AddTo(Fingerprint& fingerprint) const {
  fingerprint.AddNumber(row_bytes_);
  return WithContext(fingerprint.AddProbes(*this, rows_ * row_bytes_, kProbes), Quoted(name_));
}

}  // namespace feedline
