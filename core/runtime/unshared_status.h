// Copies of an absl::Status share a reference count, which the packaged Abseil lowers out of
// ThreadSanitizer's sight. Copies that end on different threads are then reported as a race.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/strings/cord.h"
#include "absl/strings/string_view.h"

namespace feedline {

// An equal status that shares no memory with `status`, for handing a stored error to a thread.
inline absl::Status Unshared(const absl::Status& status) {
  absl::Status copy(status.code(), status.message());
  status.ForEachPayload([&](absl::string_view type, const absl::Cord& payload) {
    const std::string bytes(payload);
    copy.SetPayload(type, absl::Cord(absl::string_view(bytes)));
  });
  return copy;
}

}  // namespace feedline
