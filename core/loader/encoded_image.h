// One sample's image file as a source of pixels: from the cache where it has them, and otherwise
// decoded as far as needed. The bytes are the same either way.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "core/loader/image_cache.h"
#include "core/ops/op.h"

namespace feedline {

class EncodedImage : public ImageSource {
 public:
  using ReadFile = absl::FunctionRef<absl::StatusOr<Buffer>()>;

  // `read` is called at most once, and only if the cache can't serve. All the references must
  // outlive the object.
  EncodedImage(ImageShelf& shelf, int64_t index, ReadFile read, BufferPool& buffers)
      : shelf_(shelf), index_(index), read_(read), buffers_(buffers) {}

  // Must succeed before the rest is used.
  absl::Status Open(const DecodeOptions& options);

  const Picture& picture() const override { return picture_; }
  absl::StatusOr<Image> Pixels(int reduction, const Rect& region) override;

  Duration decode_time() const { return decode_time_; }

 private:
  absl::Status Read();
  absl::StatusOr<Image> Decode(const ImageShelf::Variant& variant, const Rect& region);
  absl::StatusOr<Image> DecodeOrAdmit(const ImageShelf::Variant& variant, const Rect& region);

  ImageShelf& shelf_;
  const int64_t index_;
  const ReadFile read_;
  BufferPool& buffers_;

  std::optional<Buffer> file_;
  ImageShelf::Notes notes_;
  bool seen_before_ = false;
  int orientation_ = 1;
  Picture picture_;
  Duration decode_time_{};
};

}  // namespace feedline
