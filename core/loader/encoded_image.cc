#include "core/loader/encoded_image.h"

#include <algorithm>
#include <utility>

#include "core/runtime/status_macros.h"

namespace feedline {
namespace {

// Smaller photos are always decoded at full size, where they match Pillow most closely.
constexpr int64_t kDctScalingPixels = 1'500'000;

}  // namespace

absl::Status EncodedImage::Read() {
  if (!file_) {
    FL_ASSIGN_OR_RETURN(file_, read_());
  }
  return absl::OkStatus();
}

absl::Status EncodedImage::Open(const DecodeOptions& options) {
  if (ImageShelf::Lookup kept = shelf_.Find(index_); kept.notes) {
    notes_ = *std::move(kept.notes);
    seen_before_ = true;
  } else {
    FL_RETURN_IF_ERROR(Read());
    FL_ASSIGN_OR_RETURN(notes_.header, ReadImageHeader(*file_));
  }
  const ImageHeader& header = notes_.header;
  const int turn = orientation_ = options.apply_exif ? header.orientation : 1;
  const bool large = int64_t{header.size.width} * header.size.height > kDctScalingPixels;
  picture_ = {
      .size = turn >= 5 ? Size{header.size.height, header.size.width} : header.size,
      .channels = static_cast<int>(options.mode.value_or(header.mode)),
      .max_reduction = options.dct_scaling && large ? header.max_reduction : 1,
      .x_reversed = turn == 2 || turn == 3 || turn == 6 || turn == 7,
      .y_reversed = turn == 3 || turn == 4 || turn == 7 || turn == 8,
  };
  return absl::OkStatus();
}

absl::StatusOr<Image> EncodedImage::Pixels(int reduction, const Rect& region) {
  const ImageShelf::Variant variant{static_cast<ColorMode>(picture_.channels), reduction,
                                    orientation_};
  if (std::optional<Image> whole = shelf_.FindPixels(index_, variant)) {
    return Image{std::move(whole->storage), whole->view.Crop(region)};
  }
  FL_RETURN_IF_ERROR(Read());
  const Deadline start = Clock::now();
  absl::StatusOr<Image> image = DecodeOrAdmit(variant, region);
  decode_time_ += Clock::now() - start;
  return image;
}

// An image is admitted the second time that it is read. The first pass then runs at the speed of
// decoding crops, and data that is read only once takes no room.
absl::StatusOr<Image> EncodedImage::DecodeOrAdmit(const ImageShelf::Variant& variant,
                                                  const Rect& region) {
  const Size size = picture_.ReducedSize(variant.reduction);
  const ptrdiff_t stride = ptrdiff_t{size.width} * picture_.channels;
  const std::optional<Buffer> memory =
      seen_before_ ? shelf_.Reserve(index_, variant, stride * size.height) : std::nullopt;
  if (!memory) return Decode(variant, region);

  FL_ASSIGN_OR_RETURN(Image whole, Decode(variant, {0, 0, size.width, size.height}));
  for (int y = 0; y < size.height; ++y) {
    std::copy_n(whole.view.row(y), stride, memory->data() + y * stride);
  }
  shelf_.Publish(index_, variant, {*memory, {memory->data(), size, picture_.channels, stride}});
  return Image{std::move(whole.storage), whole.view.Crop(region)};
}

absl::StatusOr<Image> EncodedImage::Decode(const ImageShelf::Variant& variant, const Rect& region) {
  const DecodeRequest request{variant.mode, variant.reduction, variant.orientation, region};
  const bool had_hints = notes_.hints != nullptr;
  FL_ASSIGN_OR_RETURN(Image image,
                      DecodeImage(*file_, notes_.header, request, buffers_, &notes_.hints));
  if (!had_hints) shelf_.Remember(index_, notes_);
  return image;
}

}  // namespace feedline
