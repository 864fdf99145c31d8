// Keeps some of the creating thread's heap from going back to the kernel.
//
// gRPC allocates and frees megabytes of read buffers for each message. glibc trims the top of the
// heap whenever that much is free, so each message would fault its pages in again, which doubles
// the cost of receiving. Tuning malloc would change the host program. But a block that stays
// allocated above the buffers has the same effect, on this thread's heap alone.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

namespace feedline {

class HeapReserve {
 public:
  explicit HeapReserve(size_t bytes) {
    constexpr size_t kBlock = 120 << 10;  // Small enough that it isn't mapped by itself.
    std::vector<std::unique_ptr<char[]>> blocks(bytes / kBlock);
    for (auto& block : blocks) block = std::make_unique_for_overwrite<char[]>(kBlock);
    top_ = std::move(*std::max_element(blocks.begin(), blocks.end()));
  }

 private:
  std::unique_ptr<char[]> top_;
};

}  // namespace feedline
