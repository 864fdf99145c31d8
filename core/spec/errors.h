// Feedline's kinds of error, each carried by one status code in process and on the wire. A message
// says what was expected, what was found and what to do.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "core/runtime/status_macros.h"

namespace feedline {

// The request makes no sense for this dataset, or at all.
template <typename... Parts>
absl::Status InvalidPipeline(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// No such dataset or path, or it holds no samples.
template <typename... Parts>
absl::Status NotFound(const Parts&... parts) {
  return absl::NotFoundError(absl::StrCat(parts...));
}

// The stored bytes are damaged or of a kind that can't be read. Never a failed read.
template <typename... Parts>
absl::Status BadSample(const Parts&... parts) {
  return absl::DataLossError(absl::StrCat(parts...));
}

// The data, or saved state, differs from what the job began with.
template <typename... Parts>
absl::Status StateMismatch(const Parts&... parts) {
  return absl::FailedPreconditionError(absl::StrCat(parts...));
}

// A server or the storage failed; trying again may work.
template <typename... Parts>
absl::Status Unavailable(const Parts&... parts) {
  return absl::UnavailableError(absl::StrCat(parts...));
}

template <typename... Parts>
absl::Status PermissionDenied(const Parts&... parts) {
  return absl::PermissionDeniedError(absl::StrCat(parts...));
}

template <typename... Parts>
absl::Status LimitExceeded(const Parts&... parts) {
  return absl::ResourceExhaustedError(absl::StrCat(parts...));
}

// The same error with "context: " before its message.
absl::Status WithContext(const absl::Status& status, absl::string_view context);

// `text` with control characters and bytes that aren't UTF-8 written as \xNN, which makes it safe
// in a log line, a terminal and a protobuf string.
std::string Printable(absl::string_view text);

// Printable, shortened if very long, and in single quotes: for users' text inside a message.
std::string Quoted(absl::string_view text);

}  // namespace feedline
