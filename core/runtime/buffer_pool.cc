#include "core/runtime/buffer_pool.h"

namespace feedline {

BufferPool::BufferPool(size_t) {}
BufferPool::~BufferPool() = default;
Buffer BufferPool::Acquire(size_t size) { return Buffer::Allocate(size); }

}  // namespace feedline
