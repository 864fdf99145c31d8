#include "benchmarks/mechanisms/torch_data_shuttle.h"

#include <torch/data/detail/data_shuttle.h>
#include <torch/data/detail/sequencers.h>

#include "benchmarks/mechanisms/workload.h"

namespace feedline {
namespace {

constexpr int64_t kQuit = -1;

struct Job {
  size_t sequence_number;
  int64_t cost;
};

}  // namespace

struct TorchDataShuttle::Impl {
  Impl(size_t capacity, bool ordered) : sequencer(capacity), ordered(ordered) {}

  torch::data::detail::DataShuttle<Job, Job> shuttle;
  torch::data::detail::sequencers::OrderedSequencer<Job> sequencer;
  const bool ordered;
  size_t pushed = 0;
};

TorchDataShuttle::TorchDataShuttle(size_t capacity, bool ordered)
    : impl_(std::make_unique<Impl>(capacity, ordered)) {}

TorchDataShuttle::~TorchDataShuttle() = default;

void TorchDataShuttle::Push(int64_t job) { impl_->shuttle.push_job({impl_->pushed++, job}); }

int64_t TorchDataShuttle::Pop() {
  const auto pop = [this] { return impl_->shuttle.pop_result(); };
  return (impl_->ordered ? impl_->sequencer.next(pop) : pop()).value().cost;
}

void TorchDataShuttle::Stop(size_t workers) {
  for (size_t i = 0; i < workers; ++i) Push(kQuit);
}

void TorchDataShuttle::Work() {
  for (Job job = impl_->shuttle.pop_job(); job.cost != kQuit; job = impl_->shuttle.pop_job()) {
    Compute(job.cost);
    impl_->shuttle.push_result(job);
  }
}

}  // namespace feedline
