#include "onmt/documents/text/protected_spans.h"

#include <fmt/format.h>
#include <unicode/messagepattern.h>
#include <unicode/regex.h>
#include <unicode/utext.h>

#include <algorithm>
#include <deque>

#include "data/base/errors.h"
#include "data/base/unicode.h"

namespace onmt {
namespace {

using Role = ProtectedSpan::Role;
using Spans = std::vector<ProtectedSpan>;

// Every repetition in these patterns is bounded or ends at its own opening character, so that a
// search takes linear time.
constexpr std::string_view kBoundaries = R"re([\p{Cc}\u2028\u2029]++| {3,}+)re";
// Bars part the forms of a plural in vue-i18n and Symfony, and some messages spell out a line
// break.
constexpr std::string_view kMessageBoundaries = R"re(\|++|(?:\\[nrt])++)re";
constexpr std::string_view kInlineCode =
    R"re(``[^`]++``|`[^`]++`|<(code|kbd|samp|script|style|tt|var)>[^<]*+</\1>)re";
// Ruby's %<name>s is none, but a tag may follow 50%.
constexpr std::string_view kTags =
    R"re((?:(?<!%)|(?<=\d%)|(?=</)))re"
    R"re(</?[A-Za-z0-9][\w:.-]*+(?:\s(?:[^<>"]|"[^"<]*+")*+|/)?>|<!--[^<]{0,999}?-->)re";
// Chinese or Japanese text may follow an address without a space, so such letters belong to it only
// if they are a whole part of its path.
constexpr std::string_view kAddresses =
    R"re((?<![A-Za-z0-9])(?:[a-z][a-z0-9+]{1,15}://|www\.|mailto:))re"
    R"re((?:[.,;:!?']{0,9}+(?:[^\s<>"()\[\].,;:!?'\p{Pi}\p{Pf}\u3000-\u9fff\uff00-\uffef])re"
    R"re(|\([^\s()]*+\)|\[[^\s\[\]]*+\]|(?<=[/=_#])[\u3040-\u9fff]{1,99}+(?![^\x00-\x7f])))++)re"
    R"re(|(?<![\w.+-])[A-Za-z0-9._+-]{1,64}+@[\p{Latin}0-9-]{1,63}+(?:\.[\p{Latin}0-9-]++)++)re";
// The German "Formate und -zeiten" has none.
constexpr std::string_view kOptions =
    R"re((?<![^\s(\[|,"'\p{Pi}])(?:--|(?<!und |oder |bzw\. )-)[A-Za-z][\w-]*+)re"
    R"re((?:\[=[^\s\]]*+\]|[=/][\w/-]++(?:[.,:][\w/-]++)*+)?)re";
constexpr std::string_view kPaths =
    R"re((?<![^\s(\["'\p{Pi}])(?:~|\.{1,2}|/\w[\w.-]*+)(?:/\.?\w[\w-]*+(?:\.\w++)*+){1,99}+/?)re";
constexpr std::string_view kWindowsPaths =
    R"re((?<!\w)[A-Za-z]:\\(?:[\w.()-]{1,99}+(?: [\w.()-]{1,99}+){0,2}\\)*+[\w-]*+(?:\.\w++)*+)re";
// Few models can write one.
constexpr std::string_view kEmoji =
    R"re([0-9#*]\ufe0f?\u20e3|(?:\p{Emoji_Presentation}|\p{Extended_Pictographic}\ufe0f))re"
    R"re([\p{Extended_Pictographic}\p{Emoji_Presentation}\u200d\ufe0e\ufe0f]*+)re";
// The flags and the conversion of printf, with Python's names and the positions of POSIX.
constexpr std::string_view kPrintf =
    R"re(%(?:\d{{1,3}}\$|\([^()%]{{1,99}}\))?[-+#0'{}]{{0,5}}(?:\d{{1,9}}|\*(?:\d\$)?)?)re"
    R"re((?:\.(?:\d{{1,9}}|\*(?:\d\$)?))?(?:<PRI\w{{1,12}}>|(?:hh|ll|[hlLqjzt])?[diouxX]|[lL]?[fegG]|l[sc]|[A-Za-z@]))re";
// Names in capitals as in LibreOffice, and the forms of Ruby, Django's templates and others.
constexpr std::string_view kNamedPlaceholders =
    R"re(%[A-Z][A-Z0-9_]++%?|%\{\w++\}|%<\w++>[a-z]?|\{\{[^{}]*+\}\}\}?|\{%[^{}]{0,999}?%\})re"
    R"re(|\$\{[^{}]*+\}|\$t?\(\w[^()]*+\)|\$[A-Za-z_]\w*+\$?|\$\d(?![\d\w]|[.,]\d))re"
    R"re(|\{(?:[^{}\s,]*+(?:,[^{}]*+)?|[^{}]{1,99}+)\}|(?<![^\s("'\p{Pi}]):[a-z]\w++)re";
