// Assertions on absl::Status and absl::StatusOr.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "core/runtime/status_macros.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace feedline {

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// EXPECT_TRUE(FailsWith(result, absl::StatusCode::kDataLoss, "a.jpg"))
template <typename Result>
testing::AssertionResult FailsWith(const Result& result, absl::StatusCode code,
                                   const std::string& text = "") {
  const absl::Status status = StatusOf(result);
  if (status.code() == code && std::string(status.message()).find(text) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure()
         << "expected " << code << " with \"" << text << "\", got " << status;
}

}  // namespace feedline

#define ASSERT_OK(expression) ASSERT_EQ(::feedline::StatusOf(expression), absl::OkStatus())
#define EXPECT_OK(expression) EXPECT_EQ(::feedline::StatusOf(expression), absl::OkStatus())

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define ASSERT_OK_AND_ASSIGN(target, ...)               \
  auto FL_CONCAT(fl_result_, __LINE__) = (__VA_ARGS__); \
  ASSERT_OK(FL_CONCAT(fl_result_, __LINE__));           \
  target = *std::move(FL_CONCAT(fl_result_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)
