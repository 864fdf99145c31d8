// The items of one ParallelFor, dealt into a sub-range for each worker.
//
// A worker takes from the front of its own range, and then from the far end of its neighbours'.
// Taking is lock-free and thread-safe, given one thread at a time for each worker. Dealing is not.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

namespace feedline {

class ItemRanges {
 public:
  explicit ItemRanges(int workers) : ranges_(workers) {}

  // Deals [0, count), starting with worker `first`, who gets `first_share` times as much as each
  // of the others.
  void Deal(int64_t count, int first, double first_share);

  // The size of the worker's range, until items are taken.
  int64_t size(int worker) const { return ranges_[worker].left.load(std::memory_order_relaxed); }

  bool empty() const;

  std::optional<int64_t> TakeOwn(int worker) {
    Range& range = ranges_[worker];
    if (!range.Reserve()) return std::nullopt;
    return range.front++;
  }

  // Looks at `victim` first and then at those after it, and leaves `victim` where it found an item.
  std::optional<int64_t> Steal(int& victim);

 private:
  // Two cache lines, as CPUs fetch them in pairs.
  struct alignas(128) Range {
    // Whoever lowers `left` from above zero is owed an item, so the two ends never cross.
    bool Reserve() {
      return left.load(std::memory_order_relaxed) > 0 &&
             left.fetch_sub(1, std::memory_order_relaxed) > 0;
    }

    std::atomic<int64_t> left = 0;
    std::atomic<int64_t> back = 0;
    int64_t front = 0;
  };

  std::vector<Range> ranges_;
};

}  // namespace feedline
