// Shuttle beside libtorch's DataShuttle, with two jobs in flight for each worker, as libtorch's
// DataLoader has.
#include <cstdint>
#include <thread>
#include <vector>

#include "benchmarks/mechanisms/torch_data_shuttle.h"
#include "benchmarks/mechanisms/workload.h"
#include "core/runtime/shuttle.h"

namespace feedline {
namespace {

// A job is its cost in microseconds.
class FeedlineShuttle {
 public:
  explicit FeedlineShuttle(size_t capacity) : shuttle_(capacity) {}

  void Push(int64_t job) { shuttle_.TryPushJob(job); }
  int64_t Pop() { return shuttle_.PopResult().value().value(); }
  void Stop(size_t) { shuttle_.Close(); }

  void Work() {
    for (auto claim = shuttle_.PopJob(); claim.ok(); claim = shuttle_.PopJob()) {
      Compute(claim->job);
      shuttle_.PushResult(claim->ticket, claim->job);
    }
  }

 private:
  Shuttle<int64_t, int64_t> shuttle_;
};

struct TorchOrdered : TorchDataShuttle {
  explicit TorchOrdered(size_t capacity) : TorchDataShuttle(capacity, /*ordered=*/true) {}
};

struct TorchUnordered : TorchDataShuttle {
  explicit TorchUnordered(size_t capacity) : TorchDataShuttle(capacity, /*ordered=*/false) {}
};

// An iteration is an epoch, which starts and ends with nothing in flight.
template <class Contender>
void Jobs(benchmark::State& state) {
  constexpr size_t kJobs = 500;
  std::vector<std::jthread> workers(state.range(0));
  const size_t in_flight = 2 * workers.size();
  Contender shuttle(in_flight);
  for (std::jthread& worker : workers) worker = std::jthread([&] { shuttle.Work(); });
  for (auto _ : state) {
    for (size_t i = 0; i < kJobs + in_flight; ++i) {
      if (i >= in_flight) benchmark::DoNotOptimize(shuttle.Pop());
      if (i < kJobs) shuttle.Push(state.range(1));
    }
  }
  state.SetItemsProcessed(state.iterations() * static_cast<int64_t>(kJobs));
  shuttle.Stop(workers.size());
  workers.clear();
}

void Cases(benchmark::internal::Benchmark* b) {
  TimeWholeProcess(b->ArgNames({"workers", "us"})->ArgsProduct({{2, 4, 64}, {0, 50, 500}}));
}

BENCHMARK_TEMPLATE(Jobs, FeedlineShuttle)->Apply(Cases);
BENCHMARK_TEMPLATE(Jobs, TorchOrdered)->Apply(Cases);
BENCHMARK_TEMPLATE(Jobs, TorchUnordered)->Apply(Cases);

}  // namespace
}  // namespace feedline
