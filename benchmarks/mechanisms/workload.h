// Synthetic work that is the same for every contender.
#pragma once

#include <cstdint>
#include <vector>

#include "benchmark/benchmark.h"

namespace feedline {

// Arithmetic that takes this long on an idle core. It counts steps and reads no clock, so a thread
// that is descheduled gains nothing.
void Compute(int64_t microseconds);

enum class Costs {
  kEven,    // 200 microseconds each.
  kSkewed,  // From 50 to 700, mostly cheap, in random order: photos of mixed sizes.
  kLumped,  // The same, dearest first: a batch that is partly cached.
};

// In microseconds.
std::vector<int64_t> ItemCosts(Costs costs, int items);

// Reports wall time, and as CPU time that of all threads, which shows what spinning costs.
void TimeWholeProcess(benchmark::internal::Benchmark* benchmark);

}  // namespace feedline
