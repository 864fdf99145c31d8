// The places from which a scan can be decoded with no look at what comes before: one for every
// `stride` MCUs. They exist only for a scan that was walked to its end and found whole.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/image/codec.h"
#include "core/image/jpeg_scan.h"

namespace feedline {

class EntryPoints final : public DecodeHints {
 public:
  struct Point {
    uint32_t position = 0;  // In bits from the scan's start, stuffing and markers included.
    DcValues dc{};
  };

  // Makes room for as many points as fit in MaxBytes, and one at least. `scan_bytes` is the scan's
  // own length.
  EntryPoints(const JpegScan& scan, uint32_t scan_bytes);

  // Just under 3% of a file.
  static size_t MaxBytes(size_t file_bytes) { return file_bytes * 29 / 1000; }

  // In order. The points are immutable once all are added.
  void Add(const Point& point);

  Point operator[](int index) const;
  int size() const { return static_cast<int>(words_.size()) / words_per_point(); }
  int stride() const { return stride_; }

  // Where the bytes end that hold the MCUs from point `index` to the next.
  size_t EndOf(int index) const;

  // Whether using the points on `scan` is memory-safe. Equal bytes are the caller's business.
  bool Fit(const JpegScan& scan) const;

  size_t bytes() const override;

 private:
  int words_per_point() const { return 2 + components_; }

  uint32_t data_bytes_;
  uint32_t scan_bytes_;
  int mcu_count_;
  int components_;
  int stride_ = 0;
  std::vector<uint16_t> words_;
};

}  // namespace feedline
