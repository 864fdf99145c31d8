// An image with crops, a resize and a flip that have been asked for but not yet done.
//
// This is where neighbouring ops fuse: any run of them becomes crop, resize, crop, flip, and then
// costs one partial decode and one pass over the pixels. Only a second resize or padding forces an
// intermediate image.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "core/image/pixel_sink.h"
#include "core/ops/image_source.h"
#include "core/runtime/buffer_pool.h"

namespace feedline {

struct Padding {
  enum class Mode : uint8_t { kConstant, kEdge, kReflect, kSymmetric };
  int left = 0;
  int top = 0;
  int right = 0;
  int bottom = 0;
  Mode mode = Mode::kConstant;
  std::array<uint8_t, 4> fill = {};  // By channel.
};

class LazyImage {
 public:
  // `source` and `buffers` must outlive the image.
  LazyImage(ImageSource& source, BufferPool& buffers);
  LazyImage(Image pixels, BufferPool& buffers);

  Size size() const { return resized_ ? window_.size() : crop_.size(); }
  int channels() const { return picture_.channels; }

  // `rect` must lie inside the image.
  void Crop(Rect rect);
  absl::Status Resize(Size size);
  void Mirror() { mirror_ = !mirror_; }
  absl::Status Pad(const Padding& padding);

  // How often padding has brought in pixels of a constant value.
  int fills() const { return fills_; }

  // Does the work. `sink.mirror` is set here.
  absl::Status WriteTo(PixelSink sink);

 private:
  void Restart(Image pixels);
  absl::StatusOr<Image> Pixels(int reduction, const Rect& region);
  absl::StatusOr<Image> Materialize();
  int Reduction() const;

  ImageSource* source_ = nullptr;  // Null once `pixels_` holds the picture.
  Image pixels_;
  BufferPool& buffers_;
  Picture picture_;
  Rect crop_;                    // Of the picture.
  std::optional<Size> resized_;  // What the crop is stretched to.
  Rect window_;                  // Of the stretched crop.
  bool mirror_ = false;
  int fills_ = 0;
};

}  // namespace feedline
