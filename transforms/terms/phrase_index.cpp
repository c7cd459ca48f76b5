#include "transforms/terms/phrase_index.h"

#include <unicode/brkiter.h>
#include <unicode/bytestream.h>
#include <unicode/normalizer2.h>
#include <unicode/uchar.h>
#include <unicode/utext.h>

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <tuple>

#include "data/base/random.h"
#include "data/base/text.h"
#include "data/base/unicode.h"

namespace onmt {
namespace {

constexpr std::size_t kShortestStem = 4;
constexpr std::size_t kLongestEnding = 3;
constexpr std::uint64_t kAllocationOverhead = 24;  // At most, for malloc's header and rounding.

// A word, or one character of a word in a script without spaces. ICU may cut such a phrase in one
// way alone and in another within a sentence, so only its two ends must be at word breaks.
struct PhrasePart {
  std::size_t begin = 0;
  std::size_t end = 0;
  bool starts_word = true;
  std::string folded;
  std::uint64_t capitals = 0;  // A bit for each of the first 64 characters.
};

void require_icu_success(UErrorCode status) {
  if (U_FAILURE(status) != 0) throw std::runtime_error(std::string("ICU: ") + u_errorName(status));
}

icu::BreakIterator& word_breaker() {
  thread_local const std::unique_ptr<icu::BreakIterator> breaker = [] {
    UErrorCode status = U_ZERO_ERROR;
    std::unique_ptr<icu::BreakIterator> made(
        icu::BreakIterator::createWordInstance(icu::Locale::getRoot(), status));
    require_icu_success(status);
    return made;
  }();
  return *breaker;
}

// Adds the parts of the text between two of ICU's word breaks.
void add_phrase_parts(std::string_view word, std::size_t end, std::vector<PhrasePart>& parts) {
  bool is_at_break = true;
  bool is_open = false;
  while (!word.empty()) {
    const std::size_t begin = end - word.size();
    const Character character = take_character_with_marks(word);
    const bool is_space = u_isUWhiteSpace(character.code) != 0;
    const bool breaks = is_space || character.bytes == "'" || character.bytes == "’";
    const bool is_alone = breaks || uscript_breaksBetweenLetters(character.script()) != 0;
    if (!is_space) {
      if (is_alone || !is_open)
        parts.push_back({.begin = begin, .starts_word = is_at_break || breaks});
      parts.back().end = end - word.size();
    }
    is_open = !is_alone;
    is_at_break = breaks;
  }
}

void fold_phrase_part(std::string_view text, PhrasePart& part) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* folder = icu::Normalizer2::getNFKCCasefoldInstance(status);
  require_icu_success(status);
  icu::StringByteSink<std::string> sink(&part.folded);
  folder->normalizeUTF8(0, text == "’" ? "'" : text, sink, nullptr, status);
  require_icu_success(status);
  for (std::uint64_t bit = 1; bit != 0 && !text.empty(); bit <<= 1U) {
    if (u_isUUppercase(take_character_with_marks(text).code) != 0) part.capitals |= bit;
  }
}

std::vector<PhrasePart> phrase_parts(std::string_view text) {
  std::vector<PhrasePart> parts;
  UErrorCode status = U_ZERO_ERROR;
  const icu::StringPiece bytes(text);
  const icu::LocalUTextPointer view(utext_openUTF8(nullptr, bytes.data(), bytes.size(), &status));
  icu::BreakIterator& breaker = word_breaker();
  breaker.setText(view.getAlias(), status);
  require_icu_success(status);
  std::size_t begin = 0;
  for (auto next = breaker.next(); next != icu::BreakIterator::DONE; next = breaker.next()) {
    const auto end = static_cast<std::size_t>(next);
    add_phrase_parts(text.substr(begin, end - begin), end, parts);
    begin = end;
  }
  for (PhrasePart& part : parts)
    fold_phrase_part(text.substr(part.begin, part.end - part.begin), part);
  std::erase_if(parts, [](const PhrasePart& part) { return part.folded.empty(); });
  return parts;
}

// The word without its last letter, without its last two, and so on, as far as the rule allows.
std::vector<std::string_view> stems_of(std::string_view word) {
  std::vector<std::string_view> stems;
  std::size_t letters = 0;
  for (std::string_view rest = word; !rest.empty(); ++letters) {
    if (letters >= kShortestStem)
      stems.insert(stems.begin(), word.substr(0, word.size() - rest.size()));
    if (stems.size() > kLongestEnding) stems.pop_back();
    const CharacterKind kind = take_character(rest).kind();
    if (kind != CharacterKind::letter && kind != CharacterKind::mark) return {};
  }
  return stems;
}

}  // namespace

