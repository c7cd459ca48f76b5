// Random pairs, saved in random ways, must be read back as they were made.

#include <fmt/format.h>

#include <array>

#include "data/base/random.h"
#include "tests/support/checks.h"
#include "tests/support/pairs.h"

namespace onmt::test {
namespace {

using std::string_literals::operator""s;

constexpr std::uint64_t kSeeds = 150;

struct Sentence {
  std::string saved;
  std::string expected;
};

class Writer {
 public:
  explicit Writer(std::uint64_t seed) : random_(seed) {}

  bool flips(std::uint64_t sides = 2) { return random_.below(sides) == 0; }
  const std::string& pick(const Tokens& choices) { return choices[random_.below(choices.size())]; }

  // Now and then enough to cross the edges of the readers' buffers.
  std::vector<BothSides<Sentence>> pairs(Tokens odd_spaces) {
    odd_spaces.insert(odd_spaces.end(), {"\u0085", "\u2028", "\u2029"});
    std::vector<BothSides<Sentence>> made(flips(15) ? 4000 : 20 + random_.below(30));
    for (auto& pair : made) pair = {sentence(odd_spaces), sentence(odd_spaces)};
    return made;
  }

  // The lines end in LF, and a line that holds a CR needs that to stay.
  void save(const Path& path, std::string text) {
    const bool has_cr = text.find('\r') != std::string::npos;
    const std::string end = pick({"\n", "\r\n", "\r\r\n", has_cr ? "\n" : "\r"});
    text += pick({"", "", "\n", " \n\n"});
    if (flips(4)) text.pop_back();
    text = replace_all(text, "\n", end);
    const std::string encoding = pick({"UTF-8", "UTF-8", "UTF-16LE", "UTF-16BE", "UTF-32LE"});
    text = encoded_as(encoding.c_str(), (flips() || encoding == "UTF-32LE" ? "\uFEFF" : "") + text);
    const std::array packers{gzip, zstd, xz};
    write_file(path, flips() ? text : packers.at(random_.below(3))(text));
  }

 private:
  Sentence sentence(const Tokens& odd_spaces) {
    static const Tokens words{"the", "Bär",  "дом",   "猫",   "🙂",       "\"so\"", "a,", "b;",
                              "\"",  "</s>", "&amp;", "'tis", "x\u00a0y", "\\n",    "#",  "12"};
    Sentence made{.saved = pick({"word", "\"Quoted\" start", "Ünd"})};
    made.expected = made.saved;
    for (std::uint64_t count = 1 + random_.below(8); count > 0; --count) {
      const std::string word = pick(words);
      made.saved += (flips(12) ? pick(odd_spaces) : " ") + word;
      made.expected += ' ' + word;
    }
    return made;
  }

  Random random_;
};

void check_read_back(const std::vector<BothSides<Sentence>>& pairs, const CorpusInput& input) {
  const Tokens read = read_all(input).pairs;
  REQUIRE(read.size() == pairs.size());
  for (std::size_t at = 0; at < pairs.size(); ++at) {
    const std::string expected = pairs[at].source.expected + '|' + pairs[at].target.expected;
    if (read[at] != expected) FAIL("pair " << at << " is " << read[at] << ", not " << expected);
  }
}

TEST_CASE_METHOD(ScratchFolder, "paired files give their pairs, however each is saved") {
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
    CAPTURE(seed);
    Writer writer(seed);
    const auto pairs = writer.pairs({"\t", "\0"s, writer.flips() ? "\r" : " "});
    for (const Side side : kSides) {
      std::string text;
      for (const auto& pair : pairs) text += pair[side].saved + '\n';
      writer.save(side_name(side), text);
    }
    check_read_back(pairs, {.files = {"src", "tgt"}});
  }
}

TEST_CASE_METHOD(ScratchFolder, "a table gives its pairs, however it is saved") {
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
    CAPTURE(seed);
    Writer writer(seed);
    const bool is_exported = writer.flips();
    const bool quotes_all = writer.flips();
    const std::string gap = is_exported ? writer.pick({"\t", "\t", ",", ";"}) : "\t";
    const auto cell = [&](const std::string& text) {
      const bool needs_quotes =
          quotes_all || text.find_first_of("\"\t\n" + gap) != std::string::npos;
      return is_exported && needs_quotes ? '"' + replace_all(text, "\"", "\"\"") + '"' : text;
    };
    const bool has_ids = writer.flips();
    const std::string tail = writer.flips() ? gap : "";
    const auto row = [&](const std::string& id, const std::string& left, const std::string& right) {
      return fmt::format("{}{}{}{}{}\n", has_ids ? id + gap : "", cell(left), gap, cell(right),
                         tail);
    };
    std::string text = writer.flips() ? row("ID", "English", "German") : "";
    const auto pairs = writer.pairs(is_exported ? Tokens{"\t"} : Tokens{});
    for (const auto& [source, target] : pairs) {
      text += row(std::to_string(text.size()), source.saved, target.saved);
    }
    writer.save("table", text);
    check_read_back(pairs, {.format = &tsv_format(), .files = {"table"}});
  }
}

TEST_CASE_METHOD(ScratchFolder, "a translation memory gives its pairs, however it is saved") {
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
    CAPTURE(seed);
    Writer writer(seed);
    const std::string gap = writer.pick({"", "\n  "});
    const auto variant = [&](const Tokens& languages, const std::string& text) {
      const std::string escaped = replace_all(replace_all(text, "&", "&amp;"), "<", "&lt;");
      return fmt::format("<tuv xml:lang=\"{}\">{}<seg>{}{}</seg></tuv>{}", writer.pick(languages),
                         gap, writer.flips() ? escaped : "<![CDATA[" + text + "]]>",
                         writer.pick({"", "<ph>{1}</ph>", "<!-- note -->"}), gap);
    };
    std::string text =
        writer.pick({"", "<?xml version='1.0' encoding='UTF-16'?>\n"}) + "<tmx><body>";
    const auto pairs = writer.pairs({"\t"});
    for (const auto& [source, target] : pairs) {
      Tokens variants{variant({"en", "EN-us"}, source.saved),
                      variant({"de", "de_AT"}, target.saved)};
      if (writer.flips()) std::swap(variants[0], variants[1]);
      text += "<tu>" + variants[0] + variants[1] + "</tu>" + gap;
    }
    writer.save("memory", text + "</body></tmx>\n");
    check_read_back(pairs,
                    {.format = &tmx_format(), .files = {"memory"}, .languages = {"en", "de"}});
  }
}

}  // namespace
}  // namespace onmt::test
