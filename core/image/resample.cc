// A strip of as many output rows as a vector has bytes goes through four steps, a tile of as many
// output columns at a time: blend rows, transpose, blend columns, transpose into the sink. Both
// blends then multiply whole vectors by one weight, whatever the scale and the channels.
#include "core/image/resample.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/image/pixel_scratch.h"
#include "core/image/pixel_sink_strips.h"
#include "core/image/resample_kernels.h"
#include "core/image/resample_prefetcher.h"
#include "core/image/resample_taps.h"

namespace feedline {
namespace {

struct Workspace {
  PixelScratch x_taps, y_taps, blended, columns, narrowed;

  void Trim() {
    for (PixelScratch* part : {&x_taps, &y_taps, &blended, &columns, &narrowed}) part->Trim();
  }
};

class StripResampler {
 public:
  StripResampler(const ImageView& source, const Axis& x, const Axis& y, bool mirror,
                 Workspace& workspace)
      : source_(source),
        mirror_(mirror),
        x_taps_(ComputeTaps(x, workspace.x_taps)),
        y_taps_(ComputeTaps(y, workspace.y_taps)),
        blended_(workspace.blended.Get((kMaxVectors | 1) * lanes_ * lanes_)),
        columns_{workspace.columns.Get(ptrdiff_t{MaxColumns()} * lanes_), lanes_} {}

  int strip_rows() const { return lanes_; }

  // Strips come in order, from the top.
  void Fill(const Strip& strip) {
    if (strip.y == 0) PrefetchStrip(0);
    prefetcher_.Finish();
    PrefetchStrip(strip.y + strip.rows);
    held_ = {};
    for (int x = 0; x < x_taps_.outputs; x += lanes_) {
      const Interval tile = Tile(x);
      const Interval needed = ColumnsOf(tile);
      DropColumnsBefore(needed.begin);
      while (held_.end < needed.end) AddColumns(strip, needed.end - held_.end);
      BlendColumns(tile);
      WriteTile(tile, strip);
    }
  }

 private:
  static constexpr int kMaxVectors = 16;  // Of a row, blended at once. At least one per channel.

  Interval Tile(int x) const { return {x, std::min(x + lanes_, x_taps_.outputs)}; }

  // A column is one byte of the source's rows, so a pixel has one for each channel.
  Interval ColumnsOf(Interval tile) const {
    const Interval pixels = x_taps_.SourceOf(tile);
    return {pixels.begin * source_.channels, pixels.end * source_.channels};
  }

  int MaxColumns() const {
    int most = 0;
    for (int x = 0; x < x_taps_.outputs; x += lanes_) {
      most = std::max(most, ColumnsOf(Tile(x)).size());
    }
    return most + lanes_;
  }

  void PrefetchStrip(int y) {
    if (y == y_taps_.outputs) return;
    const Interval rows = y_taps_.SourceOf({y, std::min(y + lanes_, y_taps_.outputs)});
    // Each tile blends about `lanes_` rows and as many columns.
    prefetcher_ = {source_.Crop({0, rows.begin, source_.size.width, rows.size()}),
                   2 * x_taps_.outputs};
  }

  // Neighbouring outputs' taps leave no gap, so `column` is at most held_.end.
  void DropColumnsBefore(int column) {
    std::memmove(columns_.data, columns_[column - held_.begin], (held_.end - column) * lanes_);
    held_.begin = column;
  }

  // Runs the vertical pass on about `wanted` more columns.
  void AddColumns(const Strip& strip, int wanted) {
    const int vectors = std::min(kMaxVectors, (wanted + lanes_ - 1) / lanes_);
    const ptrdiff_t stride = (vectors | 1) * lanes_;  // Odd, to use all of the cache's sets.
    const InLines rows = {source_.row(y_taps_.first[strip.y]) + held_.end, source_.stride};
    kernels_.blend(y_taps_, {strip.y, strip.y + strip.rows}, rows, vectors, {blended_, stride},
                   prefetcher_);
    const int left = source_.size.width * source_.channels - held_.end;
    const int count = std::min(vectors * lanes_, (left + 15) / 16 * 16);
    kernels_.transpose({blended_, stride}, lanes_, count, {columns_[held_.size()], lanes_});
    held_.end += count;
  }

