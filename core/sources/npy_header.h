// Reads the header of a .npy file, of version 1, 2 or 3.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/sources/array_table.h"
#include "core/storage/storage.h"

namespace feedline {

struct NpyHeader {
  ArrayLayout layout;
  // One for each member of a structured array; otherwise one, with no name.
  std::vector<ArrayColumn> columns;
};

// BadSample if the header is damaged, or describes an array that can't be served.
absl::StatusOr<NpyHeader> ReadNpyHeader(const File& file, int64_t file_size);

}  // namespace feedline
