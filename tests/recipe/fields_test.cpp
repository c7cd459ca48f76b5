#include "data/options/fields.h"
#include "data/base/file.h"
#include "tests/support/checks.h"

namespace onmt {
namespace {

enum class Filling : std::uint8_t { plain, sweet };

}  // namespace

template <>
inline constexpr std::string_view kNames<Filling> = "plain sweet";

namespace test {
namespace {

struct CakeOptions {
  bool is_iced = true;
  int tiers = 2;
  double salt = 1e-6;
  Filling filling = Filling::sweet;
  std::string shape = "round";
  Path picture;
  Words fruits;
  std::optional<std::size_t> candles;

  bool operator==(const CakeOptions&) const = default;
};

Fields<CakeOptions> cake_fields() {
  using namespace option_kinds;
  return {also_as("i", field("iced", &CakeOptions::is_iced, "Help.")),
          field("tiers", &CakeOptions::tiers, kPositive, "Help."),
          field("salt", &CakeOptions::salt, kShare, "Help."),
          refusing("sour", field("filling", &CakeOptions::filling, "Help.")),
          one_of("round square", field("shape", &CakeOptions::shape, "Help.")),
          field("picture", &CakeOptions::picture, "Help."),
          one_of("fig plum", field("fruits", &CakeOptions::fruits, "Help.")),
          field("candles", &CakeOptions::candles, "Help."),
          duration("baking", "A row without a member.")};
}

Settings cake_settings(const std::map<std::string, Words>& given) {
  const std::vector<OptionSpec> rows = cake_fields().options();
  Settings settings;
  settings.set_fallbacks(rows);
  for (const auto& [key, words] : given)
    settings.set(*find_option(rows, key), words, Origin::recipe, "here");
  return settings;
}

TEST_CASE("a field takes its type and its default from its member") {
  Words rows;
  for (const OptionSpec& row : cake_fields().options())
    rows.push_back(std::string(row.name) + '=' + row.fallback + ": " + describe_values(row));
  CHECK(rows == Words{"iced=true: true or false", "tiers=2: a whole number, at least 1",
                      "salt=1e-6: a number, at least 0 and at most 1",
                      "filling=sweet: one of plain, sweet", "shape=round: one of round, square",
                      "picture=: a path", "fruits=: a list out of fig, plum",
                      "candles=: a whole number, at least 0",
                      "baking=: a time such as 90s, 20m or 1h30m"});
  CHECK(cake_fields().begin()->option.letter == "i");
  CHECK(cake_fields().read(cake_settings({})) == CakeOptions{});
}

TEST_CASE("fields read the given values into their members") {
  const std::map<std::string, Words> given{{"iced", {"false"}},         {"tiers", {"3"}},
                                           {"salt", {"0.25"}},          {"filling", {"plain"}},
                                           {"shape", {"square"}},       {"picture", {"a b.png"}},
                                           {"fruits", {"plum", "fig"}}, {"candles", {"0"}}};
  const CakeOptions cake = cake_fields().read(cake_settings(given));
  CHECK(cake == CakeOptions{.is_iced = false,
                            .tiers = 3,
                            .salt = 0.25,
                            .filling = Filling::plain,
                            .shape = "square",
                            .picture = "a b.png",
                            .fruits = {"plum", "fig"},
                            .candles = 0});
}

TEST_CASE("a member whose option has no value stays as it was") {
  const CakeOptions cake = cake_fields().read(cake_settings({}), {.tiers = 9, .candles = 40});
  CHECK(cake.candles == 40U);
  CHECK(cake.tiers == 2);
}

TEST_CASE("a field refuses a wrong value, and says if it is only not implemented") {
  const auto refusal = [](const char* key, const char* word) {
    return error_of([&] { cake_settings({{key, {word}}}); });
  };
  CHECK(refusal("tiers", "0") == "here: tiers is '0', but must be a whole number, at least 1");
  CHECK(refusal("shape", "oval") == "here: shape is 'oval', but must be one of round, square");
  CHECK(refusal("filling", "sour") ==
        "here: filling is sour, which this release does not implement; it takes one of plain, "
        "sweet");
}

TEST_CASE("settings remember the default of a value that replaced it") {
  CHECK(cake_settings({{"tiers", {"3"}}}).fallback("tiers") == "2");
}

}  // namespace
}  // namespace test
}  // namespace onmt
