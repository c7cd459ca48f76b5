#include <expat.h>
#include <fmt/ranges.h>
#include <simdutf.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <deque>
#include <exception>
#include <new>
#include <set>
#include <utility>

#include "data/base/errors.h"
#include "data/input/byte_source.h"
#include "data/input/corpus_format.h"
#include "data/input/languages.h"
#include "data/input/unpacker_process.h"

// Reads TMX. Each translation unit gives one pair, from the variants that fit src_lang and tgt_lang
// best. The native codes in inline tags are left out; highlighted text stays.
namespace onmt {
namespace {

constexpr std::size_t kMaxDepth = 64;
constexpr std::size_t kMaxMarkupBytes = 4 * kMaxLineBytes;
// A noncharacter that XML allows. It stands for invalid bytes, at which the parser would stop.
constexpr std::string_view kInvalidMark = "\uFDD0";

// Whether the text starts with a digit or with a letter of one or two bytes. The letters of scripts
// that have no spaces take three.
bool starts_spaced_word(std::string_view text) {
  const unsigned char first = text.empty() ? 0 : static_cast<unsigned char>(text[0]);
  return std::isalnum(first) != 0 || (first >= 0xc3 && first <= 0xdf);
}

constexpr std::size_t kLongestReference = 12;

// XML forbids control characters and two noncharacters, even as references, yet translation
// memories are full of them.
void blank_forbidden_characters(std::string& text) {
  std::ranges::replace_if(
      text, [](unsigned char byte) { return byte < ' ' && byte != '\n' && byte != '\r'; }, ' ');
  for (const std::string_view noncharacter : {"\xef\xbf\xbe", "\xef\xbf\xbf"}) {
    if (text.find(noncharacter) != std::string::npos) text = replace_all(text, noncharacter, " ");
  }
  for (std::size_t at = 0; (at = text.find("&#", at)) != std::string::npos; ++at) {
    const std::string_view rest = std::string_view(text).substr(at, kLongestReference);
    const bool is_hex = rest.starts_with("&#x");
    const char* const end = rest.data() + rest.size();
    unsigned code = ' ';
    const char* const stop =
        std::from_chars(rest.data() + (is_hex ? 3 : 2), end, code, is_hex ? 16 : 10).ptr;
    if (stop != end && *stop == ';' && (code < ' ' || code == 0xfffe || code == 0xffff)) {
      text.replace(at, static_cast<std::size_t>(stop + 1 - rest.data()), " ");
    }
  }
}

// The length of the text without a trailing character or reference that the next chunk completes.
std::size_t whole_bytes(std::string_view text) {
  const std::size_t reference =
      text.find('&', text.size() - std::min(text.size(), kLongestReference));
  return reference != std::string_view::npos ? reference
                                             : simdutf::trim_partial_utf8(text.data(), text.size());
}

struct Variant {
  std::string text;
  LanguageMatch match = LanguageMatch::none;
};

struct Unit {
  std::uint64_t number = 0;
  BothSides<Variant> variants;
  std::uint64_t tags = 0;
  bool is_too_long = false;
};

// Turns XML events into units.
class UnitBuilder {
 public:
  UnitBuilder(BothSides<std::string> languages, bool skips_long_segments)
      : languages_(std::move(languages)), skips_long_segments_(skips_long_segments) {}

  // These throw DataError, to which the caller adds the file and the line.
  void open(std::string_view name, const char** attributes) {
    if (++depth_ > kMaxDepth) {
      throw DataError(fmt::format("elements are nested deeper than the limit of {}", kMaxDepth));
    }
    if (depth_ == 1 && name != "tmx") {
      throw DataError(fmt::format("the root element is <{:.40}>, so this is not TMX", name));
    }
    if (segment_depth_ > 0) {
      if (code_depth_ > 0) return;
      ++unit_.tags;
      follows_placeholder_ |= name == "ph";
      constexpr std::array<std::string_view, 5> kNativeCodes{"bpt", "ept", "it", "ph", "ut"};
      if (std::ranges::count(kNativeCodes, name) > 0) code_depth_ = depth_;
    } else if (name == "tu") {
      unit_ = {.number = ++units_};
    } else if (name == "tuv") {
      open_variant(attributes);
    } else if (name == "seg" && side_) {
      segment_depth_ = depth_;
      follows_placeholder_ = false;
    }
  }

  void close(std::string_view name) {
    if (segment_depth_ == 0 && (name == "tuv" || name == "tu")) side_.reset();
    if (segment_depth_ == 0 && name == "tu") finished_.push_back(std::exchange(unit_, {}));
    if (depth_ == code_depth_) code_depth_ = 0;
    if (depth_ == segment_depth_) segment_depth_ = 0;
    --depth_;
  }