// What is left after those: Qt's %1, and any brace, since a stray one breaks most formats.
constexpr std::string_view kLastPlaceholders = R"re(%L?\d{1,2}|\{\{|\}\}|[{}])re";
// The three entities that stand for markup's own characters are left to the text.
constexpr std::string_view kEntities = R"re(&(?!amp;|lt;|gt;)#?\w{1,31};)re";
constexpr std::string_view kQuotedSyntax = R"re(''|'[{}#][^']*+')re";
constexpr std::string_view kChoice =
    R"re(\{\s*+\w++\s*+,\s*+(?:plural|select|selectordinal)\s*+,)re";

// The frames of all plurals and selects, and each # in them. None if ICU cannot parse the message.
Spans find_choice_syntax(std::string_view text) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::MessagePattern message(icu::UnicodeString::fromUTF8(text), nullptr, status);
  if (U_FAILURE(status) != 0) return {};
  std::vector<std::size_t> offsets;  // Of each UTF-16 unit, in bytes.
  for (std::string_view rest = text; !rest.empty();) {
    const std::size_t offset = text.size() - rest.size();
    offsets.insert(offsets.end(), take_character(rest).code > 0xFFFF ? 2 : 1, offset);
  }
  offsets.push_back(text.size());
  Spans spans;
  std::size_t frame = 0;  // Where the frame that is being passed began.
  for (std::int32_t index = 1; index + 1 < message.countParts(); ++index) {
    const icu::MessagePattern::Part& part = message.getPart(index);
    const std::size_t begin = offsets.at(static_cast<std::size_t>(part.getIndex()));
    const std::size_t end = offsets.at(static_cast<std::size_t>(part.getLimit()));
    const UMessagePatternPartType type = part.getType();
    const bool is_choice = part.getArgType() > UMSGPAT_ARG_TYPE_SIMPLE;
    if (type == UMSGPAT_PART_TYPE_REPLACE_NUMBER) {
      spans.push_back({begin, end, Role::placeholder});
    } else if (type == UMSGPAT_PART_TYPE_MSG_LIMIT ||
               (type == UMSGPAT_PART_TYPE_ARG_START && is_choice)) {
      frame = begin;
    } else if (type == UMSGPAT_PART_TYPE_MSG_START ||
               (type == UMSGPAT_PART_TYPE_ARG_LIMIT && is_choice)) {
      spans.push_back({frame, end, Role::boundary});
    }
  }
  return spans;
}

// A span that lies within another vanishes, and two that cross become one.
Spans with_overlaps_joined(Spans spans) {
  std::ranges::stable_sort(spans, [](const ProtectedSpan& left, const ProtectedSpan& right) {
    return left.begin != right.begin ? left.begin < right.begin : left.end > right.end;
  });
  Spans joined;
  for (const ProtectedSpan& span : spans) {
    if (joined.empty() || joined.back().end <= span.begin) {
      joined.push_back(span);
    } else if (span.end > joined.back().end) {
      joined.back() = {joined.back().begin, span.end, Role::verbatim};
    }
  }
  return joined;
}

std::string printf_pattern(bool is_declared) {
  // Only where printf is certain is "50% of" a directive, or the German "50%ige".
  return (is_declared ? "" : R"re((?<!\d))re") + fmt::format(kPrintf, is_declared ? " " : "");
}

}  // namespace

class SpanFinder::Pattern {
 public:
  explicit Pattern(std::string_view source)
      : source_(source), matcher_(icu::UnicodeString::fromUTF8(source), 0, status_) {
    constexpr std::int32_t kMostSteps = 5000;  // ICU counts in ten thousands.
    matcher_.setTimeLimit(kMostSteps, status_);
    require_success("is no regular expression");
  }

  // Adds the matches that lie between the spans so far.
  void add_matches(std::string_view text, Role role, Spans& spans) {
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size follows.
    UText* opened = utext_openUTF8(nullptr, text.data(), std::ssize(text), &status_);
    const icu::LocalUTextPointer view(opened);
    matcher_.reset(view.getAlias());
    Spans all;
    std::size_t begin = 0;
    const auto search_to = [&](std::size_t end) {
      matcher_.region(static_cast<std::int64_t>(begin), static_cast<std::int64_t>(end), status_);
      while (matcher_.find(status_) != 0) {
        const auto first = static_cast<std::size_t>(matcher_.start64(status_));
        const auto last = static_cast<std::size_t>(matcher_.end64(status_));
        if (last > first) all.push_back({first, last, role});
      }
      require_success("cannot be matched");
    };
    for (const ProtectedSpan& span : spans) {
      search_to(span.begin);
      all.push_back(span);
      begin = span.end;
    }
    search_to(text.size());
    spans = std::move(all);
  }

