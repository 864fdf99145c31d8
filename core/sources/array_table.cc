#include "core/sources/array_table.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <utility>

#include "core/sources/format.h"
#include "core/sources/utf8.h"

namespace feedline {
namespace {

static_assert(std::endian::native == std::endian::little);

template <typename T>
T LoadAt(const uint8_t* bytes, size_t position) {
  T value;
  std::memcpy(&value, bytes + position * sizeof value, sizeof value);
  return value;
}

template <typename T, typename Out, typename Function>
void Map(absl::Span<const uint8_t> in, uint8_t* out, Function function) {
  for (size_t i = 0; i < in.size() / sizeof(T); ++i) {
    const Out value = function(LoadAt<T>(in.data(), i));
    std::memcpy(out + i * sizeof value, &value, sizeof value);
  }
}

// The bytes that byte order reverses as one.
size_t WordSize(DType dtype) {
  if (dtype == DType::kString) return sizeof(char32_t);
  const bool complex = dtype == DType::kComplex64 || dtype == DType::kComplex128;
  return ElementSize(dtype) / (complex ? 2 : 1);
}

void SwapBytes(size_t word_size, absl::Span<uint8_t> bytes) {
  uint8_t* const out = bytes.data();
  if (word_size == 2)
    Map<uint16_t, uint16_t>(bytes, out, [](auto x) { return __builtin_bswap16(x); });
  if (word_size == 4)
    Map<uint32_t, uint32_t>(bytes, out, [](auto x) { return __builtin_bswap32(x); });
  if (word_size == 8)
    Map<uint64_t, uint64_t>(bytes, out, [](auto x) { return __builtin_bswap64(x); });
}

void WidenToInt64(DType stored, absl::Span<const uint8_t> in, uint8_t* out) {
  const auto widen = [](auto x) { return int64_t{x}; };
  if (stored == DType::kUint8) Map<uint8_t, int64_t>(in, out, widen);
  if (stored == DType::kInt8) Map<int8_t, int64_t>(in, out, widen);
  if (stored == DType::kInt16) Map<int16_t, int64_t>(in, out, widen);
  if (stored == DType::kInt32) Map<int32_t, int64_t>(in, out, widen);
}

absl::StatusOr<Tensor> TextOf(const Buffer& padded) {
  std::string text;
  for (size_t i = 0; i < padded.size() / sizeof(char32_t); ++i) {
    const auto code = LoadAt<char32_t>(padded.data(), i);
    if (!AppendUtf8(code, text)) {
      return BadSample("the string holds U+", absl::Hex(uint32_t{code}),
                       ", which is no character; save it as bytes instead");
    }
  }
  text.erase(text.find_last_not_of('\0') + 1);
  return Tensor::Text(text);
}

// A column with its array.
struct Source {
  const ArrayFile* file;
  const ArrayColumn* column;

  absl::Status Copy(absl::Span<const int64_t> rows, uint8_t* out) const {
    if (column->repeats == 1 || column->size * column->repeats == 0) {
      return file->Gather(rows, column->offset, column->size * column->repeats, out);
    }
    const Buffer whole = Buffer::Allocate(file->row_bytes());
    for (const int64_t row : rows) {
      FL_RETURN_IF_ERROR(file->Gather({row}, 0, whole.size(), whole.data()));
      for (int64_t i = 0; i < column->repeats; ++i, out += column->size) {
        std::memcpy(out, whole.data() + column->offset + i * column->stride, column->size);
      }
    }
    return absl::OkStatus();
  }

  // As stored, but in the machine's byte order.
  absl::Status Fetch(absl::Span<const int64_t> rows, uint8_t* out) const {
    FL_RETURN_IF_ERROR(Copy(rows, out));
    const absl::Span<uint8_t> bytes(out, rows.size() * column->size * column->repeats);
    const DType stored = column->widened_from.value_or(column->field.dtype);
    if (column->big_endian) SwapBytes(WordSize(stored), bytes);
    if (stored == DType::kBool) Map<uint8_t, bool>(bytes, out, [](uint8_t x) { return x != 0; });
    return absl::OkStatus();
  }

  absl::Status Gather(absl::Span<const int64_t> rows, uint8_t* out) const {
    if (!column->widened_from) return Fetch(rows, out);
    std::vector<uint8_t> narrow(rows.size() * column->size);
    FL_RETURN_IF_ERROR(Fetch(rows, narrow.data()));
    WidenToInt64(*column->widened_from, narrow, out);
    return absl::OkStatus();
  }

