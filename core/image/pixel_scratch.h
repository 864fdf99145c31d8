// Working memory that a thread keeps from one image to the next. Not thread-safe: hold it in a
// thread_local.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/runtime/buffer.h"

namespace feedline {

class PixelScratch {
 public:
  // The most that Trim keeps. Only extreme shapes need more.
  static constexpr size_t kMaxKeptBytes = size_t{2} << 20;

  // Uninitialised, aligned and padded like a Buffer, and valid until the next call.
  template <typename T = uint8_t>
  T* Get(size_t count) {
    if (count * sizeof(T) > buffer_.size()) buffer_ = Buffer::Allocate(count * sizeof(T));
    return reinterpret_cast<T*>(buffer_.data());
  }

  void Trim() {
    if (buffer_.size() > kMaxKeptBytes) buffer_ = Buffer();
  }

 private:
  Buffer buffer_;
};

}  // namespace feedline
