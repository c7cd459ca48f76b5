#include "onmt/distill/shortlist_learning.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "data/base/text.h"
#include "onmt/log/log.h"
#include "onmt/preprocess/lexicon/lexicon.h"

namespace onmt {
namespace {

std::vector<TokenId> common_tokens(const Lexicon& lexicon, const ModelDescription& model,
                                   std::size_t frequent) {
  const Vocabulary& target = model.vocabularies.target;
  const auto frequency = [&](TokenId id) {
    return lexicon.frequencies()[static_cast<std::size_t>(id)];
  };
  std::vector<TokenId> common(target.tokens().size());
  std::iota(common.begin(), common.end(), 0);
  std::erase_if(common, [&](TokenId id) { return frequency(id) == 0; });
  std::ranges::stable_sort(common, std::greater(), frequency);
  common.resize(std::min(common.size(), frequent));
  common.insert(common.end(), {target.specials().end, target.specials().unknown});
  return common;
}

// Names and numbers are copied, whether the pairs have them or not, but often in other pieces:
// "2.5" becomes "2," and "5", and "enterprise" becomes "Enterprise".
class Respellings {
 public:
  explicit Respellings(const Vocabulary& target) {
    for (TokenId id = 0; const std::string& token : target.tokens())
      by_letters_[letters_of(token)].push_back(id++);
  }

  // The target tokens that spell a number, or at least two letters, of that source token.
  [[nodiscard]] std::vector<TokenId> of(const std::string& token) const {
    const std::string letters = letters_of(token);
    std::vector<TokenId> found;
    for (std::size_t begin = 0; begin < letters.size(); ++begin) {
      const bool may_be_single =
          letters.size() == 1 || absl::ascii_isdigit(static_cast<unsigned char>(letters[begin]));
      for (std::size_t size = may_be_single ? 1 : 2; begin + size <= letters.size(); ++size) {
        const auto entry = by_letters_.find(std::string_view(letters).substr(begin, size));
        if (entry != by_letters_.end())
          found.insert(found.end(), entry->second.begin(), entry->second.end());
      }
    }
    return found;
  }

 private:
  // Without the mark of a word's start, and without ASCII's capitals and punctuation.
  static std::string letters_of(const std::string& token) {
    constexpr std::size_t kMostBytes = 48;
    std::string letters = absl::AsciiStrToLower(replace_all(token.substr(0, kMostBytes), "▁", ""));
    std::erase_if(letters, absl::ascii_ispunct);
    return letters;
  }

  absl::flat_hash_map<std::string, std::vector<TokenId>> by_letters_;
};

std::vector<std::vector<TokenId>> candidate_tokens(const Lexicon& lexicon,
                                                   const Vocabularies& vocabularies,
                                                   const Shortlist& only_common, std::size_t most) {
  // Below this, a candidate costs more time than it is worth.
  constexpr float kLeastProbability = 1e-4F;
  const auto& [source, target] = vocabularies;
  std::vector<std::vector<std::pair<float, TokenId>>> ranked(source.tokens().size());
  for (TokenId id = 0; id < target.size(); ++id) {
    if (std::ranges::binary_search(only_common.common(), id)) continue;
    for (const auto& [from, probability] : lexicon.sources_of(id)) {
      if (probability >= kLeastProbability)
        ranked[static_cast<std::size_t>(from)].emplace_back(probability, id);
    }
  }
  const Respellings respellings(target);
  std::vector<std::vector<TokenId>> candidates;
  for (auto& own : ranked) {
    std::ranges::sort(own, std::greater());
    own.resize(std::min(own.size(), most));
    const std::string& token = source.tokens()[candidates.size()];
    std::vector<TokenId>& listed = candidates.emplace_back(respellings.of(token));
    listed.push_back(target.id_of(token));
    for (const auto& [probability, id] : own) listed.push_back(id);
  }
  return candidates;
}

void report_coverage(const Shortlist& shortlist, const EncodedPairs& held_out, TokenId vocabulary) {
  double listed = 0;
  double covered = 0;
  for (std::size_t index = 0; index < held_out.size(); ++index) {
    const std::vector<TokenId> own = shortlist.own_tokens(held_out[index].source);
    listed += static_cast<double>(own.size() + shortlist.common().size());
    covered += static_cast<double>(std::ranges::count_if(held_out[index].target, [&](TokenId id) {
      return std::ranges::binary_search(own, id) ||
             std::ranges::binary_search(shortlist.common(), id);
    }));
  }
  log::info(
      "The shortlist gives a sentence {:.0f} of the {} tokens, and has {:.2f}% of the target "
      "tokens of {} pairs that were held out",
      listed / static_cast<double>(held_out.size()), vocabulary,
      100 * covered / static_cast<double>(held_out.predicted_tokens() - held_out.size()),
      held_out.size());
}

}  // namespace

Shortlist learn_shortlist(EncodedPairs pairs, const ModelDescription& model,
                          const ShortlistSize& size, std::size_t threads) {
  constexpr std::size_t kMostHeldOut = 1000;
  const std::size_t stride = std::max<std::size_t>(100, pairs.size() / kMostHeldOut);
  EncodedPairs learned;
  EncodedPairs held_out;
  for (std::size_t index = 0; index < pairs.size(); ++index)
    ((index + 1) % stride == 0 ? held_out : learned).add(pairs[index]);
  pairs = {};
  log::info("Learning a shortlist from {} pairs", learned.size());
  const Lexicon lexicon(learned, model.vocabularies, threads);
  std::vector<TokenId> common = common_tokens(lexicon, model, size.frequent);
  const auto candidates =
      candidate_tokens(lexicon, model.vocabularies, Shortlist(common, {}), size.candidates);
  Shortlist shortlist(std::move(common), candidates);
  if (held_out.size() > 0) report_coverage(shortlist, held_out, model.vocabularies.target.size());
  return shortlist;
}

}  // namespace onmt
