// WorkStealingPool beside pthreadpool and oneTBB. "threads:0" means one for each available CPU.
#include <atomic>
#include <chrono>
#include <random>
#include <thread>
#include <vector>

#include "benchmarks/mechanisms/cpu_pools.h"
#include "benchmarks/mechanisms/workload.h"
#include "core/runtime/mutex.h"
#include "core/runtime/system_limits.h"

namespace feedline {
namespace {

using benchmark::internal::Benchmark;

constexpr int kBatch = 64;
constexpr int kBatches = 48;

int Threads(const benchmark::State& state) {
  return state.range(0) > 0 ? static_cast<int>(state.range(0)) : AvailableCpus();
}

// The callers of one stream make `calls` calls between them.
template <class Pool>
void Calls(benchmark::State& state, int calls, const std::vector<int64_t>& costs) {
  Pool pool(Threads(state));
  for (auto _ : state) {
    std::atomic<int> left = calls;
    const auto call = [&] {
      while (left-- > 0)
        pool.For(nullptr, std::ssize(costs), [&](int64_t i) { Compute(costs[i]); });
    };
    std::vector<std::jthread> others(state.range(1) - 1);
    for (std::jthread& other : others) other = std::jthread(call);
    call();
  }
  state.SetItemsProcessed(state.iterations() * calls * std::ssize(costs));
}

template <class Pool>
void Even(benchmark::State& state) {
  Calls<Pool>(state, kBatches, ItemCosts(Costs::kEven, kBatch));
}

template <class Pool>
void Skewed(benchmark::State& state) {
  Calls<Pool>(state, kBatches, ItemCosts(Costs::kSkewed, kBatch));
}

template <class Pool>
void Lumped(benchmark::State& state) {
  Calls<Pool>(state, kBatches, ItemCosts(Costs::kLumped, kBatch));
}

// Batches of small rows, each gathered as one item. pthreadpool runs these on the caller at once,
// beyond its number of threads.
template <class Pool>
void SingleItems(benchmark::State& state) {
  Calls<Pool>(state, 4000, {50});
}

// The trainer is the slower side, so the pool rests between batches. CPU time is what matters.
template <class Pool>
void Paced(benchmark::State& state) {
  Pool pool(Threads(state));
  for (auto _ : state) {
    pool.For(nullptr, kBatch, [](int64_t) { Compute(50); });
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

// The latency of a stream's small batch while another stream keeps the pool full.
template <class Pool>
void SecondStream(benchmark::State& state) {
  Pool pool(Threads(state));
  const auto hog = [&](const std::stop_token& stop) {
    while (!stop.stop_requested()) pool.For(&pool, 256, [](int64_t) { Compute(200); });
  };
  const std::jthread first(hog);
  const std::jthread second(hog);
  std::mt19937 random(1);
  for (auto _ : state) {
    std::this_thread::sleep_for(std::chrono::microseconds(2000 + random() % 10'000));
    const auto start = Clock::now();
    pool.For(&state, 8, [](int64_t) { Compute(200); });
    state.SetIterationTime(ToSeconds(Clock::now() - start));
  }
}

// The cost of a call and its items, with no work in them.
template <class Pool>
void Overhead(benchmark::State& state) {
  Pool pool(Threads(state));
  for (auto _ : state) {
    pool.For(nullptr, state.range(1), [](int64_t i) { benchmark::DoNotOptimize(i); });
  }
}

void ByCallers(Benchmark* b) {
  TimeWholeProcess(b->ArgNames({"threads", "callers"})->ArgsProduct({{0}, {1, 4}}));
}

void AlsoWith64Threads(Benchmark* b) { b->Apply(ByCallers)->Args({64, 4}); }

void ByItems(Benchmark* b) {
  TimeWholeProcess(
      b->ArgNames({"threads", "items"})->Args({0, 1})->Args({0, 256})->Args({64, 256}));
}

void OneCase(Benchmark* b) { TimeWholeProcess(b->ArgName("threads")->Arg(0)); }

void Latency(Benchmark* b) {
  b->ArgName("threads")->Arg(0)->UseManualTime()->Iterations(20)->Unit(benchmark::kMicrosecond);
}

#define FL_BENCHMARK_POOLS(name, configure)                     \
  BENCHMARK_TEMPLATE(name, Feedline)->Apply(configure);         \
  BENCHMARK_TEMPLATE(name, PthreadpoolSpin)->Apply(configure);  \
  BENCHMARK_TEMPLATE(name, PthreadpoolYield)->Apply(configure); \
  BENCHMARK_TEMPLATE(name, TbbAuto)->Apply(configure);          \
  BENCHMARK_TEMPLATE(name, TbbSimple)->Apply(configure)

FL_BENCHMARK_POOLS(Even, ByCallers);
FL_BENCHMARK_POOLS(Skewed, AlsoWith64Threads);
FL_BENCHMARK_POOLS(Lumped, ByCallers);
FL_BENCHMARK_POOLS(SingleItems, ByCallers);
FL_BENCHMARK_POOLS(Paced, OneCase);
FL_BENCHMARK_POOLS(SecondStream, Latency);
FL_BENCHMARK_POOLS(Overhead, ByItems);

}  // namespace
}  // namespace feedline