  void add_text(std::string_view text) {
    if (!side_ || segment_depth_ == 0 || code_depth_ > 0) return;
    std::string& segment = unit_.variants[*side_].text;
    // A placeholder between two words is most often a line break or a tab.
    if (std::exchange(follows_placeholder_, false) && starts_spaced_word(text) &&
        !segment.ends_with(' '))
      segment += ' ';
    if (segment.append(text).size() <= kMaxLineBytes) return;
    if (!skips_long_segments_) {
      throw DataError(
          fmt::format("a segment is longer than the limit of {} bytes; set on_invalid to skip it",
                      kMaxLineBytes));
    }
    unit_.is_too_long = true;
    segment.clear();
  }

  std::deque<Unit>& finished() { return finished_; }
  [[nodiscard]] const std::set<std::string>& languages_seen() const { return languages_seen_; }

 private:
  void open_variant(const char** attributes) {
    std::string_view language;
    for (; *attributes != nullptr; attributes += 2) {
      const std::string_view name = attributes[0];
      if (name == "xml:lang" || name == "lang") language = trim_spaces(attributes[1]);
    }
    constexpr std::size_t kMostListed = 30;
    if (languages_seen_.size() < kMostListed) languages_seen_.emplace(language.substr(0, 20));
    const BothSides<LanguageMatch> matches{match_language(languages_.source, language),
                                           match_language(languages_.target, language)};
    const Side side = matches.target > matches.source ? Side::target : Side::source;
    side_.reset();
    if (matches[side] <= unit_.variants[side].match) return;
    side_ = side;
    unit_.variants[side] = {.match = matches[side]};
  }

  BothSides<std::string> languages_;
  bool skips_long_segments_;
  std::set<std::string> languages_seen_;
  std::deque<Unit> finished_;
  Unit unit_;
  std::uint64_t units_ = 0;
  std::optional<Side> side_;  // The side of the open variant, if it is wanted.
  bool follows_placeholder_ = false;
  std::size_t depth_ = 0;
  std::size_t segment_depth_ = 0;  // 0 outside a wanted segment.
  std::size_t code_depth_ = 0;     // 0 outside a native code.
};

class TmxReader final : public PairReader {
 public:
  TmxReader(NamedSource file, const CorpusInput& input)
      : PairReader(input.text.on_invalid),
        name_(file.name),
        source_(decode_text(open_unpacked(std::move(file)), input.text.encoding, name_)),
        carries_on_(input.text.on_invalid != OnInvalid::error),
        builder_(input.languages, carries_on_),
        parser_(XML_ParserCreate("UTF-8"), XML_ParserFree) {
    if (!parser_) throw std::bad_alloc();
    set_handlers();
  }

  [[nodiscard]] double share_read() const override { return source_.text->share_read(); }

  [[nodiscard]] std::string findings() const override {
    return fmt::format("TMX with the languages [{}]", fmt::join(builder_.languages_seen(), ", "));
  }

 protected:
  std::optional<Record> read() override {
    std::deque<Unit>& units = builder_.finished();
    while (units.empty() && !has_ended_) parse_more();
    if (units.empty()) return std::nullopt;
    unit_ = std::move(units.front());
    units.pop_front();
    Record record{.stripped_tags = unit_.tags};
    for (const Side side : kSides) {
      auto& [text, match] = unit_.variants[side];
      if (match == LanguageMatch::none) record.drop_reason = kMissingLanguage;
      if (!carries_on_ || text.find(kInvalidMark) == std::string::npos) continue;
      text = replace_all(text, kInvalidMark, "\uFFFD");
      record.was_repaired = true;
    }
    if (unit_.is_too_long) record.drop_reason = kOverlongLine;
    record.pair = {unit_.number, unit_.variants.source.text, unit_.variants.target.text};
    return record;
  }

 private:
  // No exception may pass through the parser, which is C.
  template <class Action>
  static void handle(void* reader, const Action& action) {
    TmxReader& self = *static_cast<TmxReader*>(reader);
    if (self.failure_) return;
    self.bytes_without_event_ = 0;
    try {
      action(self.builder_);
      return;
    } catch (const DataError& error) {
      self.failure_ = std::make_exception_ptr(self.error_here(error.what()));
    } catch (const std::exception&) {
      self.failure_ = std::current_exception();
    }
    XML_StopParser(self.parser_.get(), XML_FALSE);
  }

