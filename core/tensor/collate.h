// Stacks samples' tensors into one, and takes such a stack apart.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "core/runtime/buffer_pool.h"
#include "core/tensor/tensor.h"

namespace feedline {

// An uninitialised stack of `count` arrays, whose size must be known and within bounds.
Tensor AllocateStack(DType dtype, const Shape& row_shape, int64_t count, BufferPool& buffers);

// One sample of a stack. It shares the stack's memory.
Tensor Row(const Tensor& stack, int64_t index);

// The first of `rows` whose type or shape differs from the first one's.
std::optional<size_t> FindUnstackable(absl::Span<const Tensor> rows);

// `rows` must be arrays, at least one, and all alike.
Tensor Stack(absl::Span<const Tensor> rows, BufferPool& buffers);

}  // namespace feedline
