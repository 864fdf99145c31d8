// LogicalThreadPool beside a new std::thread for each task.
#include <thread>
#include <vector>

#include "benchmarks/mechanisms/workload.h"
#include "core/runtime/logical_thread_pool.h"

namespace feedline {
namespace {

struct FeedlineThreads {
  LogicalThread Start() {
    return pool.StartThread("task", [] {}).value();
  }

  LogicalThreadPool pool;
};

struct StdThreads {
  static std::jthread Start() {
    return std::jthread([] {});
  }
};

// Starts a burst of empty tasks and joins them.
template <class Contender>
void Tasks(benchmark::State& state) {
  Contender contender;
  std::vector<decltype(contender.Start())> threads;
  for (auto _ : state) {
    for (int i = 0; i < state.range(0); ++i) threads.push_back(contender.Start());
    threads.clear();
  }
  state.SetItemsProcessed(state.iterations() * state.range(0));
}

void Bursts(benchmark::internal::Benchmark* b) {
  TimeWholeProcess(b->ArgName("burst")->Arg(1)->Arg(64));
}

BENCHMARK_TEMPLATE(Tasks, FeedlineThreads)->Apply(Bursts);
BENCHMARK_TEMPLATE(Tasks, StdThreads)->Apply(Bursts);

}  // namespace
}  // namespace feedline
