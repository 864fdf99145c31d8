// One walk through Huffman data is a chain of dependent loads, which leaves most of a CPU idle. So
// the data is cut into pieces, and several are skipped at once, each on the guess that an MCU
// begins where it does. A wrong guess falls into step with the true blocks after a few MCUs. The
// true walk then only has to go from each piece's end until it meets the next piece's blocks.
#include "core/image/jpeg_indexer.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/image/bmi2.h"
#include "core/image/huffman_skipper.h"
#include "core/image/huffman_tables.h"
#include "core/image/jpeg_unstuffer.h"

namespace feedline {
namespace {

// Longer pieces need fewer meetings but more memory: up to 16 bytes for each of theirs.
constexpr uint32_t kMaxPieceBits = 16 * 1024 * 8;
constexpr uint32_t kMinPieceBits = 256 * 8;

uint32_t DivideRoundingUp(uint32_t a, uint32_t b) { return (a + b - 1) / b; }

// After how many blocks the codes repeat. A piece can't tell apart blocks that far from each other.
int CodePeriod(const McuCoding& coding) {
  for (int block = 1; block < coding.blocks; ++block) {
    if (coding.CodesOf(block) != 0) return coding.blocks;
  }
  return 1;
}

class Indexer {
 public:
  Indexer(const JpegScan& scan, const Unstuffer& clean, BufferPool& buffers)
      : scan_(scan),
        clean_(clean),
        skip_(SkipMachineFor(scan.coding)),
        values_(ValueMachineFor(scan.coding)),
        period_(CodePeriod(scan.coding)),
        intervals_(DivideRoundingUp(scan.mcu_count(), scan.interval)),
        points_(std::make_shared<EntryPoints>(scan, clean.raw_end())) {
    const uint32_t bits = std::max(clean.size() * 8, kMinPieceBits);
    const uint32_t pieces = DivideRoundingUp(bits, kSkipLanes * kMaxPieceBits) * kSkipLanes;
    piece_bits_ = std::max(DivideRoundingUp(bits, pieces), kMinPieceBits);
    starts_ = buffers.Acquire(kSkipLanes * Piece{0, piece_bits_}.capacity() * sizeof(uint32_t));
  }

  std::shared_ptr<const EntryPoints> Run() && {
    if (!RestartsAreInOrder()) return nullptr;
    for (int interval = 0; interval < intervals_; ++interval) {
      if (!QueueInterval(interval)) return nullptr;
    }
    return Flush() ? std::move(points_) : nullptr;
  }

 private:
  bool RestartsAreInOrder() const {
    if (std::ssize(clean_.restarts()) < intervals_ - 1) return false;
    for (int i = 0; i < intervals_ - 1; ++i) {
      if (clean_.restarts()[i].number != i % 8) return false;
    }
    return true;
  }

  uint32_t BeginOf(int interval) const { return interval == 0 ? 0 : EndOf(interval - 1); }

  uint32_t EndOf(int interval) const {
    const auto& restarts = clean_.restarts();
    return 8 * (interval < std::ssize(restarts) ? restarts[interval].clean : clean_.size());
  }

  bool QueueInterval(int interval) {
    const uint32_t begin = BeginOf(interval);
    const uint32_t end = EndOf(interval);
    if (begin == end) return false;
    const uint32_t bits = DivideRoundingUp(end - begin, DivideRoundingUp(end - begin, piece_bits_));
    for (uint32_t next = begin; next < end; next += bits) {
      Piece piece{next, std::min(next + bits, end)};
      if ((starts_used_ + piece.capacity()) * sizeof(uint32_t) > starts_.size() && !Flush()) {
        return false;
      }
      piece.starts = reinterpret_cast<uint32_t*>(starts_.data()) + starts_used_;
      starts_used_ += piece.capacity();
      queue_.push_back(piece);
    }
    return true;
  }

  bool Flush() {
    SkipPieces(skip_, clean_.data(), absl::MakeSpan(queue_));
    for (const Piece& piece : queue_) {
      if (piece.begin == end_) BeginInterval();
      if (!Follow(piece) || (piece.end == end_ && !FinishInterval())) return false;
    }
    queue_.clear();
    starts_used_ = 0;
    return true;
  }

