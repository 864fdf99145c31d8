// Early returns for absl::Status and absl::StatusOr.
#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define FL_RETURN_IF_ERROR(expression)                            \
  do {                                                            \
    if (absl::Status fl_status = (expression); !fl_status.ok()) { \
      return fl_status;                                           \
    }                                                             \
  } while (false)

#define FL_CONCAT_INNER(a, b) a##b
#define FL_CONCAT(a, b) FL_CONCAT_INNER(a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define FL_ASSIGN_OR_RETURN(target, ...)                                                      \
  auto FL_CONCAT(fl_result_, __LINE__) = (__VA_ARGS__);                                       \
  if (!FL_CONCAT(fl_result_, __LINE__).ok()) return FL_CONCAT(fl_result_, __LINE__).status(); \
  target = *std::move(FL_CONCAT(fl_result_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)
