#include "core/tensor/collate.h"

#include <algorithm>

namespace feedline {

Tensor AllocateStack(DType dtype, const Shape& row_shape, int64_t count, BufferPool& buffers) {
  Tensor stack{dtype, row_shape};
  stack.shape.insert(stack.shape.begin(), count);
  stack.buffer = buffers.Acquire(ByteSize(dtype, stack.shape).value());
  return stack;
}

Tensor Row(const Tensor& stack, int64_t index) {
  const size_t bytes = stack.buffer.size() / stack.shape.front();
  return {stack.dtype, Shape(stack.shape.begin() + 1, stack.shape.end()),
          stack.buffer.Slice(index * bytes, bytes)};
}

std::optional<size_t> FindUnstackable(absl::Span<const Tensor> rows) {
  for (size_t i = 1; i < rows.size(); ++i) {
    if (rows[i].dtype != rows[0].dtype || rows[i].shape != rows[0].shape) return i;
  }
  return std::nullopt;
}

Tensor Stack(absl::Span<const Tensor> rows, BufferPool& buffers) {
  Tensor stack = AllocateStack(rows[0].dtype, rows[0].shape, rows.size(), buffers);
  uint8_t* out = stack.buffer.data();
  for (const Tensor& row : rows) out = std::copy_n(row.buffer.data(), row.buffer.size(), out);
  return stack;
}

}  // namespace feedline
