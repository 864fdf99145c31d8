#include "core/image/jpeg_entry_points.h"

#include <algorithm>

namespace feedline {
namespace {

// The object, a shared pointer's counts, and the allocator's share of two blocks.
constexpr size_t kOverhead = sizeof(EntryPoints) + 48;

int DivideRoundingUp(int a, int b) { return (a + b - 1) / b; }

}  // namespace

EntryPoints::EntryPoints(const JpegScan& scan, uint32_t scan_bytes)
    : data_bytes_(scan.data.size()),
      scan_bytes_(scan_bytes),
      mcu_count_(scan.mcu_count()),
      components_(scan.coding.components) {
  const size_t room = std::max(MaxBytes(scan_bytes), kOverhead) - kOverhead;
  const int points = static_cast<int>(room / sizeof(uint16_t) / words_per_point());
  stride_ = DivideRoundingUp(mcu_count_, std::max(points, 1));
  words_.reserve(DivideRoundingUp(mcu_count_, stride_) * words_per_point());
}

void EntryPoints::Add(const Point& point) {
  words_.push_back(point.position >> 16);
  words_.push_back(point.position & 0xFFFF);
  for (int c = 0; c < components_; ++c) words_.push_back(point.dc[c]);
}

EntryPoints::Point EntryPoints::operator[](int index) const {
  const uint16_t* words = &words_[index * words_per_point()];
  Point point{uint32_t{words[0]} << 16 | words[1]};
  for (int c = 0; c < components_; ++c) point.dc[c] = static_cast<int16_t>(words[2 + c]);
  return point;
}

size_t EntryPoints::EndOf(int index) const {
  return index + 1 == size() ? scan_bytes_ : ((*this)[index + 1].position + 7) / 8;
}

bool EntryPoints::Fit(const JpegScan& scan) const {
  return scan.data.size() == data_bytes_ && scan.mcu_count() == mcu_count_ &&
         scan.coding.components == components_;
}

size_t EntryPoints::bytes() const { return kOverhead + words_.capacity() * sizeof(uint16_t); }

}  // namespace feedline
