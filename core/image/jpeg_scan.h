// The one scan of a baseline JPEG, described with none of libjpeg-turbo's types.
#pragma once

#include <array>
#include <cstdint>

#include "absl/types/span.h"
#include "core/image/huffman_code.h"
#include "core/image/image.h"

namespace feedline {

inline constexpr int kMaxComponents = 4;
inline constexpr int kMaxMcuBlocks = 10;

// How each MCU (minimum coded unit) is coded.
struct McuCoding {
  struct Codes {
    HuffmanSpec dc;
    HuffmanSpec ac;
    bool operator==(const Codes&) const = default;
  };

  int components = 0;
  int blocks = 0;
  std::array<uint8_t, kMaxMcuBlocks> component_of{};  // For each block.
  std::array<Codes, kMaxComponents> codes{};          // For each component.

  // The first component that has the same codes as `block`.
  int CodesOf(int block) const {
    int first = 0;
    while (codes[first] != codes[component_of[block]]) ++first;
    return first;
  }

  bool operator==(const McuCoding&) const = default;
};

struct JpegScan {
  // From the scan's first byte to the file's end.
  absl::Span<const uint8_t> data;
  Size mcus;
  int interval = 0;  // MCUs from one restart to the next; all of them where there are no restarts.
  McuCoding coding;

  int mcu_count() const { return mcus.width * mcus.height; }
};

// The last DC coefficient of each component, from which the next is coded as a difference.
using DcValues = std::array<int16_t, kMaxComponents>;

}  // namespace feedline
