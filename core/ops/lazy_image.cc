#include "core/ops/lazy_image.h"

#include <algorithm>
#include <utility>

#include "core/image/formats.h"
#include "core/image/resample.h"
#include "core/spec/errors.h"

namespace feedline {
namespace {

Rect Whole(Size size) { return {0, 0, size.width, size.height}; }

Image AllocateImage(Size size, int channels, BufferPool& buffers) {
  const ptrdiff_t stride = ptrdiff_t{size.width} * channels;
  Buffer storage = buffers.Acquire(stride * size.height);
  const ImageView view{storage.data(), size, channels, stride};
  return {std::move(storage), view};
}

// Which of `length` pixels shows at `i`, which may lie outside them; -1 for the fill.
int PaddedIndex(int i, int length, Padding::Mode mode) {
  if (i >= 0 && i < length) return i;
  if (mode == Padding::Mode::kConstant) return -1;
  if (mode == Padding::Mode::kEdge || length == 1) return std::clamp(i, 0, length - 1);
  const int repeats_edge = mode == Padding::Mode::kSymmetric ? 1 : 0;
  const int period = 2 * (length - 1 + repeats_edge);
  const int phase = (i % period + period) % period;
  return phase < length ? phase : period - repeats_edge - phase;
}

void PadInto(const ImageView& in, const Padding& padding, Size size, uint8_t* out) {
  for (int y = -padding.top; y < size.height - padding.top; ++y) {
    const int from_y = PaddedIndex(y, in.size.height, padding.mode);
    for (int x = -padding.left; x < size.width - padding.left;) {
      const int from_x = PaddedIndex(x, in.size.width, padding.mode);
      const bool fills = from_x < 0 || from_y < 0;
      const int run = x == 0 && !fills ? in.size.width : 1;
      const uint8_t* from = fills ? padding.fill.data() : in.row(from_y) + from_x * in.channels;
      out = std::copy_n(from, run * in.channels, out);
      x += run;
    }
  }
}

}  // namespace

LazyImage::LazyImage(ImageSource& source, BufferPool& buffers)
    : source_(&source),
      buffers_(buffers),
      picture_(source.picture()),
      crop_(Whole(picture_.size)) {}

LazyImage::LazyImage(Image pixels, BufferPool& buffers) : buffers_(buffers) {
  Restart(std::move(pixels));
}

void LazyImage::Restart(Image pixels) {
  source_ = nullptr;
  pixels_ = std::move(pixels);
  picture_ = {pixels_.view.size, pixels_.view.channels};
  crop_ = Whole(picture_.size);
  resized_.reset();
  mirror_ = false;
}

void LazyImage::Crop(Rect rect) {
  Rect& outer = resized_ ? window_ : crop_;
  if (mirror_) rect.x = outer.width - rect.x - rect.width;
  outer = {outer.x + rect.x, outer.y + rect.y, rect.width, rect.height};
}

absl::Status LazyImage::Resize(Size size) {
  if (size == this->size()) return absl::OkStatus();
  FL_RETURN_IF_ERROR(CheckImageSize(size.width, size.height));
  if (resized_) {
    FL_ASSIGN_OR_RETURN(Image pixels, Materialize());
    Restart(std::move(pixels));
  }
  resized_ = size;
  window_ = Whole(size);
  return absl::OkStatus();
}

absl::Status LazyImage::Pad(const Padding& padding) {
  const Size padded{size().width + padding.left + padding.right,
                    size().height + padding.top + padding.bottom};
  if (padded == size()) return absl::OkStatus();
  FL_RETURN_IF_ERROR(CheckImageSize(padded.width, padded.height));
  FL_ASSIGN_OR_RETURN(const Image inner, Materialize());
  Image outer = AllocateImage(padded, channels(), buffers_);
  PadInto(inner.view, padding, padded, outer.storage.data());
  Restart(std::move(outer));
  if (padding.mode == Padding::Mode::kConstant) ++fills_;
  return absl::OkStatus();
}

absl::StatusOr<Image> LazyImage::Pixels(int reduction, const Rect& region) {
  if (source_ != nullptr) return source_->Pixels(reduction, region);
  return Image{pixels_.storage, pixels_.view.Crop(region)};
}

absl::StatusOr<Image> LazyImage::Materialize() {
  if (!resized_ && !mirror_) return Pixels(1, crop_);
  Image image = AllocateImage(size(), channels(), buffers_);
  FL_RETURN_IF_ERROR(WriteTo({.data = image.storage.data(), .planar = false}));
  return image;
}

// The most that the source can shrink itself while the crop keeps twice the output's size.
int LazyImage::Reduction() const {
  int reduction = picture_.max_reduction;
  while (reduction > 1 && (crop_.width < 2 * reduction * resized_->width ||
                           crop_.height < 2 * reduction * resized_->height)) {
    reduction /= 2;
  }
  return reduction;
}

absl::Status LazyImage::WriteTo(PixelSink sink) {
  sink.mirror = mirror_;
  if (!resized_) {
    FL_ASSIGN_OR_RETURN(const Image pixels, Pixels(1, crop_));
    WritePixels(pixels.view, sink);
    return absl::OkStatus();
  }
  const int reduction = Reduction();
  const Size reduced = picture_.ReducedSize(reduction);
  const int x_offset = picture_.x_reversed ? reduced.width * reduction - picture_.size.width : 0;
  const int y_offset = picture_.y_reversed ? reduced.height * reduction - picture_.size.height : 0;
  const double scale = 1.0 / reduction;
  const Box box{(crop_.x + x_offset) * scale, (crop_.y + y_offset) * scale, crop_.width * scale,
                crop_.height * scale};
  const Resampling resampling{reduced, box, *resized_, window_};
  FL_ASSIGN_OR_RETURN(const Image pixels, Pixels(reduction, SourceRegion(resampling)));
  Resample(pixels.view, resampling, sink);
  return absl::OkStatus();
}

}  // namespace feedline
