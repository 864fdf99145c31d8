// Turns 8-bit pixels into normalised float32. The server and the client share this one kernel, so
// the bytes are equal whichever side runs it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace feedline {

// value = (float(pixel) * scale - mean[channel]) / stddev[channel], rounded at each operation.
struct Widening {
  float scale = 1;
  std::vector<float> mean = {0};    // One for each channel, or one for all.
  std::vector<float> stddev = {1};  // As many as `mean`.
};

// Converts elements [first, first + count) of an array whose channel changes every `run` elements:
// height * width for CHW, 1 for HWC. `in` and `out` point at element `first`.
void Widen(const Widening& widening, size_t run, size_t first, size_t count, const uint8_t* in,
           float* out);

}  // namespace feedline
