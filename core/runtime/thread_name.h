// Names threads for debuggers, profilers and `top`.
#pragma once

#include <pthread.h>

#include <cstddef>
#include <string>

namespace feedline {

// Names the calling thread, with as much of `name` as Linux keeps.
inline void SetThreadName(const std::string& name) {
  constexpr size_t kMaxLength = 15;
  pthread_setname_np(pthread_self(), name.substr(0, kMaxLength).c_str());
}

}  // namespace feedline
