// Gives the coefficients of a rectangle of a scan's MCUs, row by row. It jumps to them through
// entry points, and decodes a batch at a time.
//
// The scan and the points must outlive it. It belongs to the thread that made it, which may work on
// no other scan meanwhile.
#pragma once

#include <cstdint>
#include <vector>

#include "core/image/huffman_decoder.h"
#include "core/image/jpeg_entry_points.h"
#include "core/image/jpeg_scan.h"
#include "core/image/jpeg_unstuffer.h"

namespace feedline {

class McuSource {
 public:
  // `points` must fit `scan`. `wanted` is in MCUs.
  McuSource(const JpegScan& scan, const EntryPoints& points, const Rect& wanted,
            BufferPool& buffers);

  // The next MCU's blocks, one after another. They are the caller's to change until the next call.
  // Null after the last MCU, or if the points turn out to be those of other bytes.
  int16_t* Next();

 private:
  struct RunStart {
    int mcu;
    DcValues dc;
  };

  int FirstWantedFrom(int mcu) const;
  int LastWantedBefore(int mcu) const;
  bool QueueRunsAfterPoint(int index);
  bool DecodeBatch();
  bool BeginRun();

  const JpegScan& scan_;
  const EntryPoints& points_;
  const ValueMachine& machine_;
  const Rect wanted_;
  const int wanted_begin_;
  const int wanted_end_;  // The MCU after the last wanted one.
  const int mcu_size_;    // In coefficients.
  const int batch_mcus_;

  // The batch.
  Unstuffer clean_;
  Buffer coefficients_;
  std::vector<BlockRun> runs_;
  std::vector<RunStart> run_starts_;
  int queued_mcus_ = 0;
  int unqueued_;  // The first wanted MCU after the batch.

  // The next MCU.
  size_t next_run_ = 0;
  int16_t* blocks_ = nullptr;
  int16_t* run_end_ = nullptr;
  int mcu_ = 0;
  int column_ = 0;
  DcValues dc_{};
};

}  // namespace feedline
