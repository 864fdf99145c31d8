// Unpacks a gzip file into memory.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/runtime/buffer.h"
#include "core/storage/storage.h"

namespace feedline {

// The contents of all the members of a file of `size` bytes, or their first `max_bytes`, which may
// be no more than kMaxResidentBytes. Memory grows with what comes out, not with `max_bytes`.
// BadSample if the data is damaged or cut short. An error from `on_block` ends the work.
absl::StatusOr<Buffer> Gunzip(const File& file, int64_t size, int64_t max_bytes,
                              absl::FunctionRef<absl::Status()> on_block);

}  // namespace feedline
