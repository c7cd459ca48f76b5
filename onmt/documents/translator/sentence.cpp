#include "onmt/documents/translator/sentence.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "data/base/unicode.h"
#include "onmt/documents/text/numbers.h"

namespace onmt {
namespace {

// A name is one of these and a digit from 1 to 9, so that none is the start of another.
constexpr std::string_view kStandInLetters = "XYZQ";
// Beside attention whose rows sum to about 1, for a word that the source has too.
constexpr float kSameWordBonus = 0.5F;

bool has_kind(std::string_view text, CharacterKind kind) {
  while (!text.empty()) {
    if (take_character(text).kind() == kind) return true;
  }
  return false;
}

// Divides each column by its sum and then each row by its own, twice. A source word that all target
// words look at then counts for little, and one that few look at counts for much.
void balance(std::span<float> cells, std::size_t columns) {
  constexpr float kTiny = 1e-9F;
  for (int round = 0; round < 2; ++round) {
    std::vector<float> of_columns(columns, kTiny);
    std::vector<float> of_rows(cells.size() / columns, kTiny);
    for (std::size_t at = 0; at < cells.size(); ++at) of_columns[at % columns] += cells[at];
    for (std::size_t at = 0; at < cells.size(); ++at) {
      cells[at] /= of_columns[at % columns];
      of_rows[at / columns] += cells[at];
    }
    for (std::size_t at = 0; at < cells.size(); ++at) cells[at] /= of_rows[at / columns];
  }
}

std::string text_of(std::span<const SegmentWord> words) {
  std::string text;
  for (const SegmentWord& word : words) text += word.gap + (word.text.empty() ? "_" : word.text);
  return text;
}

}  // namespace

Sentence::Sentence(std::span<const SegmentWord> source, const ProtectedSegment& segment,
                   SentenceSplitter& splitter)
    : source_(source), segment_(&segment), splitter_(&splitter) {
  const std::string own = ascii_lower_case(text_of(source));
  has_letters_ = has_kind(own, CharacterKind::letter);
  std::size_t tried = 0;
  for (std::size_t word = 0; word < source.size(); ++word) {
    if (source[word].piece == kNoInline) continue;
    std::string name;
    for (; name.empty() && tried < 9 * kStandInLetters.size(); ++tried) {
      name = {kStandInLetters[tried / 9], static_cast<char>('1' + (tried % 9))};
      if (own.find(ascii_lower_case(name)) != std::string::npos) name.clear();
    }
    stand_ins_.push_back({word, std::move(name)});
  }
  input_ = plain_ = worded(source).text;
  is_settled_ = !has_letters_;
}

const Sentence::StandIn& Sentence::stand_in_of(std::size_t piece) const {
  return *std::ranges::lower_bound(stand_ins_, piece, {},
                                   [&](const StandIn& each) { return source_[each.word].piece; });
}

WordedText Sentence::worded(std::span<const SegmentWord> words) const {
  WordedText text;
  for (const SegmentWord& word : words)
    text.add(word.gap, word.piece == kNoInline ? word.text : stand_in_of(word.piece).name);
  return text;
}

Inlines Sentence::inlines() const {
  Inlines inlines;
  for (const SegmentWord& word : source_) {
    if (!inlines.empty()) append_text(inlines, word.gap);
    append_text(inlines, word.text);
    if (word.piece != kNoInline) inlines.push_back(segment_->inlines()[word.piece]);
  }
  return inlines;
}

void Sentence::take_remembered(const Inlines& translation) {
  std::string text;
  const auto inline_of = [&](const StandIn& each) {
    return segment_->inlines()[source_[each.word].piece];
  };
  for (const Inline& piece : translation)
    text += piece.kind == Inline::Kind::text
                ? piece.text
                : std::ranges::find(stand_ins_, piece, inline_of)->name;
  take_result({.text = text});
  is_settled_ = true;
}

std::size_t Sentence::require_terms(const Glossary& glossary, const std::optional<TermMarks>& marks,
                                    bool may_inflect) {
  if (is_settled_) return 0;
  const std::vector<std::size_t> ends = worded(source_).ends;
  input_.clear();
  std::size_t done = 0;
  for (const auto& [begin, end, translations, is_exact] : glossary.find(plain_)) {
    // The marks have room for one translation.
    const bool is_marked = marks && translations.size() == 1;
    if (is_marked) {
      input_ += plain_.substr(done, begin - done) +
                marks->annotate(plain_.substr(begin, end - begin), translations[0]);
      done = end;
    }
    if (!is_exact) continue;
    const auto word =
        static_cast<std::size_t>(std::ranges::upper_bound(ends, begin) - ends.begin());
    terms_.push_back({word, translations, begin, end - begin, is_marked && may_inflect});
  }
  input_ += plain_.substr(done);
  return terms_.size();
}

std::optional<SentenceRequest> Sentence::next_request() const {
  if (is_settled_) return std::nullopt;
  SentenceRequest request{.text = input_};
  if (searches_ == 0) return request;
  // A model that reads a term's translation in its place tends to copy it. One that is only forced
  // to write it tends to add its own word too.
  if (draft_ && input_ == plain_) {
    for (const Term& term : terms_ | std::views::reverse) {
      const auto is_same = [&](std::size_t index) { return terms_[index].is_same(term); };
      if (std::ranges::any_of(draft_->missing_terms, is_same))
        request.text.replace(term.begin, term.size, term.translations[0]);
    }
  }
  for (const auto& [word, name] : stand_ins_) {
    if (name.empty()) continue;
    const Inline& piece = segment_->inlines()[source_[word].piece];
    request.required.push_back(
        {.forms = {name}, .is_unique = true, .is_ordered = segment_->is_unnumbered(piece)});
  }
  for (const Term& term : terms_)
    request.required.push_back({.forms = with_capitalized(term.translations)});
  return request;
}

Sentence::Draft Sentence::read(std::string_view output) const {
  Draft draft{.is_copy = output == plain_};
  std::string gap;
  const auto add_words = [&](std::string_view text) {
    for (const std::string_view word : splitter_->words(text)) {
      const auto before = static_cast<std::size_t>(word.data() - text.data());
      gap += text.substr(0, before);
      draft.words.push_back({.gap = std::exchange(gap, ""), .text = std::string(word)});
      text.remove_prefix(before + word.size());
    }
    gap += text;
  };
  std::vector<bool> is_found(stand_ins_.size());
  // A model that knows no capitals writes x1.
  const std::string lowered = ascii_lower_case(output);
  std::size_t done = 0;
  for (std::size_t at = 0; at + 1 < output.size(); ++at) {
    const auto found = std::ranges::find_if(stand_ins_, [&](const StandIn& each) {
      return !each.name.empty() && each.name[1] == output[at + 1] &&
             ascii_lower_case(each.name)[0] == lowered[at];
    });
    if (found == stand_ins_.end()) continue;
    add_words(output.substr(done, at - done));
    done = at + found->name.size();
    if (auto seen = is_found[static_cast<std::size_t>(found - stand_ins_.begin())]; seen) {
      ++draft.repeats;
      gap.clear();
    } else {
      seen = true;
      draft.words.push_back({.gap = std::exchange(gap, ""), .piece = source_[found->word].piece});
    }
  }
  add_words(output.substr(done));
  std::vector<std::size_t> in_turn;
  for (const SegmentWord& word : draft.words) {
    if (word.piece != kNoInline && segment_->is_unnumbered(segment_->inlines()[word.piece]))
      in_turn.push_back(word.piece);
  }
  draft.is_out_of_order = !std::ranges::is_sorted(in_turn);
  for (std::size_t index = 0; index < stand_ins_.size(); ++index) {
    if (!is_found[index]) draft.missing_stand_ins.push_back(index);
  }
  for (std::size_t index = 0; index < terms_.size(); ++index) {
    const Term& term = terms_[index];
    const auto before = std::ranges::count_if(std::span(terms_).first(index),
                                              [&](const Term& each) { return each.is_same(term); });
    if (std::cmp_less_equal(count_terms(output, term.translations, term.may_inflect), before))
      draft.missing_terms.push_back(index);
  }
  return draft;
}

void Sentence::take_result(const SentenceResult& result) {
  ++searches_;
  is_out_of_memory_ = !result.text;
  Draft draft = read(result.text.value_or(""));
  draft.is_cut_off = result.reached_limit;
  draft.score = result.score;
  const auto badness = [](const Draft& each) { return std::pair(each.is_cut_off, each.faults()); };
  if (!draft.words.empty() && (!draft_ || badness(draft) < badness(*draft_)))
    draft_ = std::move(draft);
  const bool is_sound = draft_ && !draft_->is_cut_off && draft_->faults() == 0;
  is_settled_ = is_sound || searches_ == 2 || (stand_ins_.empty() && terms_.empty());
}

std::optional<BothSides<WordedText>> Sentence::pair_to_align() const {
  if (!draft_ || (draft_->is_copy && draft_->faults() == 0)) return std::nullopt;
  if (draft_->missing_stand_ins.empty() && draft_->missing_terms.empty() &&
      std::ranges::none_of(source_.subspan(1), &SegmentWord::follows_tag))
    return std::nullopt;
  return BothSides<WordedText>{worded(source_), worded(draft_->words)};
}

void Sentence::share_out(WordAttention attention, AlignedSentence& result) const {
  const std::size_t rows = result.words.size();
  const std::size_t columns = source_.size();
  const bool has_attention = !attention.empty() && std::ranges::all_of(attention, [](float x) {
    return std::isfinite(x);
  });
  attention.resize(rows * columns);
  const auto position = [](std::size_t index, std::size_t count) {
    return (static_cast<float>(index) + 0.5F) / static_cast<float>(count);
  };
  for (std::size_t row = 0; row < rows; ++row) {
    const SegmentWord& word = result.words[row];
    for (std::size_t column = 0; column < columns; ++column) {
      float& cell = attention[(row * columns) + column];
      if (!has_attention) {
        const float distance = std::abs(position(row, rows) - position(column, columns));
        cell = std::exp(-2 * distance * static_cast<float>(columns));
      }
      if (word.piece != kNoInline) {
        cell = word.piece == source_[column].piece ? 1 : 0;
      } else if (word.text == source_[column].text) {
        cell += kSameWordBonus * (has_attention ? cell : 1);
      }
    }
  }
  balance(attention, columns);
  result.shares = std::move(attention);
}

void Sentence::insert(SegmentWord word, std::size_t origin, AlignedSentence& result) const {
  const std::size_t columns = source_.size();
  std::size_t row = origin == 0 ? 0 : most_aligned(result.shares, columns, origin - 1) + 1;
  if (origin + 1 == columns) row = result.words.size();
  // It goes before the mark that ends the sentence, unless it follows one in the source.
  const auto is_word = [](const SegmentWord& each) {
    return each.piece != kNoInline || has_kind(each.text, CharacterKind::letter) ||
           has_kind(each.text, CharacterKind::number);
  };
  if (row == result.words.size() && origin + 1 < columns && !is_word(result.words.back())) --row;
  word.gap = " ";
  if (row < result.words.size() && (row == 0 || is_word(result.words[row])))
    result.words[row].gap = " ";
  result.words.insert(result.words.begin() + static_cast<std::ptrdiff_t>(row), std::move(word));
  const auto cells = result.shares.insert(
      result.shares.begin() + static_cast<std::ptrdiff_t>(row * columns), columns, 0.0F);
  cells[static_cast<std::ptrdiff_t>(origin)] = 1;
}

AlignedSentence Sentence::finish(WordAttention attention, Flags& flags) {
  if (has_failed()) flags.insert(is_out_of_memory_ ? Flag::too_large : Flag::no_output);
  if (!draft_ || (draft_->is_copy && draft_->faults() == 0))
    return {.words = {source_.begin(), source_.end()}, .is_copy = true};
  const bool needs_shares = pair_to_align().has_value();
  AlignedSentence result{.words = std::move(draft_->words)};
  if (needs_shares) share_out(std::move(attention), result);
  if (draft_->is_cut_off) flags.insert(Flag::cut_off);
  if (draft_->repeats > 0) flags.insert(Flag::markup_removed);
  if (numbers_in(text_of(source_)) != numbers_in(text_of(result.words)))
    flags.insert(Flag::numbers_differ);
  for (const std::size_t index : draft_->missing_terms) {
    insert({.text = terms_[index].translations[0]}, terms_[index].word, result);
    flags.insert(Flag::term_inserted);
  }
  for (const std::size_t index : draft_->missing_stand_ins) {
    const std::size_t origin = stand_ins_[index].word;
    insert({.piece = source_[origin].piece}, origin, result);
    flags.insert(Flag::placed_by_alignment);
  }
  return result;
}

}  // namespace onmt
