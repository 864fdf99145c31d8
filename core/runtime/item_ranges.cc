#include "core/runtime/item_ranges.h"

#include <algorithm>
#include <cmath>

namespace feedline {
namespace {

int64_t FirstSize(int64_t count, int others, double share) {
  if (others == 0) return count;
  if (!(share > 0)) return 0;
  const auto all = static_cast<double>(count);
  const double size = std::isinf(share) ? all : std::ceil(all * share / (share + others));
  return size < all ? static_cast<int64_t>(size) : count;
}

}  // namespace

void ItemRanges::Deal(int64_t count, int first, double first_share) {
  const int workers = static_cast<int>(ranges_.size());
  const int others = workers - 1;
  const int64_t first_size = FirstSize(count, others, first_share);
  const int64_t each = others > 0 ? (count - first_size) / others : 0;
  const int64_t extra = count - first_size - each * others;
  int64_t begin = 0;
  for (int k = 0; k < workers; ++k) {
    const int64_t size = k == 0 ? first_size : each + (k <= extra ? 1 : 0);
    Range& range = ranges_[(first + k) % workers];
    range.front = begin;
    begin += size;
    range.back.store(begin, std::memory_order_relaxed);
    range.left.store(size, std::memory_order_relaxed);
  }
}

bool ItemRanges::empty() const {
  return std::none_of(ranges_.begin(), ranges_.end(), [](const Range& range) {
    return range.left.load(std::memory_order_relaxed) > 0;
  });
}

std::optional<int64_t> ItemRanges::Steal(int& victim) {
  const int workers = static_cast<int>(ranges_.size());
  for (int tried = 0; tried < workers; ++tried) {
    Range& range = ranges_[victim];
    if (range.Reserve()) return range.back.fetch_sub(1, std::memory_order_relaxed) - 1;
    if (++victim == workers) victim = 0;
  }
  return std::nullopt;
}

}  // namespace feedline