std::optional<Phrase> PhraseIndex::add(std::string_view text) {
  Id node = 0;
  std::uint64_t capitals = 0;
  for (const PhrasePart& part : phrase_parts(text)) {
    const auto [word, is_new] = words_.try_emplace(part.folded, static_cast<Id>(words_.size()));
    if (is_new) {
      const auto stems = stems_of(part.folded);
      if (!stems.empty()) words_by_stem_[stems[0]].push_back(word->second);
    }
    const auto new_node = static_cast<Id>(children_.size() + 1);
    node = children_.try_emplace({node, word->second}, new_node).first->second;
    capitals = derive_key(capitals, {part.capitals});
  }
  if (node == 0) return std::nullopt;
  return Phrase{phrases_.try_emplace(node, static_cast<Id>(phrases_.size())).first->second,
                capitals};
}

std::vector<PhraseIndex::Reached> PhraseIndex::words_like(const std::string& folded) const {
  std::vector<Reached> found;
  const auto note = [&](Id word, std::uint32_t changed_letters) {
    if (std::ranges::count(found, word, &Reached::id) == 0)
      found.push_back({word, changed_letters});
  };
  std::vector<std::string_view> stems = stems_of(folded);
  stems.insert(stems.begin(), folded);
  for (std::uint32_t added = 0; added < stems.size(); ++added) {
    if (const auto same = words_.find(stems[added]); same != words_.end())
      note(same->second, added);
    if (const auto longer = words_by_stem_.find(stems[added]); longer != words_by_stem_.end()) {
      for (const Id word : longer->second) note(word, added + 1);
    }
  }
  return found;
}

std::vector<PhraseIndex::Reached> PhraseIndex::follow(const std::vector<Reached>& nodes,
                                                      const std::vector<Reached>& words) const {
  std::vector<Reached> next;
  for (const Reached& node : nodes) {
    for (const Reached& word : words) {
      if (const auto child = children_.find({node.id, word.id}); child != children_.end())
        next.push_back({child->second, node.changed_letters + word.changed_letters});
    }
  }
  return next;
}

std::vector<PhraseMatch> PhraseIndex::find_all(std::string_view text) const {
  const std::vector<PhrasePart> parts = phrase_parts(text);
  std::vector<std::vector<Reached>> words;
  words.reserve(parts.size());
  for (const PhrasePart& part : parts) words.push_back(words_like(part.folded));

  std::vector<PhraseMatch> matches;
  for (std::size_t first = 0; first < parts.size(); ++first) {
    if (!parts[first].starts_word || words[first].empty()) continue;
    const auto earlier = std::ssize(matches);
    std::vector<Reached> nodes(1);
    std::uint64_t capitals = 0;
    for (std::size_t last = first; last < parts.size() && !nodes.empty(); ++last) {
      nodes = follow(nodes, words[last]);
      capitals = derive_key(capitals, {parts[last].capitals});
      if (last + 1 < parts.size() && !parts[last + 1].starts_word) continue;
      for (const auto& [node, changed_letters] : nodes) {
        const auto phrase = phrases_.find(node);
        if (phrase == phrases_.end()) continue;
        matches.push_back(
            {parts[first].begin, parts[last].end, {phrase->second, capitals}, changed_letters});
      }
    }
    std::ranges::sort(matches.begin() + earlier, matches.end(), {}, [&](const PhraseMatch& match) {
      return std::tuple(text.size() - match.end, match.changed_letters, match.phrase.id);
    });
  }
  return matches;
}

std::uint64_t PhraseIndex::heap_bytes() const {
  std::uint64_t bytes = table_bytes(words_) + table_bytes(words_by_stem_) + table_bytes(children_) +
                        table_bytes(phrases_);
  for (const auto& [word, id] : words_) bytes += string_heap_bytes(word);
  for (const auto& [stem, ids] : words_by_stem_)
    bytes += string_heap_bytes(stem) + (ids.capacity() * sizeof(Id)) + kAllocationOverhead;
  return bytes;
}

std::size_t count_phrase_words(std::string_view text) {
  return static_cast<std::size_t>(
      std::ranges::count_if(phrase_parts(text), &PhrasePart::starts_word));
}

std::uint64_t string_heap_bytes(const std::string& text) {
  return text.capacity() > std::string().capacity() ? text.capacity() + kAllocationOverhead : 0;
}

}  // namespace onmt
