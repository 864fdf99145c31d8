// Bounds on what a request or a dataset may ask for. Each is checked before allocating, and passing
// one is a LimitExceeded error. docs/server.md lists them for users.
#pragma once

#include <cstdint>

namespace feedline {

inline constexpr int64_t kMaxImagePixels = int64_t{1} << 28;
inline constexpr int64_t kMaxImageSide = 65535;
inline constexpr int64_t kMaxSampleBytes = int64_t{1} << 30;
inline constexpr int64_t kMaxBatchBytes = int64_t{4} << 30;
inline constexpr int64_t kMaxBatchSize = int64_t{1} << 20;
inline constexpr int64_t kMaxWorldSize = int64_t{1} << 20;
inline constexpr int64_t kMaxEpoch = int64_t{1} << 53;
inline constexpr int64_t kMaxOps = 256;
inline constexpr int64_t kMaxStepsRequested = int64_t{1} << 16;
// For a file that has to be held in memory whole, such as a compressed one.
inline constexpr int64_t kMaxResidentBytes = int64_t{8} << 30;

}  // namespace feedline
