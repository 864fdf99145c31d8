// The pure function at Feedline's centre: from a step to its batch.
//
// Make blocks: it reads on the calling thread, and on more logical threads if storage is slow, and
// decodes and transforms on the work-stealing pool. Many threads may call it at once.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "core/loader/config.h"
#include "core/loader/plan.h"
#include "core/loader/resources.h"
#include "core/sampling/sampler.h"
#include "core/sources/dataset.h"

namespace feedline {

class BatchMaker {
 public:
  // `config.resources` must be set.
  BatchMaker(std::shared_ptr<const Dataset> dataset, std::shared_ptr<const Sampler> sampler,
             DataLoaderConfig config, Plan plan);

  // `step` must lie within the epoch. Of several faults, the earliest sample's is reported.
  // Calls with a lower `order` get the CPU first.
  absl::StatusOr<Batch> Make(const Step& step, int64_t order,
                             const std::atomic<bool>& cancelled) const;

  // Whether a batch takes only bulk copies, with no work for each sample.
  bool only_gathers() const { return !works_by_sample_; }

  const Plan& plan() const { return plan_; }
  const DataLoaderConfig& config() const { return config_; }
  Resources& resources() const { return *config_.resources; }

 private:
  class Job;

  // Whether the column's ops run on all its samples at once.
  bool InBulk(const ColumnPlan& column) const {
    return column.gathered && !column.chain.moves_pixels() && !config_.sample_transform;
  }

  const DataLoaderConfig config_;
  const std::shared_ptr<const Dataset> dataset_;
  const std::shared_ptr<const Sampler> sampler_;
  const Plan plan_;
  const Rng draws_;
  std::vector<std::shared_ptr<ImageShelf>> shelves_;  // By column; null if it isn't decoded.
  bool works_by_sample_ = false;
};

}  // namespace feedline
