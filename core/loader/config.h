// What a DataLoader does, and with what.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "absl/status/status.h"
#include "core/sampling/rng.h"
#include "core/spec/cursor.h"
#include "core/spec/pipeline.h"
#include "core/tensor/batch.h"

namespace feedline {

struct Resources;

struct SampleContext {
  int64_t epoch = 0;
  int64_t position = 0;
  int64_t index = 0;  // In the dataset's own order.
  Rng rng;            // Keyed by the seed, the epoch and the position.
};

// Transforms run on many threads at once, and may add, change and remove fields. A tensor may share
// memory with the dataset: replace it, rather than write to it. Draw only from the generator given,
// and batches stay the same on every run.
using SampleTransform = std::function<absl::Status(Sample&, SampleContext&)>;
using BatchTransform = std::function<absl::Status(Batch&, Rng&)>;

struct DataLoaderConfig {
  Split split;
  Pipeline pipeline;
  SampleTransform sample_transform;  // After the pipeline's ops.
  BatchTransform batch_transform;    // After stacking.

  // Threads for CPU work. Nothing: all that the machine allows. 0: none, and Next does the work.
  std::optional<int> workers;
  // To share threads and the cache with other loaders. Its thread count then holds.
  std::shared_ptr<Resources> resources;

  // Leave 8-bit columns for the receiver to widen; see Column::pending. Not with transforms.
  bool leave_widening = false;
};

}  // namespace feedline
