// Turns exceptions into statuses, where the runtime calls its users' code on threads of its own.
#pragma once

#include "absl/status/status.h"

namespace feedline {

// The exception being handled: kResourceExhausted for std::bad_alloc, and otherwise kInternal with
// the exception's message. Call it only inside a catch block.
absl::Status CurrentExceptionStatus();

}  // namespace feedline
