// `inlinetags`: puts the same numbered tags at a dictionary's phrases on both sides of a training
// pair, so that the model learns to carry tags over.

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "data/base/errors.h"
#include "transforms/noise/noise.h"
#include "transforms/terms/term_finder.h"

namespace onmt {
namespace {

constexpr std::string_view kTagsDictionaryKey = "tags_dictionary_path";
constexpr double kIsolatedShare = 0.25;

struct InlineTagOptions {
  std::string dictionary;
  double share_of_pairs = 0.1;
  std::int64_t max_tags = 12;
  std::string start = "｟ph_#_beg｠";
  std::string end = "｟ph_#_end｠";
  std::string isolated = "｟ph_#_std｠";
  std::string delimiter{kFuzzyDelimiter};
};

TransformFields<InlineTagOptions> inline_tag_fields() {
  using Options = InlineTagOptions;
  return {{option_kinds::path(
               kTagsDictionaryKey, "",
               "inlinetags: a file with a phrase, a tab and its translation on each line."),
           &Options::dictionary},
          {"tags_corpus_ratio", &Options::share_of_pairs, kShare,
           "The share of pairs in which it looks for phrases."},
          {"max_tags",
           &Options::max_tags,
           {.min = 1, .max = 1000},
           "The most phrases that it tags in a pair."},
          {"paired_stag", &Options::start, "The tag before a phrase; # stands for its number."},
          {"paired_etag", &Options::end, "The tag after a phrase."},
          {"isolated_tag", &Options::isolated, "A tag that stands alone before a phrase."},
          {"src_delimiter", &Options::delimiter, kDelimiterHelp}};
}

std::string numbered_tag(const std::string& pattern, std::int64_t number) {
  return replace_all(pattern, "#", std::to_string(number));
}

// From 1 to `most`, with weights that fall from `most` to 1.
std::int64_t draw_first_number(std::int64_t most, Random& random) {
  auto left =
      static_cast<std::int64_t>(random.below(static_cast<std::uint64_t>(most * (most + 1) / 2)));
  std::int64_t number = 1;
  for (std::int64_t weight = most; left >= weight; left -= weight--) ++number;
  return number;
}

class InlineTags final : public Transform {
 public:
  explicit InlineTags(const TransformContext& context)
      : options_(inline_tag_fields().read(context.options)),
        finder_(context, kTagsDictionaryKey, options_.delimiter) {}

  void apply_in_training(TokenPair& pair, Random& random) override {
    if (random.uniform() >= options_.share_of_pairs) return;
    const BothSides<std::string> texts{join_tokens(pair.source), join_tokens(pair.target)};
    std::vector<SharedTerm> phrases = finder_.find(texts, /*allows_endings=*/false);
    phrases.resize(std::min(phrases.size(), static_cast<std::size_t>(options_.max_tags)));
    std::int64_t next_paired = draw_first_number(options_.max_tags, random);
    std::int64_t next_isolated = draw_first_number(options_.max_tags, random);
    BothSides<std::vector<Replacement>> tagged;
    for (const SharedTerm& phrase : phrases) {
      const bool is_isolated = random.uniform() < kIsolatedShare;
      const std::int64_t number = is_isolated ? next_isolated++ : next_paired++;
      const std::string before =
          numbered_tag(is_isolated ? options_.isolated : options_.start, number);
      const std::string after = is_isolated ? "" : ' ' + numbered_tag(options_.end, number);
      for (const Side side : kSides) {
        const PhraseMatch& place = phrase.places[side];
        const std::string spelled = texts[side].substr(place.begin, place.end - place.begin);
        tagged[side].push_back(
            {place.begin, place.end, fmt::format("{} {}{}", before, spelled, after)});
      }
    }
    for (const Side side : kSides) pair[side] = tokens_with(texts[side], std::move(tagged[side]));
  }

 private:
  InlineTagOptions options_;
  TermFinder finder_;
};

void add_tag_marks(const OptionValues& values, Marks& marks) {
  const InlineTagOptions options = inline_tag_fields().read(values);
  const Tokens patterns{options.start, options.end, options.isolated};
  for (const std::string& pattern : patterns) {
    if (std::ranges::count(pattern, '#') == 1) continue;
    throw UsageError(fmt::format(
        "paired_stag, paired_etag and isolated_tag each need one # for the number, unlike '{:.80}'",
        pattern));
  }
  // A pair's first number may be max_tags, and so many tags may follow in all.
  marks.tags.clear();
  for (std::int64_t number = 1; number < 2 * options.max_tags; ++number) {
    for (const std::string& pattern : patterns) marks.tags.push_back(numbered_tag(pattern, number));
  }
}

}  // namespace

TransformDescriptor inline_tags_transform() {
  return {.name = "inlinetags",
          .role = TransformRole::noise,
          .options = inline_tag_fields().options(),
          .dictionary_key = kTagsDictionaryKey,
          .make = make_transform<InlineTags>,
          .add_marks = add_tag_marks};
}

}  // namespace onmt
