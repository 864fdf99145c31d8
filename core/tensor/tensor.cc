#include "core/tensor/tensor.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace feedline {

std::optional<int64_t> ByteSize(DType dtype, const Shape& shape) {
  int64_t bytes = ElementSize(dtype);
  for (const int64_t length : shape) {
    if (length < 0 || __builtin_mul_overflow(bytes, length, &bytes)) return std::nullopt;
  }
  return bytes;
}

std::string ShapeText(const Shape& shape) {
  const auto append = [](std::string* out, int64_t length) {
    absl::StrAppend(out, length == kVaries ? "?" : absl::StrCat(length));
  };
  return absl::StrCat("[", absl::StrJoin(shape, ", ", append), "]");
}

Tensor Tensor::Allocate(DType dtype, Shape shape) {
  Buffer buffer = Buffer::Allocate(ByteSize(dtype, shape).value());
  return {dtype, std::move(shape), std::move(buffer)};
}

}  // namespace feedline
