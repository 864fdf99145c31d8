// Counter-based random numbers. A generator's draws depend on its key alone, and use only
// arithmetic that IEEE 754 fixes, so they are the same in every build and on every CPU.
//
// This is a stored format: checkpoints rely on it. A change needs a new kOrderVersion.
#pragma once

#include <cmath>
#include <cstdint>

#include "absl/strings/string_view.h"

namespace feedline {

inline constexpr int kOrderVersion = 1;

// A bijection in which each input bit affects each output bit (SplitMix64's finaliser).
constexpr uint64_t Scramble(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

class Rng {
 public:
  explicit Rng(uint64_t seed) : key_(Scramble(seed + kStride)) {}

  // An independent generator for one part of this one's job. Earlier draws don't affect it.
  Rng For(uint64_t part) const { return Rng(key_ ^ Scramble(part + 2 * kStride)); }
  Rng For(absl::string_view name) const {
    Rng rng = For(name.size());
    for (const char letter : name) rng = rng.For(static_cast<uint8_t>(letter));
    return rng;
  }

  uint64_t Bits() { return Scramble(key_ + ++counter_ * kStride); }

  // In [0, 1).
  double Uniform() { return static_cast<double>(Bits() >> 11) * 0x1p-53; }
  double Uniform(double low, double high) { return low + (high - low) * Uniform(); }

  // In [0, bound).
  int64_t Below(int64_t bound) {
    return static_cast<int64_t>((static_cast<__uint128_t>(Bits()) * bound) >> 64);
  }

  // low * (high / low)^u for a uniform u. It takes a square root for each bit of u, because exp and
  // log round differently between C libraries.
  double LogUniform(double low, double high) {
    const uint64_t bits = Bits();
    double value = low;
    double root = high / low;
    for (int i = 0; i < 24; ++i) {
      root = std::sqrt(root);
      value *= (bits >> i & 1) != 0 ? root : 1.0;
    }
    return value;
  }

 private:
  static constexpr uint64_t kStride = 0x9e3779b97f4a7c15;

  uint64_t key_;
  uint64_t counter_ = 0;
};

}  // namespace feedline
