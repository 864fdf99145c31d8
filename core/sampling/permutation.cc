#include "core/sampling/permutation.h"

#include <algorithm>
#include <bit>

namespace feedline {
namespace {

// The top `bits` of a keyed hash.
uint64_t Round(uint64_t half, uint64_t key, int bits) {
  uint64_t x = (half ^ key) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 32)) * 0x94d049bb133111eb;
  return x >> (64 - bits);
}

}  // namespace

Permutation::Permutation(int64_t size, Rng rng) : size_(size) {
  const int bits = std::max<int>(kMinBits, std::bit_width(size_ - 1));
  low_bits_ = bits / 2;
  high_bits_ = bits - low_bits_;
  for (uint64_t& key : keys_) key = rng.Bits();
}

uint64_t Permutation::Encrypt(uint64_t value) const {
  uint64_t high = value >> low_bits_;
  uint64_t low = value ^ (high << low_bits_);
  for (int i = 0; i < kRounds; i += 2) {
    high ^= Round(low, keys_[i], high_bits_);
    low ^= Round(high, keys_[i + 1], low_bits_);
  }
  return high << low_bits_ | low;
}

void Permutation::Fill(int64_t first, absl::Span<int64_t> out) const {
  // The first loop has no branch, so the CPU overlaps its long chains of multiplications.
  for (size_t i = 0; i < out.size(); ++i) out[i] = Encrypt(first + i);
  for (int64_t& value : out) {
    while (static_cast<uint64_t>(value) >= size_) value = Encrypt(value);
  }
}

}  // namespace feedline
