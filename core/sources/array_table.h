// A dataset whose sample i is row i of each of some arrays. IDX and .npy are both this.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/sources/array_file.h"
#include "core/sources/dataset.h"

namespace feedline {

// Where one field lies in an array's row, and how it is stored.
struct ArrayColumn {
  // For kString, the row holds UTF-32. For kString and kBytes, zeros pad the value.
  Field field;
  int64_t offset = 0;
  int64_t size = 0;
  // A row of several structures holds the member `repeats` times, `stride` bytes apart.
  int64_t repeats = 1;
  int64_t stride = 0;
  bool big_endian = false;
  // The integer type in the file, for a field that is widened to int64.
  std::optional<DType> widened_from;
  // The field has the dataset's own name, which must stay out of the fingerprint.
  bool named_after_dataset = false;
};

struct TableArray {
  std::shared_ptr<const ArrayFile> file;
  std::vector<ArrayColumn> columns;
};

// Fails if the arrays' lengths differ or are zero, or if two fields have one name.
absl::StatusOr<std::shared_ptr<const Dataset>> MakeArrayTable(std::string format,
                                                              std::vector<TableArray> arrays);

}  // namespace feedline
