// `normalize`: applies Moses's rules for punctuation.

#include <fmt/format.h>
#include <unicode/regex.h>

#include <algorithm>
#include <bitset>
#include <utility>

#include "data/base/errors.h"
#include "data/base/unicode.h"
#include "transforms/text/text_transforms.h"

namespace onmt {
namespace {

struct NormalizeOptions {
  bool rewrites_penn_quotes = true;
  bool moves_commas = true;
  bool rewrites_numbers = true;
  bool rewrites_wide_punctuation = false;
  bool removes_controls = false;
  std::string source_language;
  std::string target_language;
};

TransformFields<NormalizeOptions> normalize_fields() {
  using O = NormalizeOptions;
  return {
      {"penn", &O::rewrites_penn_quotes, "normalize: rewrite backticks and doubled apostrophes."},
      {"norm_quote_commas", &O::moves_commas,
       "normalize: order quotes, commas and periods as en, de, es or fr does."},
      {"norm_numbers", &O::rewrites_numbers,
       "normalize: a no-break space between digits becomes a period, or a comma for de, es, cs "
       "and fr."},
      {"pre_replace_unicode_punct", &O::rewrites_wide_punctuation,
       "normalize: CJK and full-width punctuation and digits become ASCII."},
      {"post_remove_control_chars", &O::removes_controls,
       "normalize: delete the characters of Unicode's category C."},
      {"src_lang", &O::source_language},
      {"tgt_lang", &O::target_language}};
}

constexpr std::string_view kNoBreak = "\u00A0";

// Replacements that run in the order they were added, each over the whole line.
class Rules {
 public:
  void replace(std::string_view text, std::string_view by) {
    rules_.push_back({.needle = std::string(text), .by = std::string(by)});
  }

  // Adds a replacement for each of the characters.
  void replace_each(std::string_view characters, std::string_view by) {
    while (!characters.empty()) replace(take_character(characters).bytes, by);
  }

  // Every match must contain `needle`, so that the slow pattern is not tried on most lines.
  void replace_pattern(std::string_view needle, std::string_view pattern, std::string_view by) {
    UErrorCode status = U_ZERO_ERROR;
    replace(needle, by);
    rules_.back().matcher =
        std::make_unique<icu::RegexMatcher>(icu::UnicodeString::fromUTF8(pattern), 0, status);
    require_success(status);
  }

  void join_spaces() { replace_pattern("  ", " +", " "); }

  void run(std::string& line) {
    std::bitset<256> bytes;  // The line has no byte that is not in this set.
    const auto note = [&](std::string_view text) {
      for (const char byte : text) bytes.set(static_cast<unsigned char>(byte));
    };
    note(line);
    for (const auto& [needle, by, matcher] : rules_) {
      if (!std::ranges::all_of(needle, [&](unsigned char byte) { return bytes[byte]; }) ||
          line.find(needle) == std::string::npos) {
        continue;
      }
      line = matcher ? replace_matches(line, *matcher, by) : replace_all(line, needle, by);
      note(by);
    }
  }

 private:
  struct Rule {
    std::string needle;
    std::string by;
    std::unique_ptr<icu::RegexMatcher> matcher;
  };

  static void require_success(UErrorCode status) {
    if (U_FAILURE(status) != 0) throw RunError(fmt::format("normalize: {}", u_errorName(status)));
  }

  static std::string replace_matches(const std::string& line, icu::RegexMatcher& matcher,
                                     const std::string& by) {
    UErrorCode status = U_ZERO_ERROR;
    const auto text = icu::UnicodeString::fromUTF8(line);
    std::string result;
    matcher.reset(text).replaceAll(icu::UnicodeString::fromUTF8(by), status).toUTF8String(result);
    require_success(status);
    return result;
  }

