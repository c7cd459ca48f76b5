#include "onmt/inference/jobs/input_check.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "onmt/log/log.h"

namespace onmt {

InputCheck::InputCheck(const TranslateOptions& options, const PipelineSettings& pipeline)
    : options_(options),
      pipeline_(pipeline),
      has_prefix_(pipeline.uses(kPrefix) && !pipeline.affix(kPrefix, Side::source).empty()),
      needs_tag_(pipeline.tags.size() > 1 &&
                 (pipeline.tokenizer().find_inline_tag != nullptr ||
                  (options.source_prefix && options.source_prefix->empty()))) {
  if (options.lines.is_tokenized && pipeline.descriptors().empty())
    log::warning("tokenized has no effect: the model has no transforms");
  if (options.phrase_table && pipeline.uses_subwords()) {
    log::warning(
        "phrase_table has next to no effect: it replaces only unknown words, and a subword model "
        "spells those out");
  } else if (options.lines.replaces_unknown && pipeline.tokenizer().covers_any_text) {
    log::warning("replace_unk has no effect: no word is unknown to this model");
  }
  if (has_prefix_ && !options.source_prefix && pipeline.tokenizer().is_published) {
    log::info("Each line gets the prefix '{}'", join_tokens(pipeline.affix(kPrefix, Side::source)));
  } else if (has_prefix_ && !options.source_prefix && pipeline.tags.size() > 1) {
    log::info("Each line gets the prefix {}; -src_prefix chooses among {}",
              join_tokens(pipeline.affix(kPrefix, Side::source)), join_tokens(pipeline.tags));
  }
}

std::string_view InputCheck::leading_tag(std::string_view text) const {
  const auto find_inline = pipeline_.tokenizer().find_inline_tag;
  const std::string_view first = find_inline != nullptr && !find_inline(text).empty()
                                     ? find_inline(text)
                                     : text.substr(0, text.find(' '));
  return std::ranges::count(pipeline_.tags, first) > 0 ? first : "";
}

void InputCheck::check_tags(const Request& line) {
  const std::string_view text = line.text;
  const std::string_view tag = leading_tag(text);
  if (tag.empty()) {
    if (!needs_tag_ || has_prefix_ || untagged_++ > 0) return;
    log::warning(
        "Line {} names no target language that the model knows; start each line with a tag, or "
        "give -src_prefix: {}",
        line.number, join_tokens(pipeline_.tags));
    return;
  }
  const bool is_doubled =
      has_prefix_ || (needs_tag_ && !leading_tag(trim_spaces(text.substr(tag.size()))).empty());
  if (is_doubled && tagged_twice_++ == 0) {
    log::warning(
        "Line {} has the tag {} beside another, of the prefix or its own; give the model only one",
        line.number, tag);
  }
}

void InputCheck::look_at(std::span<const Request> lines) {
  for (const Request& line : lines) {
    survey_.add(line.text);
    if (!pipeline_.tags.empty() && !line.text.empty()) check_tags(line);
  }
  const TextForm* form =
      survey_.verdict(options_.lines.is_tokenized ? "" : pipeline_.cutting_tokenizer(Side::source));
  if (form == nullptr || std::exchange(has_warned_of_form_, true)) return;
  log::warning(
      "The input looks like {}; {}", form->name,
      form->is_tokenized
          ? "it is already tokenized and will be cut twice, so give the raw text or add -tokenized"
          : form->advice);
}

void InputCheck::add(const Request& line, const Response& response) {
  if (response.parts != 1 || response.translations.empty() || options_.lines.splits_sentences)
    return;
  // Finding sentences is slow, so the tokens are asked first.
  const Translation& best = response.translations[0];
  if (10 * best.tokens.size() > 7 * response.source_tokens.size()) return;
  const std::size_t sentences = splitter_.sentences(line.text).size();
  if (sentences < 2 || splitter_.sentences(best.text).size() >= sentences) return;
  if (shortened_++ == 0) first_shortened_ = line.number;
}

void InputCheck::summarize() const {
  if (untagged_ > 1) log::warning("{} lines named no target language", untagged_);
  if (tagged_twice_ > 1) log::warning("{} lines had two tags", tagged_twice_);
  if (shortened_ == 0) return;
  log::warning(
      "{} lines have several sentences and a translation that is far too short, first line {}; a "
      "model that was trained on single sentences leaves some out, which -split_sentences prevents",
      shortened_, first_shortened_);
}

}  // namespace onmt
