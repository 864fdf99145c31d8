// A run of bytes with shared ownership. Copies and slices refer to the same memory, which lives
// until the last of them goes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace feedline {

class Buffer {
 public:
  // A fresh buffer starts at a multiple of this.
  static constexpr size_t kAlignment = 64;
  // This many bytes past the end of any buffer with data may be read, so that SIMD loops need no
  // special tail. Their values mean nothing, and they must not be written.
  static constexpr size_t kSlack = 128;

  // Uninitialised. Throws std::bad_alloc.
  static Buffer Allocate(size_t size);
  static Buffer CopyOf(absl::string_view bytes);

  Buffer() = default;
  // `data` must have kSlack readable bytes after its first `size`.
  Buffer(std::shared_ptr<uint8_t> data, size_t size) : data_(std::move(data)), size_(size) {}

  uint8_t* data() const { return data_.get(); }
  size_t size() const { return size_; }
  absl::Span<uint8_t> span() const { return {data(), size_}; }
  absl::string_view text() const { return {reinterpret_cast<const char*>(data()), size_}; }

  Buffer Slice(size_t offset, size_t size) const { return {{data_, data() + offset}, size}; }

 private:
  std::shared_ptr<uint8_t> data_;
  size_t size_ = 0;
};

}  // namespace feedline
