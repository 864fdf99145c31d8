#include "core/runtime/buffer.h"

#include <algorithm>
#include <new>

namespace feedline {

Buffer Buffer::Allocate(size_t size) {
  constexpr std::align_val_t kAlign{kAlignment};
  auto* data = static_cast<uint8_t*>(::operator new(size + kSlack, kAlign));
  return {{data, [](uint8_t* p) { ::operator delete(p, kAlign); }}, size};
}

Buffer Buffer::CopyOf(absl::string_view bytes) {
  Buffer buffer = Allocate(bytes.size());
  std::copy(bytes.begin(), bytes.end(), reinterpret_cast<char*>(buffer.data()));
  return buffer;
}

}  // namespace feedline
