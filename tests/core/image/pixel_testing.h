// What the tests of the pixel kernels share.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <random>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/image/image.h"
#include "core/image/pixel_sink.h"
#include "core/image/pixel_targets.h"
#include "gtest/gtest.h"
#include "hwy/targets.h"

namespace feedline::pixel_testing {

using Bytes = std::vector<uint8_t>;

// In [low, high]. Unlike the standard distributions, it is the same in every build.
inline int Draw(std::mt19937& random, int low, int high) {
  return low + static_cast<int>(random() % (high - low + 1));
}

// Its rows have a gap between them, and its memory ends with the last row's slack.
inline Image MakeImage(Size size, int channels, absl::FunctionRef<int(int x, int y, int c)> pixel) {
  const ptrdiff_t row_size = size.width * channels;
  const ptrdiff_t stride = row_size + size.height % 3;
  const Buffer storage = Buffer::Allocate(stride * (size.height - 1) + row_size);
  for (int y = 0; y < size.height; ++y) {
    uint8_t* out = storage.data() + y * stride;
    for (int x = 0; x < size.width; ++x) {
      for (int c = 0; c < channels; ++c) *out++ = pixel(x, y, c);
    }
  }
  return {storage, {storage.data(), size, channels, stride}};
}

inline Image Noise(Size size, int channels, std::mt19937& random) {
  return MakeImage(size, channels, [&](int, int, int) { return Draw(random, 0, 255); });
}

// Returns what `write` puts in a sink like `format`, and checks that it writes nothing around it.
inline Bytes Capture(Size size, int channels, PixelSink format,
                     absl::FunctionRef<void(const PixelSink&)> write) {
  constexpr ptrdiff_t kGuard = 260;
  constexpr uint8_t kMark = 0xA5;
  const size_t element = format.widening != nullptr ? sizeof(float) : 1;
  Bytes memory(element * size.width * size.height * channels + 2 * kGuard, kMark);
  format.data = memory.data() + kGuard;
  write(format);
  EXPECT_EQ(std::count(memory.begin(), memory.begin() + kGuard, kMark), kGuard);
  EXPECT_EQ(std::count(memory.end() - kGuard, memory.end(), kMark), kGuard);
  return {memory.begin() + kGuard, memory.end() - kGuard};
}

// What a sink like `format` should hold for `image`, worked out one element at a time.
inline Bytes Arranged(const ImageView& image, const PixelSink& format) {
  const auto [width, height] = image.size;
  const Widening* const widening = format.widening;
  Bytes out((widening != nullptr ? sizeof(float) : 1) * width * height * image.channels);
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      for (int c = 0; c < image.channels; ++c) {
        const uint8_t pixel =
            image.row(y)[(format.mirror ? width - 1 - x : x) * image.channels + c];
        const size_t i =
            format.planar ? (c * height + y) * width + x : (y * width + x) * image.channels + c;
        if (widening == nullptr) {
          out[i] = pixel;
        } else {
          const float value = (pixel * widening->scale - widening->mean[c]) / widening->stddev[c];
          std::memcpy(&out[i * sizeof(float)], &value, sizeof(float));
        }
      }
    }
  }
  return out;
}

// Calls `test` with every combination of layout, mirroring and widening.
inline void ForEachFormat(int channels, absl::FunctionRef<void(const PixelSink&)> test) {
  Widening widening = {1.0f / 255, {0.485f, 0.456f, 0.406f, 0.5f}, {0.229f, 0.224f, 0.225f, 0.3f}};
  widening.mean.resize(channels);
  widening.stddev.resize(channels);
  for (int bits = 0; bits < 8; ++bits) {
    SCOPED_TRACE(testing::Message() << "format " << bits);
    test({nullptr, (bits & 1) != 0, (bits & 2) != 0, (bits & 4) != 0 ? &widening : nullptr});
  }
}

// Calls `test` with dispatch held to each SIMD target that this machine has.
inline void ForEachTarget(absl::FunctionRef<void()> test) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    test();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace feedline::pixel_testing
