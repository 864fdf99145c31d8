// Parses the Python literals that a .npy header is written in.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace feedline {

struct PythonLiteral {
  enum class Kind : uint8_t { kBool, kInteger, kString, kTuple, kList, kDict };

  Kind kind = Kind::kInteger;
  int64_t number = 0;                // Never negative. 0 or 1 for a bool.
  std::string text;                  // Escapes are resolved, to UTF-8.
  std::vector<PythonLiteral> items;  // A dict's keys and values alternate.

  // A dict's value for `key`, or null.
  const PythonLiteral* Find(absl::string_view key) const;
};

// Nothing unless `text` is one such literal, with only white space around it.
std::optional<PythonLiteral> ParsePythonLiteral(absl::string_view text);

}  // namespace feedline
