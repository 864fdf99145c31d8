#include "core/image/jpeg_unstuffer.h"

#include <cstring>

namespace feedline {
namespace {

constexpr int kFirstRestart = 0xD0;
constexpr int kLastRestart = 0xD7;

}  // namespace

Unstuffer::Unstuffer(absl::Span<const uint8_t> scan, size_t capacity, BufferPool& buffers)
    : scan_(scan), clean_(buffers.Acquire(capacity + kPadding)) {
  origins_.reserve(512);
}

void Unstuffer::Clear() {
  size_ = 0;
  origins_.clear();
  restarts_.clear();
}

// Copies up to the next 0xFF, and returns its position or `end`.
size_t Unstuffer::CopyPlainBytes(size_t begin, size_t end) {
  const uint8_t* const from = scan_.data() + begin;
  const auto* const found = static_cast<const uint8_t*>(std::memchr(from, 0xFF, end - begin));
  const size_t count = found == nullptr ? end - begin : found - from;
  std::memcpy(clean_.data() + size_, from, count);
  size_ += count;
  return begin + count;
}

bool Unstuffer::Append(size_t begin, size_t end) {
  bool met_marker = false;
  size_t next = begin;
  while (next < end && !met_marker) {
    origins_.push_back({size_, static_cast<uint32_t>(next)});
    const size_t escape = CopyPlainBytes(next, end);
    if (escape == end) {
      next = end;
      break;
    }
    // Any number of 0xFF may come before a marker.
    next = escape + 1;
    while (next < scan_.size() && scan_[next] == 0xFF) ++next;
    if (next == scan_.size()) break;
    const int code = scan_[next++];
    if (code == 0) {
      clean_.data()[size_++] = 0xFF;
    } else if (code >= kFirstRestart && code <= kLastRestart) {
      restarts_.push_back({size_, code - kFirstRestart});
    } else {
      met_marker = true;
    }
  }
  raw_end_ = next;
  std::memset(clean_.data() + size_, 0, kPadding);
  return met_marker;
}

}  // namespace feedline
