#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>

#include "data/base/errors.h"
#include "data/input/languages.h"
#include "data/input/localization/xml_corpus_reader.h"

// Reads TMX. Each translation unit gives one pair, from the variants that fit src_lang and tgt_lang
// best. The native codes in inline tags are left out unless markup is kept; highlighted text stays.
namespace onmt {
namespace {

class TmxReader final : public XmlCorpusReader {
 public:
  explicit TmxReader(const CorpusInput& input)
      : XmlCorpusReader(input, "TMX"), languages_(input.languages) {}

  [[nodiscard]] std::string findings() const override {
    return fmt::format("TMX with the languages [{}]", fmt::join(languages_seen_, ", "));
  }

 protected:
  void open(std::string_view name, XmlAttributes attributes) override {
    if (depth() == 1 && name != "tmx") {
      throw DataError(fmt::format("the root element is <{:.40}>, so this is not TMX", name));
    }
    if (segment_depth_ > 0) {
      if (!is_in_code()) open_inline(name, attributes);
    } else if (name == "tu") {
      start_unit();
      matches_ = {};
    } else if (name == "tuv") {
      open_variant(attributes["xml:lang"].empty() ? attributes["lang"] : attributes["xml:lang"]);
    } else if (name == "seg" && side_) {
      segment_depth_ = depth();
      start_segment();
      unnamed_codes_ = 0;
    }
  }

  void close(std::string_view name) override {
    if (segment_depth_ == 0 && (name == "tuv" || name == "tu")) side_.reset();
    if (segment_depth_ == 0 && name == "tu") {
      const bool lacks_one = std::min(matches_.source, matches_.target) == LanguageMatch::none;
      if (lacks_one && unit().drop_reason.empty()) unit().drop_reason = kMissingLanguage;
      finish_unit();
      matches_ = {};
    }
    if (is_in_code() && depth() == code_.depth) {
      const std::string code = end_code();
      if (keeps_markup() && side_) add_inline(*side_, code_.kind, code, code_.id);
    }
    if (depth() == segment_depth_) segment_depth_ = 0;
  }

  void add_text(std::string_view text) override {
    if (is_in_code()) {
      add_code(text);
    } else if (side_ && segment_depth_ > 0) {
      append(*side_, text);
    }
  }

 private:
  struct OpenCode {
    std::size_t depth = 0;
    InlineKind kind = InlineKind::alone;
    std::string id;
  };

  void open_inline(std::string_view name, XmlAttributes attributes) {
    constexpr std::array<std::string_view, 5> kNativeCodes{"bpt", "ept", "it", "ph", "ut"};
    const bool is_code = std::ranges::count(kNativeCodes, name) > 0;
    if (!is_code || !keeps_markup()) strip_inline(name == "ph");
    if (!is_code) return;
    start_code();
    // `i` joins the two ends of a pair, and `x` the codes of two variants.
    if (name == "bpt" || name == "ept") {
      code_ = {depth(), name == "bpt" ? InlineKind::start : InlineKind::end,
               fmt::format("i{}", attributes["i"])};
    } else {
      code_ = {depth(), InlineKind::alone,
               attributes["x"].empty() ? std::to_string(++unnamed_codes_)
                                       : fmt::format("x{}", attributes["x"])};
    }
  }

  void open_variant(std::string_view language) {
    constexpr std::size_t kMostListed = 30;
    if (languages_seen_.size() < kMostListed) languages_seen_.emplace(language.substr(0, 20));
    const BothSides<LanguageMatch> matches{match_language(languages_.source, language),
                                           match_language(languages_.target, language)};
    const Side side = matches.target > matches.source ? Side::target : Side::source;
    side_.reset();
    if (matches[side] <= matches_[side]) return;
    side_ = side;
    matches_[side] = matches[side];
    unit().texts[side].clear();
  }

  BothSides<std::string> languages_;
  std::set<std::string> languages_seen_;
  BothSides<LanguageMatch> matches_{};  // Of the variants that the unit has so far.
  std::optional<Side> side_;            // The side of the open variant, if it is wanted.
  std::size_t segment_depth_ = 0;       // 0 outside a wanted segment.
  OpenCode code_;
  std::size_t unnamed_codes_ = 0;
};

void check_tmx_languages(const Settings& /*settings*/, std::string_view place, CorpusInput& input) {
  const auto& [source, target] = input.languages;
  if (source.empty() || target.empty() || match_language(source, target) == LanguageMatch::exact) {
    throw UsageError(
        fmt::format("{}: path_tmx needs src_lang and tgt_lang, and they must differ", place));
  }
}

}  // namespace

const CorpusFormat& tmx_format() {
  static const CorpusFormat format{
      .name = "tmx",
      .path_options = {option_kinds::path(
          "path_tmx", "", "Instead, a translation memory. It needs src_lang and tgt_lang.")},
      .uses_languages = true,
      .has_markup = true,
      .before_line = ", unit ",
      .read_options = check_tmx_languages,
      .open = open_reader<TmxReader>};
  return format;
}

}  // namespace onmt