  std::vector<Rule> rules_;
};

void narrow_wide_punctuation(Rules& rules) {
  std::string_view wide = "，、∶：？！；（）～％━〈〉【】０１２３４５６７８９’";
  for (const char narrow : std::string_view(",,::?!;()~%-<>[]0123456789'")) {
    rules.replace(take_character(wide).bytes, {&narrow, 1});
  }
  rules.replace_each("“”《》「」", "\"");
  rules.replace_pattern("。", "。\\s*", ". ");
  rules.replace_pattern("．", "．\\s*", ". ");
  rules.replace("…", "...");
}

void space_brackets(Rules& rules) {
  rules.replace("(", " (");
  rules.replace(")", ") ");
  rules.join_spaces();
  rules.replace_pattern(") ", "\\) (?=[.!:?;,])", ")");
  rules.replace("( ", "(");
  rules.replace(" )", ")");
  rules.replace_pattern(" %", "(?<=\\d) %", "%");
  rules.replace(" :", ":");
  rules.replace(" ;", ";");
}

void straighten_quotes(Rules& rules) {
  rules.replace_each("„“”", "\"");
  rules.replace("–", "-");
  rules.replace("—", " - ");
  rules.join_spaces();
  rules.replace_each("´‘‚’", "'");
  rules.replace("''", "\"");
  rules.replace("…", "...");
  for (const char* form : {"~«~", "«~", "«", "~»~", "~»", "»"}) {
    rules.replace(replace_all(form, "~", kNoBreak), "\"");
  }
}

void resolve_no_break_spaces(Rules& rules) {
  // In a form, _ is a no-break space that is deleted, and ~ one that becomes a plain space.
  for (const char* form : {"_%", "nº~", "_:", "~ºC", "~cm", "_?", "_!", "_;", ",~"}) {
    rules.replace(replace_all(replace_all(form, "_", kNoBreak), "~", kNoBreak),
                  replace_all(replace_all(form, "_", ""), "~", " "));
  }
  rules.join_spaces();
}

Rules rules_for(const NormalizeOptions& options, const std::string& tag) {
  const std::string language = ascii_lower_case(tag.substr(0, tag.find_first_of("-_")));
  const auto is_among = [&](std::string_view codes) {
    return std::ranges::count(split_tokens(codes), language) > 0;
  };
  Rules rules;
  if (options.rewrites_wide_punctuation) narrow_wide_punctuation(rules);
  space_brackets(rules);
  if (options.rewrites_penn_quotes) {
    rules.replace("`", "'");
    rules.replace("''", " \" ");
  }
  straighten_quotes(rules);
  resolve_no_break_spaces(rules);
  if (options.moves_commas && is_among("en")) rules.replace_pattern("\"", "\"([,.]+)", "$1\"");
  if (options.moves_commas && is_among("de es fr")) {
    rules.replace(",\"", "\",");
    // A run of periods is tried once, or a line of them would take quadratic time.
    rules.replace_pattern(".\"", R"re((?:\G|(?<!\.))(\.++)"(\s*[^<]))re", "\"$1$2");
  }
  if (options.rewrites_numbers) {
    rules.replace_pattern(kNoBreak, R"((\d)\u00A0(\d))",
                          is_among("de es cz cs fr") ? "$1,$2" : "$1.$2");
  }
  if (options.removes_controls) rules.replace_pattern("", "\\p{C}", "");
  return rules;
}

// Trims all of Unicode's spaces from both ends, as Python's strip() does.
std::string_view trim_separators(std::string_view line) {
  std::size_t begin = line.size();
  std::size_t end = line.size();
  for (std::string_view rest = line; !rest.empty();) {
    const std::size_t at = line.size() - rest.size();
    if (take_character(rest).kind() == CharacterKind::separator) continue;
    begin = std::min(begin, at);
    end = line.size() - rest.size();
  }
  return line.substr(begin, end - begin);
}

class Normalize final : public Transform {
 public:
  explicit Normalize(const TransformContext& context) {
    const NormalizeOptions options = normalize_fields().read(context.options);
    rules_ = {rules_for(options, options.source_language),
              rules_for(options, options.target_language)};
  }

  void apply(Side side, Tokens& tokens) override {
    std::string line = join_tokens(tokens);
    rules_[side].run(line);
    tokens.clear();
    append_tokens(trim_separators(line), tokens);
  }

 private:
  BothSides<Rules> rules_;
};

}  // namespace

TransformDescriptor normalize_transform() {
  return {.name = "normalize",
          .role = TransformRole::rewriter,
          .options = normalize_fields().options(),
          .has_options_per_corpus = true,
          .make = make_transform<Normalize>,
          .instructions = [](const TransformContext&, const ExportedFiles& files) {
            return TransformInstructions{
                "normalize its punctuation by Moses's rules, under the options in " +
                files.options_file};
          }};
}

}  // namespace onmt
