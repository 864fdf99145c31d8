#include "core/spec/errors.h"

#include <bit>
#include <cstdint>

#include "absl/strings/str_format.h"

namespace feedline {
namespace {

// The length of the printable character at the start of `text`, or 0.
size_t PrintableLength(absl::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t length = std::countl_one(lead);
  if (length == 0) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  char32_t code = lead & (0x7f >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (text[i] & 0x3f);
  }
  constexpr char32_t kSmallest[] = {0xa0, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  return code >= kSmallest[length - 2] && code <= 0x10ffff && !surrogate ? length : 0;
}

}  // namespace

absl::Status WithContext(const absl::Status& status, absl::string_view context) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(context, ": ", status.message())};
}

std::string Printable(absl::string_view text) {
  std::string out;
  while (!text.empty()) {
    if (const size_t length = PrintableLength(text)) {
      out.append(text.data(), length);
      text.remove_prefix(length);
    } else {
      absl::StrAppendFormat(&out, "\\x%02x", static_cast<uint8_t>(text[0]));
      text.remove_prefix(1);
    }
  }
  return out;
}

std::string Quoted(absl::string_view text) {
  constexpr size_t kEachEnd = 200;
  if (text.size() <= 2 * kEachEnd) return absl::StrCat("'", Printable(text), "'");
  return absl::StrCat("'", Printable(text.substr(0, kEachEnd)), "...",
                      Printable(text.substr(text.size() - kEachEnd)), "'");
}

}  // namespace feedline