  // Runs the horizontal pass. The tile's pixels end up in the sink's order.
  void BlendColumns(Interval tile) {
    const ptrdiff_t pixel = source_.channels * lanes_;
    const OutLines out = mirror_ ? OutLines{blended_ + (tile.size() - 1) * pixel, -pixel}
                                 : OutLines{blended_, pixel};
    kernels_.blend(x_taps_, tile, {columns_.data, pixel}, source_.channels, out, prefetcher_);
  }

  void WriteTile(Interval tile, const Strip& strip) {
    const int pixel_size = source_.channels / strip.planes;
    const int size = tile.size() * pixel_size;
    const int x = (mirror_ ? x_taps_.outputs - tile.end : tile.begin) * pixel_size;
    for (int plane = 0; plane < strip.planes; ++plane) {
      const InLines in = {blended_ + plane * lanes_, strip.planes * lanes_};
      uint8_t* const out = strip.data + plane * strip.plane_stride + x;
      for (int i = 0; i < size; i += lanes_) {
        kernels_.transpose({in[i], in.stride}, std::min(lanes_, size - i), strip.rows,
                           {out + i, strip.row_stride});
      }
    }
  }

  const ResampleKernels& kernels_ = ResampleKernels::Get();
  const int lanes_ = kernels_.lanes;
  const ImageView source_;
  const bool mirror_;
  const Taps x_taps_;
  const Taps y_taps_;
  uint8_t* const blended_;  // The result of either pass, until it is transposed.
  const OutLines columns_;  // The strip after the vertical pass, one vector for each column...
  Interval held_;           // ...of these.
  RowPrefetcher prefetcher_;
};

void ResampleRowsFirst(const ImageView& source, const Axis& x, const Axis& y, const PixelSink& sink,
                       Workspace& workspace) {
  StripResampler resampler(source, x, y, sink.mirror, workspace);
  WriteStrips(sink, {x.window.size(), y.window.size()}, source.channels, resampler.strip_rows(),
              [&](const Strip& strip) { resampler.Fill(strip); });
}

Axis Unchanged(int size) { return {size, 0, static_cast<double>(size), size, {0, size}}; }

void ResampleColumnsFirst(const ImageView& source, const Axis& x, const Axis& y,
                          const PixelSink& sink, Workspace& workspace) {
  const Size size = {x.window.size(), source.size.height};
  const ptrdiff_t stride = size.width * source.channels;
  uint8_t* const narrowed = workspace.narrowed.Get(stride * size.height);
  ResampleRowsFirst(source, x, Unchanged(size.height), {.data = narrowed, .planar = false},
                    workspace);
  ResampleRowsFirst({narrowed, size, source.channels, stride}, Unchanged(size.width), y, sink,
                    workspace);
}

// Whether the image between the passes would dwarf both the source and the result, were rows
// blended first. The order changes the rounding, so it must not depend on the window.
bool NeedsColumnsFirst(const Axis& x, const Axis& y) { return x.scale() > 4 && y.scale() < 0.25; }

bool IsCrop(const Axis& axis) {
  return axis.box_size == axis.size && axis.box_begin == std::floor(axis.box_begin);
}

Axis XAxis(const Resampling& r) {
  return {r.picture.width,
          r.box.x,
          r.box.width,
          r.size.width,
          {r.window.x, r.window.x + r.window.width}};
}

Axis YAxis(const Resampling& r) {
  return {r.picture.height,
          r.box.y,
          r.box.height,
          r.size.height,
          {r.window.y, r.window.y + r.window.height}};
}

}  // namespace

Rect SourceRegion(const Resampling& resampling) {
  const Interval x = SourceInterval(XAxis(resampling));
  const Interval y = SourceInterval(YAxis(resampling));
  return {x.begin, y.begin, x.size(), y.size()};
}

void Resample(const ImageView& source, const Resampling& resampling, const PixelSink& sink) {
  const Axis x = XAxis(resampling);
  const Axis y = YAxis(resampling);
  if (IsCrop(x) && IsCrop(y)) return WritePixels(source, sink);
  thread_local Workspace workspace;
  if (NeedsColumnsFirst(x, y)) {
    ResampleColumnsFirst(source, x, y, sink, workspace);
  } else {
    ResampleRowsFirst(source, x, y, sink, workspace);
  }
  workspace.Trim();
}

}  // namespace feedline
