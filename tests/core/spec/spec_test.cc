#include <cmath>

#include "core/spec/arguments.h"
#include "core/spec/errors.h"
#include "tests/support/status_matchers.h"

namespace feedline {
namespace {

using testing::ElementsAre;
using testing::Optional;

constexpr absl::StatusCode kInvalid = absl::StatusCode::kInvalidArgument;

TEST(Printable, KeepsTextAndEscapesTheRest) {
  EXPECT_EQ(Printable("café 猫 🐈"), "café 猫 🐈");
  EXPECT_EQ(Printable("a\nb\x1b[0m"), "a\\x0ab\\x1b[0m");
  EXPECT_EQ(Printable("caf\xe9"), "caf\\xe9");
  EXPECT_EQ(Printable("\xc0\xaf"), "\\xc0\\xaf");           // Overlong.
  EXPECT_EQ(Printable("\xed\xa0\x80"), "\\xed\\xa0\\x80");  // A surrogate.
  EXPECT_EQ(Printable("\xc2\x9b"), "\\xc2\\x9b");           // A terminal's CSI.
  EXPECT_LT(Quoted(std::string(100'000, 'x')).size(), 500);
}

TEST(ArgumentReader, ReadsEachKind) {
  const Arguments arguments = {
      {"flag", true},       {"one", 3},        {"pair", Value::List{1, 2.5}},
      {"mode", "BiLinear"}, {"none", Value()}, {"names", "cat"}};
  ArgumentReader reader("Op", arguments);
  EXPECT_EQ(reader.Bool("flag"), true);
  EXPECT_THAT(reader.Integers("one", 0, 9, {1, 2}), Optional(ElementsAre(3)));
  EXPECT_THAT(reader.Numbers("pair", 0, 9), Optional(ElementsAre(1, 2.5)));
  EXPECT_EQ(reader.Choice("mode", {"nearest", "bilinear"}), 1);
  EXPECT_EQ(reader.Integer("none", 0, 9), std::nullopt);
  EXPECT_THAT(reader.Strings("names"), Optional(ElementsAre("cat")));
  EXPECT_OK(reader.Finish());
}

TEST(ArgumentReader, NamesTheArgumentAndWhatItMustBe) {
  for (const Value& wrong : {Value(2.5), Value(10), Value("3"), Value(true), Value(std::nan("")),
                             Value(Value::List{1, 2})}) {
    const Arguments arguments = {{"size", wrong}};
    ArgumentReader reader("Op", arguments);
    EXPECT_EQ(reader.Integer("size", 1, 9), std::nullopt);
    EXPECT_TRUE(FailsWith(reader.Finish(), kInvalid,
                          "Op: size must be a whole number from 1 to 9, not " + wrong.Text()));
  }
}

TEST(ArgumentReader, RefusesUnknownAndMissingArguments) {
  const Arguments arguments = {{"sise", 3}};
  ArgumentReader reader("Op", arguments);
  reader.Integer("size", 1, 9);
  EXPECT_TRUE(FailsWith(reader.Finish(), kInvalid, "no argument 'sise'; it takes size"));
  reader.Require("size");
  EXPECT_TRUE(FailsWith(reader.Finish(), kInvalid, "Op needs the argument size"));
}

}  // namespace
}  // namespace feedline
