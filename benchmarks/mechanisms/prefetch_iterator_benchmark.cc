// PrefetchIterator beside dmlc's ThreadedIter, both with room for eight cells.
#include <dmlc/threadediter.h>

#include <cstdint>
#include <memory>

#include "benchmarks/mechanisms/workload.h"
#include "core/runtime/prefetch_iterator.h"

namespace feedline {
namespace {

constexpr size_t kCells = 8;

class FeedlinePrefetch {
 public:
  FeedlinePrefetch(LogicalThreadPool& pool, int64_t microseconds) {
    const auto produce = [microseconds](int64_t& cell) {
      Compute(cell = microseconds);
      return true;
    };
    iterator_ = Iterator::Start(pool, {.produce = produce}, {.cells = kCells}).value();
  }

  int64_t Next() { return iterator_->Advance().value() ? iterator_->Value() : -1; }

 private:
  using Iterator = PrefetchIterator<int64_t>;
  std::unique_ptr<Iterator> iterator_;
};

class DmlcThreadedIter {
 public:
  DmlcThreadedIter(LogicalThreadPool&, int64_t microseconds) : iterator_(kCells) {
    iterator_.Init([microseconds](int64_t** cell) {
      if (!*cell) *cell = new int64_t;
      Compute(** cell = microseconds);
      return true;
    });
  }

  int64_t Next() { return iterator_.Next() ? iterator_.Value() : -1; }

 private:
  dmlc::ThreadedIter<int64_t> iterator_;
};

// Every benchmark thread reads a stream of its own.
template <class Contender>
void Cells(benchmark::State& state) {
  LogicalThreadPool pool;
  Contender iterator(pool, state.range(0));
  for (auto _ : state) {
    benchmark::DoNotOptimize(iterator.Next());
    Compute(state.range(1));
  }
}

// Opens a stream, reads one cell and closes it.
template <class Contender>
void ShortStream(benchmark::State& state) {
  LogicalThreadPool pool;
  for (auto _ : state) benchmark::DoNotOptimize(Contender(pool, 0).Next());
}

void OneStream(benchmark::internal::Benchmark* b) {
  TimeWholeProcess(b->ArgNames({"produce_us", "consume_us"}));
  b->Args({0, 0})->Args({50, 50})->Args({50, 10})->Args({10, 50})->Args({1000, 1000});
}

void ManyStreams(benchmark::internal::Benchmark* b) {
  TimeWholeProcess(b->ArgNames({"produce_us", "consume_us"})->Args({50, 50})->Threads(32));
}

BENCHMARK_TEMPLATE(Cells, FeedlinePrefetch)->Apply(OneStream);
BENCHMARK_TEMPLATE(Cells, DmlcThreadedIter)->Apply(OneStream);
BENCHMARK_TEMPLATE(Cells, FeedlinePrefetch)->Apply(ManyStreams);
BENCHMARK_TEMPLATE(Cells, DmlcThreadedIter)->Apply(ManyStreams);
BENCHMARK_TEMPLATE(ShortStream, FeedlinePrefetch)->Apply(TimeWholeProcess);
BENCHMARK_TEMPLATE(ShortStream, DmlcThreadedIter)->Apply(TimeWholeProcess);

}  // namespace
}  // namespace feedline
