// One array in one file, seen as rows of bytes in C order.
//
// A small file is held in memory, as is one that can't be read by rows (gzip, Fortran order). Any
// other is opened for each call, so no descriptor is kept. Thread-safe. Errors name the file.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "core/runtime/buffer.h"
#include "core/sources/location.h"
#include "core/storage/fingerprint.h"
#include "core/tensor/tensor.h"

namespace feedline {

// What a file's header claims.
struct ArrayLayout {
  int64_t data_offset = 0;  // In a gzip file, after unpacking.
  Shape shape;              // Not empty: rows first.
  int64_t item_bytes = 1;
  bool fortran_order = false;
  bool gzip = false;  // In C order only.
};

class ArrayFile final : private File {
 public:
  // A file that could be read by rows is held in memory while its dataset holds no more than this.
  static constexpr int64_t kSmallBytes = int64_t{256} << 20;

  // Checks the layout against the file. `resident_bytes` counts what its dataset holds in memory.
  static absl::StatusOr<std::shared_ptr<const ArrayFile>> Open(const Location& location,
                                                               const Entry& entry,
                                                               const ArrayLayout& layout,
                                                               int64_t& resident_bytes,
                                                               IndexProgress& progress);

  const std::string& name() const { return name_; }
  int64_t rows() const { return rows_; }
  int64_t row_bytes() const { return row_bytes_; }

  // Copies bytes [offset, offset + size) of each of the rows, which must exist.
  absl::Status Gather(absl::Span<const int64_t> rows, int64_t offset, int64_t size,
                      uint8_t* out) const;

  absl::Status CheckUnchanged() const;
  absl::Status AddTo(Fingerprint& fingerprint) const;

 private:
  ArrayFile(const Location& location, const Entry& entry, int64_t data_offset);

  absl::Status Measure(const ArrayLayout& layout);
  absl::Status Load(const ArrayLayout& layout, int64_t& resident_bytes, IndexProgress& progress);
  absl::Status ReadWholeRows(absl::Span<const int64_t> rows, int64_t offset, int64_t size,
                             uint8_t* out) const;
  absl::Status ReadRows(absl::Span<const int64_t> rows, int64_t offset, int64_t size,
                        uint8_t* out) const;
  // Offsets count from the first row.
  absl::Status Read(absl::Span<const ReadRange> ranges) const override;

  const std::shared_ptr<const Storage> storage_;
  const std::string path_;
  const std::string name_;
  const FileVersion version_;
  const int64_t data_offset_;
  int64_t rows_ = 0;
  int64_t row_bytes_ = 0;
  std::optional<Buffer> resident_;
};

}  // namespace feedline
