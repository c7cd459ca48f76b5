#include "transforms/text/terminology.h"

#include <fmt/format.h>
#include <unicode/locid.h>
#include <unicode/unistr.h>

#include <algorithm>

#include "transforms/terms/term_finder.h"

namespace onmt {
namespace {

constexpr std::string_view kTermbaseKey = "termbase_path";

struct TerminologyOptions {
  std::string termbase;
  double share_of_pairs = 0.3;
  double terms_per_word = 0.2;
  std::string source_start = "｟src_term_start｠";
  std::string target_start = "｟tgt_term_start｠";
  std::string target_end = "｟tgt_term_end｠";
  std::string delimiter{kFuzzyDelimiter};
};

TransformFields<TerminologyOptions> terminology_fields() {
  using Options = TerminologyOptions;
  return {{option_kinds::path(
               kTermbaseKey, "",
               "terminology: a file with a term, a tab and its translation on each line."),
           &Options::termbase},
          {"term_corpus_ratio", &Options::share_of_pairs, kShare,
           "The share of pairs in which it looks for terms."},
          {"term_example_ratio", &Options::terms_per_word, kShare,
           "The most terms that it marks, as a share of the source's words."},
          {"src_term_stoken", &Options::source_start, "The mark before a source term."},
          {"tgt_term_stoken", &Options::target_start, "The mark between it and its translation."},
          {"tgt_term_etoken", &Options::target_end, "The mark after the translation."},
          {"term_source_delimiter", &Options::delimiter, kDelimiterHelp}};
}

class Terminology final : public Transform {
 public:
  explicit Terminology(const TransformContext& context)
      : options_(terminology_fields().read(context.options)),
        marks_{options_.source_start, options_.target_start, options_.target_end,
               context.marks.follows_opennmt_py},
        finder_(context, kTermbaseKey, options_.delimiter) {}

  void apply_in_training(TokenPair& pair, Random& random) override {
    if (random.uniform() >= options_.share_of_pairs) return;
    const std::string source = join_tokens(pair.source);
    std::vector<SharedTerm> terms =
        finder_.find({source, join_tokens(pair.target)}, /*allows_endings=*/true);
    if (terms.empty()) return;
    const auto words = static_cast<double>(count_phrase_words(finder_.before_delimiter(source)));
    const std::size_t most =
        std::min(terms.size(), static_cast<std::size_t>(words * options_.terms_per_word));
    if (most == 0) return;
    // A glossary may have any few of a sentence's words, so training must not favour its start.
    random.shuffle(terms);
    terms.resize(1 + random.below(most));
    std::vector<Replacement> annotated;
    for (const SharedTerm& term : terms) {
      const PhraseMatch& place = term.places.source;
      const std::string spelled = source.substr(place.begin, place.end - place.begin);
      annotated.push_back({place.begin, place.end, marks_.annotate(spelled, term.translation)});
    }
    pair.source = tokens_with(source, std::move(annotated));
  }

 private:
  TerminologyOptions options_;
  TermMarks marks_;
  TermFinder finder_;
};

}  // namespace

TermIndex::TermIndex(const std::vector<std::pair<std::string, std::string>>& terms) {
  for (std::size_t term = 0; term < terms.size(); ++term) {
    const std::optional<Phrase> phrase = phrases_.add(terms[term].first);
    if (!phrase) continue;
    if (phrase->id == first_terms_.size()) first_terms_.push_back(term);
    cased_terms_.try_emplace({phrase->id, phrase->capitals}, term);
  }
}

std::vector<TermMatch> TermIndex::find(std::string_view text) const {
  std::vector<TermMatch> chosen;
  for (const auto& [begin, end, phrase, changed_letters] : phrases_.find_all(text)) {
    if (!chosen.empty() && begin < chosen.back().end) continue;
    const auto cased = cased_terms_.find({phrase.id, phrase.capitals});
    chosen.push_back({.begin = begin,
                      .end = end,
                      .term = cased == cased_terms_.end() ? first_terms_[phrase.id] : cased->second,
                      .is_exact = changed_letters == 0});
  }
  return chosen;
}

std::uint64_t TermIndex::heap_bytes() const {
  return phrases_.heap_bytes() + (first_terms_.capacity() * sizeof(std::size_t)) +
         table_bytes(cased_terms_);
}

std::optional<TermMarks> TermMarks::of(const Marks& marks) {
  if (marks.terms.size() != 3) return std::nullopt;
  return TermMarks{marks.terms[0], marks.terms[1], marks.terms[2], marks.follows_opennmt_py};
}

std::string TermMarks::annotate(std::string_view source_term, std::string_view target_term) const {
  std::string lowered;
  if (lowers_target) {
    target_term = icu::UnicodeString::fromUTF8(target_term)
                      .toLower(icu::Locale::getRoot())
                      .toUTF8String(lowered);
  }
  return fmt::format("{} {} {} {} {}", source_start, source_term, target_start, target_term,
                     target_end);
}

TransformDescriptor terminology_transform() {
  using namespace option_kinds;
  TransformOptions options = terminology_fields().options();
  options.rows.insert(
      options.rows.end(),
      {text("src_spacy_language_model",
            "OpenNMT-py's lemmatizer. It is accepted and not used; a rule on endings finds "
            "inflected terms."),
       text("tgt_spacy_language_model", kSameForTargetHelp)});
  return {.name = kTerminology,
          .role = TransformRole::noise,
          .options = std::move(options),
          .dictionary_key = kTermbaseKey,
          .make = make_transform<Terminology>,
          .add_marks = [](const OptionValues& values, Marks& marks) {
            const TerminologyOptions own = terminology_fields().read(values);
            marks.terms = {own.source_start, own.target_start, own.target_end};
          }};
}

}  // namespace onmt
