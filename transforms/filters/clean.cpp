// `clean`: drops pairs that look like noise. The reason is "clean." and the option's name.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "data/base/errors.h"
#include "data/base/unicode.h"
#include "transforms/filters/filters.h"

namespace onmt {
namespace {

struct CleanOptions {
  bool drops_equal_sides = true;
  bool drops_repeated_characters = true;
  bool drops_repeated_words = true;
  // A negative limit is unset. Its default then holds, but only for text with spaces between words.
  double min_token_length = -1;
  double max_token_length = -1;
  double max_ratio = -1;
  Tokens allowed_scripts;  // If empty, each side may use the scripts of its sample.
  Tokens banned_scripts;
  // What a sample of the corpus is written in.
  Tokens source_scripts;
  Tokens target_scripts;
  bool source_has_spaces = true;
  bool target_has_spaces = true;
};

TransformFields<CleanOptions> clean_fields() {
  using namespace option_kinds;
  using O = CleanOptions;
  return {
      {"src_eq_tgt", &O::drops_equal_sides, "clean: drop a pair whose sides are equal."},
      {"same_char", &O::drops_repeated_characters,
       "clean: drop a pair with the same non-digit four times running."},
      {"same_word", &O::drops_repeated_words,
       "clean: drop a pair with a word, or a phrase of up to 256 bytes, three times running."},
      {real("avg_tok_min", "", {},
            "clean: fewest characters per token, spaces included. Unset: 3, and no limit for a "
            "script without spaces."),
       &O::min_token_length},
      {real("avg_tok_max", "", {},
            "clean: most characters per token. Unset: 20, and no limit for a script without "
            "spaces."),
       &O::max_token_length},
      {real("src_tgt_ratio", "", kPositive,
            "clean: highest ratio of the sides' token counts, each plus 1. Unset: 2, and no limit "
            "for a script without spaces."),
       &O::max_ratio},
      {"scripts_ok", &O::allowed_scripts,
       "clean: the Unicode scripts allowed beside Common and Inherited. Unset: Latin, and for "
       "each side those that a sample is written in."},
      {"scripts_nok", &O::banned_scripts, "clean: scripts that are never allowed."},
      {"src_scripts", &O::source_scripts},
      {"tgt_scripts", &O::target_scripts},
      {"src_has_spaces", &O::source_has_spaces},
      {"tgt_has_spaces", &O::target_has_spaces}};
}

// Bounds the search for repeated words, whose time is quadratic in this length.
constexpr std::size_t kLongestRepeatedBytes = 256;

constexpr std::array kScriptsWithoutSpaces{USCRIPT_HAN,     USCRIPT_HIRAGANA, USCRIPT_KATAKANA,
                                           USCRIPT_THAI,    USCRIPT_LAO,      USCRIPT_KHMER,
                                           USCRIPT_MYANMAR, USCRIPT_TIBETAN};

bool repeats_character(std::string_view text) {
  UChar32 previous = -1;
  for (int run = 0; !text.empty();) {
    const UChar32 code = take_character(text).code;
    run = code == std::exchange(previous, code) ? run + 1 : 1;
    if (run == 4 && (code < '0' || code > '9')) return true;
  }
  return false;
}

// Whether a stretch that begins or ends with a space occurs three times running.
bool repeats_words(std::string_view text) {
  const auto repeats_from = [&](std::size_t begin, std::size_t length) {
    return begin + (3 * length) <= text.size() &&
           text.substr(begin, 2 * length) == text.substr(begin + length, 2 * length);
  };
  const auto next_space = [&](std::size_t at) { return text.find(' ', at + 1); };
  for (std::size_t first = text.find(' '); first < text.size(); first = next_space(first)) {
    for (std::size_t second = next_space(first); second < text.size();
         second = next_space(second)) {
      const std::size_t length = second - first;
      if (length > kLongestRepeatedBytes || second + length >= text.size()) break;
      if (text[second + length] != ' ') continue;
      if (repeats_from(first, length)) return true;
      if (first + 1 >= length && repeats_from(first + 1 - length, length)) return true;
    }
  }
  return false;
}

std::set<UScriptCode> scripts_named(const Tokens& names) {
  std::set<UScriptCode> scripts;
  for (const std::string& name : names) {
    const auto script = find_script(name);
    if (!script) throw UsageError(fmt::format("clean: Unicode has no script '{}'", name));
    scripts.insert(*script);
  }
  return scripts;
}

struct SideRules {
  double min_token_length;
  double max_token_length;
  std::set<UScriptCode> allowed;
  std::set<UScriptCode> banned;

