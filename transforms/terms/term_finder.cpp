#include "transforms/terms/term_finder.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "data/base/errors.h"
#include "data/vocabulary.h"

namespace onmt {
namespace {

// It overwrites text in which no term may be found, so that all offsets stay.
constexpr char kHiddenByte = '\x01';

// Hides each stretch from `first` to `last`, both included.
void hide_between(std::string_view first, std::string_view last, std::string& text) {
  for (std::size_t at = 0; (at = text.find(first, at)) != std::string::npos;) {
    const std::size_t end = text.find(last, at + first.size());
    if (end == std::string::npos) return;
    const std::size_t length = end + last.size() - at;
    text.replace(at, length, length, kHiddenByte);
    at += length;
  }
}

void require_marks_known(const Tokens& marks, const Vocabulary& vocabulary) {
  for (const std::string& mark : marks) {
    if (vocabulary.id_of(mark) != vocabulary.specials().unknown) continue;
    throw UsageError(fmt::format(
        "the checkpoint's vocabulary lacks '{:.80}', which marks a term or a tag; start a new run "
        "with train_from and update_vocab, or choose marks that it has, such as T5's <extra_id_0>",
        mark));
  }
}

}  // namespace

TermFinder::TermFinder(const TransformContext& context, std::string_view dictionary_key,
                       std::string delimiter)
    : delimiter_(std::move(delimiter)),
      term_marks_(context.marks.terms),
      marks_(context.marks.all()) {
  const auto found = context.dictionaries.find(dictionary_key);
  if (found == context.dictionaries.end())
    throw std::logic_error("a transform lacks its dictionary");
  dictionary_ = found->second;
  if (context.vocabularies == nullptr || context.marks.follows_opennmt_py) return;
  require_marks_known(context.marks.all(), context.vocabularies->source);
  require_marks_known(context.marks.tags, context.vocabularies->target);
}

std::vector<SharedTerm> TermFinder::find(BothSides<std::string> texts, bool allows_endings) const {
  texts.source.resize(before_delimiter(texts.source).size());
  if (!term_marks_.empty()) hide_between(term_marks_.front(), term_marks_.back(), texts.source);
  for (const Side side : kSides) {
    std::string shown;
    marks_.for_each(texts[side], [&](std::string_view before, std::string_view mark) {
      shown.append(before).append(mark.size(), kHiddenByte);
    });
    hide_between(kPlaceholderStart, kPlaceholderEnd, shown);
    texts[side] = std::move(shown);
  }
  return dictionary_->find(texts, allows_endings);
}

Tokens tokens_with(std::string_view text, std::vector<Replacement> replacements) {
  std::ranges::sort(replacements, {}, &Replacement::begin);
  std::string changed;
  std::size_t copied = 0;
  for (const Replacement& each : replacements) {
    changed.append(text.substr(copied, each.begin - copied)).append(' ' + each.text + ' ');
    copied = each.end;
  }
  return split_tokens(changed.append(text.substr(copied)));
}

}  // namespace onmt
