#include "core/sources/python_literal.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "core/sources/utf8.h"

namespace feedline {
namespace {

using Kind = PythonLiteral::Kind;

constexpr int kMaxDepth = 32;

class Parser {
 public:
  explicit Parser(absl::string_view text) : rest_(text) {}

  bool AtEnd() const { return absl::StripAsciiWhitespace(rest_).empty(); }

  std::optional<PythonLiteral> Parse(int depth) {
    if (depth > kMaxDepth) return std::nullopt;
    if (Take("{")) return Items(Kind::kDict, "}", depth);
    if (Take("[")) return Items(Kind::kList, "]", depth);
    if (Take("(")) return Items(Kind::kTuple, ")", depth);
    if (Take("True")) return PythonLiteral{Kind::kBool, 1};
    if (Take("False")) return PythonLiteral{Kind::kBool, 0};
    // Python 2 wrote u'text' and 12L.
    if (Take("'") || Take("u'")) return String("'");
    if (Take("\"") || Take("u\"")) return String("\"");
    return Integer();
  }

 private:
  bool Take(absl::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::ConsumePrefix(&rest_, token);
  }

  absl::string_view TakeBytes(size_t count) {
    const absl::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::optional<PythonLiteral> Items(Kind kind, absl::string_view closer, int depth) {
    PythonLiteral result{kind};
    while (true) {
      const bool wants_value = kind == Kind::kDict && result.items.size() % 2 == 1;
      if (!wants_value && Take(closer)) return result;
      std::optional<PythonLiteral> item = Parse(depth + 1);
      if (!item) return std::nullopt;
      result.items.push_back(*std::move(item));
      const bool was_key = kind == Kind::kDict && !wants_value;
      if (!was_key && Take(closer)) return result;
      if (!Take(was_key ? ":" : ",")) return std::nullopt;
    }
  }

  std::optional<PythonLiteral> Integer() {
    PythonLiteral result{Kind::kInteger};
    if (!absl::SimpleAtoi(TakeBytes(rest_.find_first_not_of("0123456789")), &result.number)) {
      return std::nullopt;
    }
    Take("L");
    return result;
  }

  std::optional<PythonLiteral> String(absl::string_view quote) {
    PythonLiteral result{Kind::kString};
    while (!rest_.empty()) {
      if (absl::ConsumePrefix(&rest_, quote)) return result;
      const char next = TakeBytes(1)[0];
      if (next != '\\') {
        result.text.push_back(next);
      } else if (rest_.empty() || !Escape(TakeBytes(1)[0], result.text)) {
        break;
      }
    }
    return std::nullopt;
  }

  // The escapes that repr writes.
  bool Escape(char letter, std::string& out) {
    constexpr absl::string_view kLetters = "\\'\"nrt", kMeanings = "\\'\"\n\r\t";
    if (const size_t at = kLetters.find(letter); at != kLetters.npos) {
      out.push_back(kMeanings[at]);
      return true;
    }
    const size_t digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    uint32_t code = 0;
    return absl::SimpleHexAtoi(TakeBytes(digits), &code) && AppendUtf8(code, out);
  }

  absl::string_view rest_;
};

}  // namespace

const PythonLiteral* PythonLiteral::Find(absl::string_view key) const {
  for (size_t i = 0; kind == Kind::kDict && i < items.size(); i += 2) {
    if (items[i].kind == Kind::kString && items[i].text == key) return &items[i + 1];
  }
  return nullptr;
}

std::optional<PythonLiteral> ParsePythonLiteral(absl::string_view text) {
  Parser parser(text);
  std::optional<PythonLiteral> literal = parser.Parse(0);
  if (!parser.AtEnd()) return std::nullopt;
  return literal;
}

}  // namespace feedline