 private:
  void require_success(std::string_view fault) const {
    if (U_SUCCESS(status_) != 0) return;
    throw UsageError(
        fmt::format("protect_pattern: '{:.80}' {} ({})", source_, fault, u_errorName(status_)));
  }

  std::string source_;
  UErrorCode status_ = U_ZERO_ERROR;
  icu::RegexMatcher matcher_;
};

struct SpanFinder::Patterns {
  // "%%" is matched so that its second sign starts nothing.
  static Pattern placeholders(bool is_printf) {
    const std::string printf = printf_pattern(is_printf);
    return Pattern(is_printf
                       ? fmt::format("%%|{}|{}|{}", printf, kNamedPlaceholders, kLastPlaceholders)
                       : fmt::format("%%|{}|{}|{}", kNamedPlaceholders, printf, kLastPlaceholders));
  }

  std::deque<Pattern> users;
  Pattern boundaries{kBoundaries};
  Pattern code{kInlineCode};
  Pattern tags{kTags};
  Pattern entities{kEntities};
  Pattern addresses{fmt::format("{}|{}|{}|{}", kAddresses, kOptions, kPaths, kEmoji)};
  Pattern windows_paths{kWindowsPaths};
  Pattern message_boundaries{kMessageBoundaries};
  Pattern quoted{kQuotedSyntax};
  Pattern choice{kChoice};
  Pattern guessed = placeholders(false);
  Pattern declared = placeholders(true);

  void add_placeholders(std::string_view text, TextSyntax syntax, Spans& spans) {
    (syntax.is_printf ? declared : guessed).add_matches(text, Role::placeholder, spans);
    std::erase_if(spans, [&](const ProtectedSpan& span) {
      const std::string_view found = text.substr(span.begin, span.end - span.begin);
      return span.role == Role::placeholder && (found == "%%" || found == "''");
    });
  }
};

SpanFinder::SpanFinder(std::span<const std::string> user_patterns)
    : patterns_(std::make_unique<Patterns>()) {
  for (const std::string& pattern : user_patterns) patterns_->users.emplace_back(pattern);
}

SpanFinder::~SpanFinder() = default;

bool SpanFinder::has_choices(std::string_view text) {
  Spans found;
  patterns_->choice.add_matches(text, Role::boundary, found);
  return !found.empty() && !find_choice_syntax(text).empty();
}

Spans SpanFinder::find(std::string_view text, TextSyntax syntax) {
  Patterns& all = *patterns_;
  Spans spans;
  if (syntax.has_choices) {
    spans = find_choice_syntax(text);
    all.quoted.add_matches(text, Role::placeholder, spans);
  }
  all.code.add_matches(text, Role::verbatim, spans);
  if (syntax.has_tags) all.tags.add_matches(text, Role::tag, spans);
  all.boundaries.add_matches(text, Role::boundary, spans);
  const Spans structure = spans;
  all.windows_paths.add_matches(text, Role::verbatim, spans);
  all.addresses.add_matches(text, Role::verbatim, spans);
  if (syntax.has_tags) all.entities.add_matches(text, Role::placeholder, spans);
  all.add_placeholders(text, syntax, spans);
  if (syntax.has_tags) all.message_boundaries.add_matches(text, Role::boundary, spans);
  for (Pattern& pattern : all.users) {
    Spans own = structure;
    pattern.add_matches(text, Role::verbatim, own);
    spans.insert(spans.end(), own.begin(), own.end());
  }
  return all.users.empty() ? spans : with_overlaps_joined(std::move(spans));
}

Spans SpanFinder::find_placeholders(std::string_view text, TextSyntax syntax) {
  Spans spans;
  patterns_->add_placeholders(text, syntax, spans);
  return spans;
}

Spans SpanFinder::find_unnumbered(std::string_view text, TextSyntax syntax) {
  Spans spans = find_placeholders(text, syntax);
  std::erase_if(spans, [&](const ProtectedSpan& span) {
    const std::string_view found = text.substr(span.begin, span.end - span.begin);
    if (found == "{}" || found.starts_with("{:") || found.starts_with("{!")) return false;
    // Outside printf, a capital is a name's or a date's, and %C3 may be part of an address.
    const bool is_conversion =
        syntax.is_printf ? found.back() > '9' : found.back() >= 'a' || found.back() == '@';
    return !found.starts_with('%') || !is_conversion ||
           found.find_first_of("$({") != std::string_view::npos;
  });
  return spans;
}

}  // namespace onmt
