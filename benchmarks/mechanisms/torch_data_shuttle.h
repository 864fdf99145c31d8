// libtorch's DataShuttle, kept in a file of its own because its headers do not compile as C++20.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace feedline {

// A job is its cost in microseconds.
class TorchDataShuttle {
 public:
  // If `ordered`, results pass through the sequencer that libtorch's DataLoader uses by default.
  TorchDataShuttle(size_t capacity, bool ordered);
  ~TorchDataShuttle();

  void Push(int64_t job);
  int64_t Pop();
  void Stop(size_t workers);

  // A worker's loop, until Stop.
  void Work();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace feedline
