// Opens a path as a dataset, in whichever format it has.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/sources/dataset.h"

namespace feedline {

// Shared with another thread while a dataset is being indexed.
struct IndexProgress {
  std::atomic<int64_t> work_done =
      0;  // Files seen and blocks unpacked: it grows while all is well.
  std::atomic<bool> cancelled = false;
};

// Indexes the dataset at `path`, and blocks meanwhile. Messages call it `spec.name`, and name its
// files relative to it, so they show a client nothing of the server's own paths.
absl::StatusOr<std::shared_ptr<const Dataset>> OpenDataset(const std::string& path,
                                                           const DatasetSpec& spec,
                                                           IndexProgress& progress);

// For use in process, where `spec.name` is the path.
absl::StatusOr<std::shared_ptr<const Dataset>> OpenDataset(const DatasetSpec& spec);

}  // namespace feedline
