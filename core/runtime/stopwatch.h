// Adds up spans of time. Not thread-safe.
#pragma once

#include <optional>

#include "core/runtime/mutex.h"

namespace feedline {

class Stopwatch {
 public:
  // Starting a running stopwatch, or stopping a stopped one, does nothing.
  void Start() {
    if (!since_) since_ = Clock::now();
  }

  void Stop() {
    total_ = elapsed();
    since_.reset();
  }

  bool running() const { return since_.has_value(); }

  // Includes the span that is running.
  Duration elapsed() const { return since_ ? total_ + (Clock::now() - *since_) : total_; }

 private:
  Duration total_{};
  std::optional<Clock::time_point> since_;
};

}  // namespace feedline
