#include "transforms/clean.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "data/base/errors.h"
#include "transforms/unicode.h"

namespace onmt {
namespace {

// Bounds the search for repeats, which is quadratic in this.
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

double limit(double given, bool has_default, double by_default, double none) {
  if (given >= 0) return given;
  return has_default ? by_default : none;
}

SideRules rules_for(const CleanSettings& settings, Side side) {
  const Writing& writing = settings.sampled[side];
  SideRules rules{
      .min_token_length = limit(settings.min_token_length, writing.has_spaces, 3, 0),
      .max_token_length = limit(settings.max_token_length, writing.has_spaces, 20, INFINITY),
      .allowed = scripts_named(settings.allowed_scripts.empty() ? writing.scripts
                                                                : settings.allowed_scripts),
      .banned = scripts_named(settings.banned_scripts)};
  // Spaces, digits, punctuation and combining accents belong to every script.
  rules.allowed.insert({USCRIPT_COMMON, USCRIPT_INHERITED});
  return rules;
}

class Clean final : public Transform {
 public:
  explicit Clean(const CleanSettings& settings)
      : settings_(settings),
        rules_{rules_for(settings, Side::source), rules_for(settings, Side::target)},
        max_ratio_(limit(settings.max_ratio,
                         settings.sampled.source.has_spaces && settings.sampled.target.has_spaces,
                         2, INFINITY)) {}

  [[nodiscard]] std::string_view reason_to_drop(const TokenPair& pair) const override {
    if (settings_.drops_equal_sides && pair.source == pair.target) return "clean.src_eq_tgt";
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
    if (settings_.drops_repeated_characters && repeats_character(text)) return "clean.same_char";
    return settings_.drops_repeated_words && repeats_words(text) ? "clean.same_word" : "";
  }

  CleanSettings settings_;
  BothSides<SideRules> rules_;
  double max_ratio_;
};

}  // namespace

std::unique_ptr<Transform> make_clean(const CleanSettings& settings) {
  return std::make_unique<Clean>(settings);
}

void ScriptCensus::add(std::string_view line) {
  while (!line.empty()) {
    const Character character = take_character(line);
    if (character.kind() == CharacterKind::letter) ++letters_[character.script()];
  }
}

Writing ScriptCensus::writing() const {
  std::uint64_t total = 0;
  for (const auto& [script, letters] : letters_) total += letters;
  std::set<UScriptCode> scripts{USCRIPT_LATIN};
  for (const auto& [script, letters] : letters_) {
    if (10 * letters >= total) scripts.insert(static_cast<UScriptCode>(script));
  }
  // Japanese needs all three, however rare one is in the sample.
  if (scripts.contains(USCRIPT_HIRAGANA) || scripts.contains(USCRIPT_KATAKANA)) {
    scripts.insert({USCRIPT_HAN, USCRIPT_HIRAGANA, USCRIPT_KATAKANA});
  }
  Writing writing{.has_spaces =
                      std::ranges::find_first_of(scripts, kScriptsWithoutSpaces) == scripts.end()};
  for (const UScriptCode script : scripts) writing.scripts.emplace_back(uscript_getName(script));
  return writing;
}

}  // namespace onmt