  void BeginInterval() {
    const int mcus = std::min(scan_.interval, scan_.mcu_count() - next_interval_ * scan_.interval);
    blocks_left_ = mcus * scan_.coding.blocks;
    position_ = end_;
    end_ = EndOf(next_interval_++);
    dc_ = {};
  }

  bool FinishInterval() {
    while (blocks_left_ > 0) {
      if (!WalkBlock()) return false;
    }
    return true;
  }

  // Walks until it is in step with `piece`, if ever, and takes the rest of the piece's blocks.
  bool Follow(const Piece& piece) {
    for (size_t i = 0; i < piece.count && blocks_left_ > 0;) {
      const uint32_t start = piece.starts[i] & ~kBadBlock;
      if (start == position_ && (static_cast<int>(i) - block_) % period_ == 0) {
        return Accept(piece.starts + i, std::min<int>(piece.count - i - 1, blocks_left_));
      }
      if (start <= position_) {
        ++i;
      } else if (!WalkBlock()) {
        return false;
      }
    }
    return true;
  }

  bool WalkBlock() {
    const uint32_t starts[] = {position_, SkipBlock(skip_, clean_.data(), block_, position_, end_)};
    return Accept(starts, 1);
  }

  // Takes `count` true blocks; `starts[count]` is the position after them.
  bool Accept(const uint32_t* starts, int count) {
    position_ = starts[count] & ~kBadBlock;
    blocks_left_ -= count;
    uint32_t flags = 0;
    for (int i = 0; i < count; ++i) flags |= starts[i];
    if ((flags & kBadBlock) != 0 || position_ > end_) return false;
    RunForThisCpu([&]() __attribute__((always_inline)) {
      while (count > 0) {
        if (blocks_to_point_ == 0) AddPoint(*starts);
        const int blocks = std::min(count, blocks_to_point_);
        SumDcValues(starts, blocks);
        starts += blocks;
        count -= blocks;
        blocks_to_point_ -= blocks;
      }
    });
    return true;
  }

  [[gnu::always_inline]] void SumDcValues(const uint32_t* starts, int count) {
    const uint8_t* const data = clean_.data();
    const McuCoding& coding = scan_.coding;
    int block = block_;
    for (const uint32_t start : absl::MakeSpan(starts, count)) {
      const uint64_t window = WindowAt(data, start);
      const ValueMachine::State* state = values_.StartOf(block);
      const ValueEntry& entry = state->Lookup(window);
      int difference = entry.Value(window);
      if (entry.bits == 0) [[unlikely]]
        difference = values_.Read(state, window).Value(window);
      dc_[coding.component_of[block]] += difference;
      block = block + 1 == coding.blocks ? 0 : block + 1;
    }
    block_ = block;
  }

  void AddPoint(uint32_t position) {
    const auto& origins = clean_.origins();
    while (origin_ + 1 < origins.size() && origins[origin_ + 1].clean <= position / 8) ++origin_;
    points_->Add({position + 8 * (origins[origin_].raw - origins[origin_].clean), dc_});
    blocks_to_point_ = points_->stride() * scan_.coding.blocks;
  }

  const JpegScan& scan_;
  const Unstuffer& clean_;
  const SkipMachine& skip_;
  const ValueMachine& values_;
  const int period_;
  const int intervals_;
  std::shared_ptr<EntryPoints> points_;

  // The pieces that wait to be skipped.
  uint32_t piece_bits_;
  std::vector<Piece> queue_;
  Buffer starts_;
  size_t starts_used_ = 0;

  // The true walk.
  int next_interval_ = 0;
  uint32_t end_ = 0;       // Of the current interval.
  int blocks_left_ = 0;    // In the current interval.
  uint32_t position_ = 0;  // Of the next block...
  int block_ = 0;          // ...which is this one of its MCU.
  DcValues dc_{};
  int blocks_to_point_ = 0;
  size_t origin_ = 0;
};

}  // namespace

std::shared_ptr<const EntryPoints> IndexScan(const JpegScan& scan, BufferPool& buffers) {
  const size_t bytes = std::min(scan.data.size(), kMaxIndexedBytes);
  Unstuffer clean(scan.data, bytes, buffers);
  if (!clean.Append(0, bytes)) return nullptr;
  return Indexer(scan, clean, buffers).Run();
}

}  // namespace feedline
