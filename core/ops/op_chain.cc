#include "core/ops/op_chain.h"

#include <algorithm>
#include <utility>

#include "core/spec/errors.h"
#include "core/spec/limits.h"

namespace feedline {
namespace {

// A tensor in `destination` if there is one, or else in new memory.
Tensor Place(DType dtype, Shape shape, Buffer destination, BufferPool& buffers) {
  if (destination.data() == nullptr) destination = buffers.Acquire(ByteSize(dtype, shape).value());
  return {dtype, std::move(shape), std::move(destination)};
}

}  // namespace

Shape OpChain::ImageShape(int64_t height, int64_t width, int64_t channels) const {
  return planar_ ? Shape{channels, height, width} : Shape{height, width, channels};
}

absl::StatusOr<Tensor> OpChain::Run(ImageSource& source, const Rng& rng, Buffer destination,
                                    BufferPool& buffers) const {
  return RunOnImage({source, buffers}, rng, std::move(destination), buffers);
}

absl::StatusOr<Tensor> OpChain::Run(Tensor value, const Rng& rng, Buffer destination,
                                    BufferPool& buffers) const {
  if (moves_pixels_) {
    if (value.buffer.size() == 0) return BadSample("the image has no pixels");
    return RunOnImage({AsImage(value, buffers), buffers}, rng, std::move(destination), buffers);
  }
  if (is_image_ && value.shape.size() == 2) {
    value.shape = ImageShape(value.shape[0], value.shape[1], 1);
  }
  return RunOnValues(std::move(value), widening_.has_value(), std::move(destination), buffers);
}

Tensor OpChain::RunOnStack(Tensor stack, BufferPool& buffers) const {
  stack.shape.resize(1);
  stack.shape.insert(stack.shape.end(), output_.shape.begin(), output_.shape.end());
  return RunOnValues(std::move(stack), widening_.has_value(), {}, buffers);
}

Image OpChain::AsImage(const Tensor& array, BufferPool& buffers) const {
  const Shape& shape = array.shape;
  const int height = shape[input_planar_ ? 1 : 0];
  const int width = shape[input_planar_ ? 2 : 1];
  const int channels = shape.size() == 2 ? 1 : shape[input_planar_ ? 0 : 2];
  Buffer pixels = array.buffer;
  if (input_planar_ && channels > 1) {
    pixels = buffers.Acquire(array.buffer.size());
    const uint8_t* from = array.buffer.data();
    uint8_t* const end = pixels.data() + pixels.size();
    for (int channel = 0; channel < channels; ++channel) {
      for (uint8_t* to = pixels.data() + channel; to < end; to += channels) *to = *from++;
    }
  }
  return {pixels, {pixels.data(), {width, height}, channels, ptrdiff_t{width} * channels}};
}

absl::StatusOr<Tensor> OpChain::RunOnImage(LazyImage image, const Rng& rng, Buffer destination,
                                           BufferPool& buffers) const {
  for (const GeometryStage& stage : geometry_) {
    Rng draws = rng.For(stage.draw_key);
    const int fills = image.fills();
    FL_RETURN_IF_ERROR(WithContext(stage.op->Apply(image, draws), stage.name));
    if (!stage.may_fill && image.fills() > fills) {
      return InvalidPipeline(stage.name,
                             " pads this image, so put it before ToDtype and Normalize");
    }
  }
  Shape shape = ImageShape(image.size().height, image.size().width, image.channels());
  if (const int64_t bytes = ByteSize(output_.dtype, shape).value(); bytes > kMaxSampleBytes) {
    return LimitExceeded("the image would take ", bytes, " bytes, and the limit is ",
                         kMaxSampleBytes);
  }
  Tensor pixels = Place(widening_ ? DType::kFloat32 : DType::kUint8, std::move(shape),
                        values_.empty() ? std::exchange(destination, {}) : Buffer(), buffers);
  FL_RETURN_IF_ERROR(image.WriteTo({.data = pixels.buffer.data(),
                                    .planar = planar_,
                                    .widening = widening_ ? &*widening_ : nullptr}));
  return RunOnValues(std::move(pixels), /*widen=*/false, std::move(destination), buffers);
}

Tensor OpChain::RunOnValues(Tensor value, bool widen, Buffer destination,
                            BufferPool& buffers) const {
  const int64_t run = ChannelRun(value.shape, planar_);
  const auto next = [&](DType dtype, bool last) {
    return Place(dtype, value.shape, last ? std::exchange(destination, {}) : Buffer(), buffers);
  };
  if (widen) {
    Tensor out = next(DType::kFloat32, values_.empty());
    Widen(*widening_, run, 0, value.buffer.size(), value.buffer.data(), out.values<float>().data());
    value = std::move(out);
  }
  for (const ValueStage& stage : values_) {
    Tensor out = next(stage.dtype, &stage == &values_.back());
    stage.op->Apply(value, run, out);
    value = std::move(out);
  }
  if (destination.data() != nullptr) {
    std::copy_n(value.buffer.data(), value.buffer.size(), destination.data());
    value.buffer = std::move(destination);
  }
  return value;
}

}  // namespace feedline