  [[nodiscard]] bool allows_scripts_of(std::string_view text) const {
    UScriptCode last = USCRIPT_INVALID_CODE;
    while (!text.empty()) {
      const UScriptCode script = take_character(text).script();
      if (script == std::exchange(last, script)) continue;
      if (!allowed.contains(script) || banned.contains(script)) return false;
    }
    return true;
  }
};

double limit_or_default(double given, bool has_spaces, double by_default, double no_limit) {
  if (given >= 0) return given;
  return has_spaces ? by_default : no_limit;
}

SideRules side_rules(const CleanOptions& options, const Tokens& sampled_scripts, bool has_spaces) {
  SideRules rules{
      .min_token_length = limit_or_default(options.min_token_length, has_spaces, 3, 0),
      .max_token_length = limit_or_default(options.max_token_length, has_spaces, 20, INFINITY),
      .allowed = scripts_named(options.allowed_scripts.empty() ? sampled_scripts
                                                               : options.allowed_scripts),
      .banned = scripts_named(options.banned_scripts)};
  // Spaces, digits, punctuation and combining accents belong to every script.
  rules.allowed.insert({USCRIPT_COMMON, USCRIPT_INHERITED});
  return rules;
}

class Clean final : public Transform {
 public:
  explicit Clean(const TransformContext& context)
      : options_(clean_fields().read(context.options)),
        rules_{side_rules(options_, options_.source_scripts, options_.source_has_spaces),
               side_rules(options_, options_.target_scripts, options_.target_has_spaces)},
        max_ratio_(limit_or_default(options_.max_ratio,
                                    options_.source_has_spaces && options_.target_has_spaces, 2,
                                    INFINITY)) {}

  [[nodiscard]] std::string_view reason_to_drop(const TokenPair& pair) const override {
    if (options_.drops_equal_sides && pair.source == pair.target) return "clean.src_eq_tgt";
    const auto [fewer, more] = std::minmax({pair.source.size(), pair.target.size()});
    if (static_cast<double>(more + 1) > max_ratio_ * static_cast<double>(fewer + 1)) {
      return "clean.src_tgt_ratio";
    }
    const std::string_view reason = judge(pair.source, rules_.source);
    return reason.empty() ? judge(pair.target, rules_.target) : reason;
  }

 private:
  [[nodiscard]] std::string_view judge(const Tokens& tokens, const SideRules& rules) const {
    const std::string text = join_tokens(tokens);
    const double token_length =
        static_cast<double>(count_characters(text)) / static_cast<double>(tokens.size());
    if (token_length < rules.min_token_length) return "clean.avg_tok_min";
    if (token_length > rules.max_token_length) return "clean.avg_tok_max";
    if (!rules.allows_scripts_of(text)) return "clean.scripts";
    if (options_.drops_repeated_characters && repeats_character(text)) return "clean.same_char";
    return options_.drops_repeated_words && repeats_words(text) ? "clean.same_word" : "";
  }

  CleanOptions options_;
  BothSides<SideRules> rules_;
  double max_ratio_;
};

using LettersByScript = std::map<UScriptCode, std::uint64_t>;

void count_letters(std::string_view line, LettersByScript& counts) {
  while (!line.empty()) {
    const Character character = take_character(line);
    if (character.kind() == CharacterKind::letter) ++counts[character.script()];
  }
}

// Latin, which turns up in all languages, and each script that has a tenth of the letters.
std::set<UScriptCode> common_scripts(const LettersByScript& counts) {
  std::uint64_t total = 0;
  for (const auto& [script, letters] : counts) total += letters;
  std::set<UScriptCode> scripts{USCRIPT_LATIN};
  for (const auto& [script, letters] : counts) {
    if (10 * letters >= total) scripts.insert(script);
  }
  // Japanese needs all three, however rare one is in the sample.
  if (scripts.contains(USCRIPT_HIRAGANA) || scripts.contains(USCRIPT_KATAKANA)) {
    scripts.insert({USCRIPT_HAN, USCRIPT_HIRAGANA, USCRIPT_KATAKANA});
  }
  return scripts;
}

// Stores what each side of the corpus is written in.
std::string detect_scripts(const CorpusSample& sample, OptionValues& values) {
  BothSides<LettersByScript> counts;
  sample([&](const TextPair& pair) {
    count_letters(pair.source, counts.source);
    count_letters(pair.target, counts.target);
  });
  BothSides<Tokens> names;
  for (const Side side : kSides) {
    const std::set<UScriptCode> scripts = common_scripts(counts[side]);
    for (const UScriptCode script : scripts) names[side].emplace_back(uscript_getName(script));
    values[side_key(side, "scripts")] = names[side];
    values[side_key(side, "has_spaces")] =
        std::ranges::find_first_of(scripts, kScriptsWithoutSpaces) == scripts.end();
  }
  if (!clean_fields().read(values).allowed_scripts.empty()) return "";
  return fmt::format("clean allows the scripts [{}] in the source and [{}] in the target",
                     join_tokens(names.source), join_tokens(names.target));
}

void check_script_options(const Settings& settings) {
  for (const char* key : {"scripts_ok", "scripts_nok"}) {
    require_script_names(settings.words_or_none(key), key);
  }
}

}  // namespace

TransformDescriptor clean_transform() {
  return {.name = "clean",
          .role = TransformRole::filter,
          .options = clean_fields().options(),
          .has_options_per_corpus = true,
          .make = make_transform<Clean>,
          .check_options = check_script_options,
          .adapt_to_corpus = detect_scripts};
}

}  // namespace onmt
