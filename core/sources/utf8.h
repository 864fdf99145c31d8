// One character to or from UTF-8.
#pragma once

#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace feedline {

// False, with nothing added, for a surrogate or a value past U+10FFFF.
bool AppendUtf8(char32_t code, std::string& out);

// Removes the first character of `text`, which must not be empty. Removes and returns nothing if
// the bytes there aren't UTF-8.
std::optional<char32_t> TakeUtf8(absl::string_view& text);

}  // namespace feedline
