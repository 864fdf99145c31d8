// Gets the batches of an epoch plan from a server, asking ahead for the ones that will come next.
//
// It asks for enough to keep the server's threads busy and the link full, and starts over whenever
// the step wanted is not the one it expected. Not thread-safe.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>

#include "client/replica_stream.h"
#include "core/sampling/epoch_plan.h"

namespace feedline {

class StepFetcher {
 public:
  // What is likely to be wanted after a step.
  enum class Ahead : uint8_t { kNothing, kRestOfEpoch, kLaterEpochs };

  // Opens no stream until it is used.
  StepFetcher(std::shared_ptr<const Client> client, v1::Open open);

  // Waits up to kInterruptPeriod, and gives nothing if the caller should ask again. `since` is when
  // the caller began to wait for this step.
  std::optional<absl::StatusOr<Batch>> Poll(const EpochPlan& plan, int64_t step, Ahead ahead,
                                            Deadline since);

  // Closes the stream, and drops what was fetched ahead.
  void Disconnect();

  int64_t depth() const { return depth_; }
  int64_t reconnects() const { return reconnects_; }

 private:
  void StartOver();
  void AskAhead();
  void Adapt(int64_t batch_bytes);
  std::optional<absl::Status> Trouble(Deadline since);

  const std::shared_ptr<const Client> client_;
  const v1::Open open_;
  LogicalThreadPool threads_;
  BufferPool buffers_;
  StepShuttle shuttle_;
  std::unique_ptr<ReplicaStream> stream_;

  int64_t generation_ = 0;
  std::deque<Step> asked_;         // In the shuttle.
  std::optional<EpochPlan> plan_;  // Where asking goes on.
  int64_t next_step_ = 0;
  Ahead ahead_ = Ahead::kNothing;

  int64_t depth_ = 4;  // Steps to have in the shuttle.
  int64_t run_ = 1;    // Steps to ask for at a time.
  double steps_per_second_ = 0;
  Deadline counted_since_;
  int64_t counted_ = 0;
  int64_t reconnects_ = 0;
  int64_t earlier_reconnects_ = 0;
};

}  // namespace feedline
