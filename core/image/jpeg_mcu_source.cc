#include "core/image/jpeg_mcu_source.h"

#include <algorithm>

namespace feedline {
namespace {

// Enough that lanes are seldom idle, and few enough to stay in the second-level cache.
constexpr int kBatchBlocks = 1024;

}  // namespace

McuSource::McuSource(const JpegScan& scan, const EntryPoints& points, const Rect& wanted,
                     BufferPool& buffers)
    : scan_(scan),
      points_(points),
      machine_(ValueMachineFor(scan.coding)),
      wanted_(wanted),
      wanted_begin_(wanted.y * scan.mcus.width + wanted.x),
      wanted_end_((wanted.y + wanted.height - 1) * scan.mcus.width + wanted.x + wanted.width),
      mcu_size_(scan.coding.blocks * kBlockSize),
      batch_mcus_(std::min(scan.mcu_count(),
                           std::max(kBatchBlocks / scan.coding.blocks, 4 * points.stride()))),
      // Neighbouring stretches may share a byte.
      clean_(scan.data, points.EndOf(points.size() - 1) + points.size(), buffers),
      coefficients_(buffers.Acquire(sizeof(int16_t) * mcu_size_ * batch_mcus_)),
      unqueued_(wanted_begin_) {}

int16_t* McuSource::Next() {
  const McuCoding& coding = scan_.coding;
  while (blocks_ != run_end_ || BeginRun()) {
    int16_t* const mcu = blocks_;
    blocks_ += mcu_size_;
    for (int block = 0; block < coding.blocks; ++block) {
      int16_t& dc = dc_[coding.component_of[block]];
      dc = static_cast<int16_t>(dc + mcu[block * kBlockSize]);
      mcu[block * kBlockSize] = dc;
    }
    const int column = column_;
    column_ = column + 1 == scan_.mcus.width ? 0 : column + 1;
    if (mcu_++ >= wanted_begin_ && column >= wanted_.x && column < wanted_.x + wanted_.width)
      return mcu;
  }
  return nullptr;
}

bool McuSource::BeginRun() {
  if (next_run_ == runs_.size() && !DecodeBatch()) return false;
  blocks_ = runs_[next_run_].begin;
  run_end_ = runs_[next_run_].end;
  mcu_ = run_starts_[next_run_].mcu;
  column_ = mcu_ % scan_.mcus.width;
  dc_ = run_starts_[next_run_].dc;
  ++next_run_;
  return true;
}

bool McuSource::DecodeBatch() {
  clean_.Clear();
  runs_.clear();
  run_starts_.clear();
  next_run_ = 0;
  queued_mcus_ = 0;
  while (unqueued_ < wanted_end_ && queued_mcus_ + points_.stride() <= batch_mcus_) {
    if (!QueueRunsAfterPoint(unqueued_ / points_.stride())) return false;
  }
  return !runs_.empty() && DecodeRuns(machine_, {clean_.data(), clean_.size()}, runs_);
}

// Queues the wanted MCUs between a point and the next, with those that lead up to them. Each
// restart among them begins a run.
bool McuSource::QueueRunsAfterPoint(int index) {
  const EntryPoints::Point point = points_[index];
  const int point_mcu = index * points_.stride();
  const int end = std::min(point_mcu + points_.stride(), wanted_end_);
  const uint32_t position = clean_.size() * 8 + point.position % 8;
  const size_t earlier_restarts = clean_.restarts().size();
  clean_.Append(point.position / 8, points_.EndOf(index));

  while (unqueued_ < end) {
    const int interval = unqueued_ / scan_.interval;
    RunStart start{point_mcu, point.dc};
    BlockRun run{position};
    if (const int passed = interval - point_mcu / scan_.interval; passed > 0) {
      if (earlier_restarts + passed > clean_.restarts().size()) return false;
      start = {interval * scan_.interval, {}};
      run.position = clean_.restarts()[earlier_restarts + passed - 1].clean * 8;
    }
    const int run_end = LastWantedBefore(std::min(end, (interval + 1) * scan_.interval)) + 1;
    run.begin = reinterpret_cast<int16_t*>(coefficients_.data()) + queued_mcus_ * mcu_size_;
    run.end = run.begin + (run_end - start.mcu) * mcu_size_;
    runs_.push_back(run);
    run_starts_.push_back(start);
    queued_mcus_ += run_end - start.mcu;
    unqueued_ = FirstWantedFrom(run_end);
  }
  return true;
}

// These two look at columns alone.
int McuSource::FirstWantedFrom(int mcu) const {
  const int column = mcu % scan_.mcus.width;
  if (column >= wanted_.x + wanted_.width) return mcu - column + scan_.mcus.width + wanted_.x;
  return mcu + std::max(0, wanted_.x - column);
}

int McuSource::LastWantedBefore(int mcu) const {
  const int column = (mcu - 1) % scan_.mcus.width;
  const int row_start = mcu - 1 - column;
  const int last_column = wanted_.x + wanted_.width - 1;
  if (column < wanted_.x) return row_start - scan_.mcus.width + last_column;
  return row_start + std::min(column, last_column);
}

}  // namespace feedline
