#include "benchmarks/mechanisms/workload.h"

#include <algorithm>
#include <functional>
#include <random>

#include "core/runtime/mutex.h"

namespace feedline {
namespace {

[[gnu::noinline]] void RunSteps(int64_t steps) {
  uint64_t state = 1;
  for (int64_t i = 0; i < steps; ++i) state = (state ^ (state >> 29)) * 0x9e3779b97f4a7c15;
  benchmark::DoNotOptimize(state);
}

double MeasureStepsPerMicrosecond() {
  constexpr int64_t kSteps = 500'000;
  Duration best = Duration::max();
  for (int i = 0; i < 50; ++i) {
    const auto start = Clock::now();
    RunSteps(kSteps);
    best = std::min(best, Clock::now() - start);
  }
  return kSteps / (ToSeconds(best) * 1e6);
}

// Measured before main, while no contender has threads.
const double kStepsPerMicrosecond = MeasureStepsPerMicrosecond();

}  // namespace

void Compute(int64_t microseconds) {
  RunSteps(static_cast<int64_t>(static_cast<double>(microseconds) * kStepsPerMicrosecond));
}

std::vector<int64_t> ItemCosts(Costs costs, int items) {
  std::vector<int64_t> result(items, 200);
  if (costs == Costs::kEven) return result;
  std::mt19937 random(1);
  for (int64_t& cost : result) {
    const double u = static_cast<double>(random()) / std::mt19937::max();
    cost = 50 + static_cast<int64_t>(650 * u * u * u);
  }
  if (costs == Costs::kLumped) std::sort(result.begin(), result.end(), std::greater());
  return result;
}

void TimeWholeProcess(benchmark::internal::Benchmark* benchmark) {
  benchmark->UseRealTime()->MeasureProcessCPUTime()->Unit(benchmark::kMicrosecond);
}

}  // namespace feedline
