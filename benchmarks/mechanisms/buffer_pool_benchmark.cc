// BufferPool beside the system's allocator.
#include <cstddef>

#include "benchmarks/mechanisms/workload.h"
#include "core/runtime/buffer_pool.h"

namespace feedline {
namespace {

Buffer Pooled(size_t size) {
  static BufferPool pool;
  return pool.Acquire(size);
}

Buffer Allocated(size_t size) { return Buffer::Allocate(size); }

// Gets a buffer, touches each page and drops it.
template <Buffer (*kAcquire)(size_t)>
void Buffers(benchmark::State& state) {
  for (auto _ : state) {
    const Buffer buffer = kAcquire(state.range(0));
    for (size_t i = 0; i < buffer.size(); i += 4096) buffer.data()[i] = 1;
    benchmark::DoNotOptimize(buffer.data());
  }
}

// A JPEG file, on one thread and on many.
void Files(benchmark::internal::Benchmark* b) {
  TimeWholeProcess(b->ArgName("bytes")->Arg(110'000)->Threads(1)->Threads(64));
}

// 64 float images of 3 x 224 x 224.
void Batches(benchmark::internal::Benchmark* b) {
  TimeWholeProcess(b->ArgName("bytes")->Arg(64 * 3 * 224 * 224 * 4));
}

BENCHMARK_TEMPLATE(Buffers, Pooled)->Apply(Files);
BENCHMARK_TEMPLATE(Buffers, Allocated)->Apply(Files);
BENCHMARK_TEMPLATE(Buffers, Pooled)->Apply(Batches);
BENCHMARK_TEMPLATE(Buffers, Allocated)->Apply(Batches);

}  // namespace
}  // namespace feedline