  void set_handlers() {
    XML_SetUserData(parser_.get(), this);
    XML_SetElementHandler(
        parser_.get(),
        [](void* reader, const char* name, const char** attributes) {
          handle(reader, [&](UnitBuilder& builder) { builder.open(name, attributes); });
        },
        [](void* reader, const char* name) {
          handle(reader, [&](UnitBuilder& builder) { builder.close(name); });
        });
    XML_SetCharacterDataHandler(parser_.get(), [](void* reader, const char* text, int size) {
      handle(reader, [&](UnitBuilder& builder) {
        builder.add_text({text, static_cast<std::size_t>(size)});
      });
    });
    // If the DOCTYPE names a DTD, the parser would silently skip undefined entities.
    XML_SetSkippedEntityHandler(parser_.get(), [](void* reader, const char* name, int) {
      handle(reader, [&](UnitBuilder&) {
        throw DataError(fmt::format("&{:.40}; is not defined in XML; write the character", name));
      });
    });
    XML_SetEntityDeclHandler(parser_.get(), [](void* reader, const char* name, auto...) {
      handle(reader, [&](UnitBuilder&) {
        throw DataError(fmt::format(
            "it declares the entity {:.40}, which TMX does not allow; expand it first", name));
      });
    });
  }

  [[nodiscard]] DataError error_here(std::string_view finding) const {
    return DataError(
        fmt::format("{}:{}: {}", name_, XML_GetCurrentLineNumber(parser_.get()), finding));
  }

  void parse_more() {
    constexpr std::size_t kParsedAtOnce = 1 << 16;
    std::string text = std::move(held_back_);
    const std::size_t kept = text.size();
    text.resize(kept + kParsedAtOnce);
    text.resize(kept + source_.text->read_some(std::span(text).subspan(kept)));
    has_ended_ = text.size() == kept;
    const std::size_t whole = has_ended_ ? text.size() : whole_bytes(text);
    held_back_ = text.substr(whole);
    text.resize(whole);
    // XML allows nothing before its declaration, but editors leave blank lines there.
    if (!has_begun_) text.erase(0, text.find_first_not_of(" \t\r\n"));
    has_begun_ = has_begun_ || !text.empty();
    blank_forbidden_characters(text);
    if (carries_on_) text = repair_utf8(text, kInvalidMark);
    parse(text);
  }

  void parse(const std::string& text) {
    bytes_without_event_ += text.size();
    const XML_Status status = XML_Parse(parser_.get(), text.data(), static_cast<int>(text.size()),
                                        static_cast<int>(has_ended_));
    if (failure_) std::rethrow_exception(failure_);
    if (bytes_without_event_ > kMaxMarkupBytes) {
      throw error_here(
          fmt::format("a tag or comment is longer than the limit of {} bytes", kMaxMarkupBytes));
    }
    if (status == XML_STATUS_OK) return;
    const XML_Error error = XML_GetErrorCode(parser_.get());
    if (error == XML_ERROR_NO_MEMORY) throw std::bad_alloc();
    if (!is_valid_utf8(text)) {
      throw error_here("the text is " + explain_invalid_text(source_.encoding));
    }
    throw error_here(fmt::format(
        "not well-formed XML ({}); {}", XML_ErrorString(error),
        has_ended_ ? "if the file is cut short, fetch it again" : "repair it, or export it again"));
  }

  std::string name_;
  DecodedSource source_;
  bool carries_on_;
  UnitBuilder builder_;
  std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser_;
  std::exception_ptr failure_;
  std::string held_back_;  // The incomplete end of the last chunk.
  std::size_t bytes_without_event_ = 0;
  bool has_begun_ = false;
  bool has_ended_ = false;
  Unit unit_;
};

void check_tmx_languages(const Settings& /*settings*/, std::string_view place, CorpusInput& input) {
  const auto& [source, target] = input.languages;
  if (source.empty() || target.empty() || match_language(source, target) == LanguageMatch::exact) {
    throw UsageError(
        fmt::format("{}: path_tmx needs src_lang and tgt_lang, and they must differ", place));
  }
}

std::unique_ptr<PairReader> open_tmx(const CorpusInput& input) {
  return std::make_unique<TmxReader>(open_source(input.files.at(0)), input);
}

}  // namespace

const CorpusFormat& tmx_format() {
  static const CorpusFormat format{
      .name = "tmx",
      .path_options = {option_kinds::path(
          "path_tmx", "", "Instead, a translation memory. It needs src_lang and tgt_lang.")},
      .uses_languages = true,
      .before_line = ", unit ",
      .read_options = check_tmx_languages,
      .open = open_tmx};
  return format;
}

}  // namespace onmt