  absl::StatusOr<Tensor> Read(int64_t row, BufferPool& buffers) const {
    constexpr int64_t kWorthPooling = 4096;
    const Field& field = column->field;
    const int64_t size = field.fixed_bytes().value_or(column->size);
    Buffer buffer = size < kWorthPooling ? Buffer::Allocate(size) : buffers.Acquire(size);
    FL_RETURN_IF_ERROR(Gather({row}, buffer.data()));
    if (field.dtype == DType::kString) return TextOf(buffer);
    if (field.dtype == DType::kBytes) {
      buffer = buffer.Slice(0, buffer.text().find_last_not_of('\0') + 1);
    }
    return Tensor{field.dtype, field.shape, std::move(buffer)};
  }
};

void AddColumn(const ArrayColumn& column, Fingerprint& fingerprint) {
  fingerprint.AddText(column.named_after_dataset ? "" : column.field.name);
  fingerprint.AddText(DTypeName(column.widened_from.value_or(column.field.dtype)));
  fingerprint.AddNumber(column.field.shape.size());
  for (const int64_t length : column.field.shape) fingerprint.AddNumber(length);
  fingerprint.AddNumber(column.offset);
  fingerprint.AddNumber(column.big_endian);
}

class ArrayTable final : public Dataset {
 public:
  ArrayTable(std::string format, std::vector<TableArray> arrays)
      : arrays_(std::move(arrays)),
        info_{.format = std::move(format), .num_samples = arrays_[0].file->rows()} {}

  absl::Status Index() {
    Fingerprint fingerprint;
    fingerprint.AddText(info_.format);
    fingerprint.AddNumber(info_.num_samples);
    for (const auto& [file, columns] : arrays_) {
      FL_RETURN_IF_ERROR(CheckLength(*file));
      FL_RETURN_IF_ERROR(file->AddTo(fingerprint));
      for (const ArrayColumn& column : columns) {
        FL_RETURN_IF_ERROR(AddField({file.get(), &column}));
        AddColumn(column, fingerprint);
      }
    }
    info_.fingerprint = fingerprint.Text();
    return absl::OkStatus();
  }

  const DatasetInfo& info() const override { return info_; }

  absl::StatusOr<Sample> Read(int64_t index, absl::Span<const std::string> fields,
                              BufferPool& buffers) const override {
    FL_RETURN_IF_ERROR(CheckIndex(index, info_.num_samples));
    Sample sample;
    for (const std::string& name : fields) {
      const auto found = sources_.find(name);
      if (found == sources_.end()) continue;
      FL_ASSIGN_OR_RETURN(sample[name], found->second.Read(index, buffers));
    }
    return sample;
  }

  bool CanGather(const Field& field) const override {
    const auto found = sources_.find(field.name);
    return found != sources_.end() && !IsVariableLength(found->second.column->field.dtype);
  }

  absl::Status Gather(const Field& field, absl::Span<const int64_t> indices,
                      uint8_t* out) const override {
    if (!CanGather(field)) return Dataset::Gather(field, indices, out);
    if (indices.empty()) return absl::OkStatus();
    const auto [least, greatest] = std::ranges::minmax(indices);
    FL_RETURN_IF_ERROR(CheckIndex(least < 0 ? least : greatest, info_.num_samples));
    return sources_.at(field.name).Gather(indices, out);
  }

  absl::Status CheckUnchanged(int64_t /*index*/) const override {
    for (const TableArray& array : arrays_) FL_RETURN_IF_ERROR(array.file->CheckUnchanged());
    return absl::OkStatus();
  }

 private:
  absl::Status CheckLength(const ArrayFile& file) const {
    if (file.rows() != info_.num_samples) {
      return InvalidPipeline(Quoted(arrays_[0].file->name()), " has ", info_.num_samples,
                             " rows and ", Quoted(file.name()), " has ", file.rows(),
                             ", but every file needs one row for each sample; keep each split's "
                             "files in a folder of their own, or name one file");
    }
    if (file.rows() > 0) return absl::OkStatus();
    return NotFound(Quoted(file.name()),
                    " holds no samples: its first axis has length 0; save "
                    "one row for each sample");
  }

  absl::Status AddField(const Source& source) {
    const Field& field = source.column->field;
    const auto [earlier, added] = sources_.emplace(field.name, source);
    if (!added) {
      return InvalidPipeline("the field ", Quoted(field.name), " is in both ",
                             Quoted(earlier->second.file->name()), " and ",
                             Quoted(source.file->name()), "; rename one, or name one file");
    }
    info_.schema.push_back(field);
    return absl::OkStatus();
  }

  const std::vector<TableArray> arrays_;
  DatasetInfo info_;
  std::map<std::string, Source> sources_;  // Points into arrays_.
};

}  // namespace

absl::StatusOr<std::shared_ptr<const Dataset>> MakeArrayTable(std::string format,
                                                              std::vector<TableArray> arrays) {
  auto table = std::make_shared<ArrayTable>(std::move(format), std::move(arrays));
  FL_RETURN_IF_ERROR(table->Index());
  return table;
}

}  // namespace feedline
