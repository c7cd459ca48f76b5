#include "onmt/inference/engine/word_aligner.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "data/base/random.h"

namespace onmt {
namespace {

constexpr std::size_t kProbes = 12;
constexpr std::size_t kProbeWords = 8;
constexpr std::size_t kChosenHeads = 4;
// A model whose best head gives the right word less than this cannot read the lists.
constexpr float kLeastProbeShare = 0.3F;

// `origins` gets the place in the source of each target word.
BothSides<WordedText> make_probe(std::uint64_t number, std::vector<std::size_t>& origins) {
  Tokens words = split_tokens(
      "Anna Berlin 1984 Toyota Mozart 37 Canada hotel radio Linux 512 taxi Maria pizza Tokyo "
      "video");
  Random random(number);
  random.shuffle(words);
  origins.resize(kProbeWords);
  std::iota(origins.begin(), origins.end(), 0);
  random.shuffle(origins);
  BothSides<WordedText> probe;
  for (std::size_t place = 0; place < kProbeWords; ++place) {
    probe.source.add(" ", words[place]);
    probe.target.add(" ", words[origins[place]]);
  }
  return probe;
}

// A word without tokens of its own lies in the last token of the word before it.
auto tokens_of_word(std::span<const std::size_t> edges, std::size_t word) {
  const std::size_t end = std::max<std::size_t>(edges[word + 1], 1);
  return std::views::iota(std::min(edges[word], end - 1), end);
}

// Sums over the tokens of each source word, and averages over those of each target word.
WordAttention by_words(const AttentionMatrix& matrix, std::size_t shift,
                       const BothSides<std::vector<std::size_t>>& edges) {
  WordAttention words;
  for (std::size_t target = 0; target + 1 < edges.target.size(); ++target) {
    const auto rows = tokens_of_word(edges.target, target);
    for (std::size_t source = 0; source + 1 < edges.source.size(); ++source) {
      float sum = 0;
      for (const std::size_t row : rows) {
        for (const std::size_t column : tokens_of_word(edges.source, source))
          sum += matrix.row(row + shift)[column];
      }
      words.push_back(sum / static_cast<float>(rows.size()));
    }
  }
  return words;
}

}  // namespace

WordAligner::WordAligner(const Model& model, const Vocabularies& vocabularies, Pipeline& pipeline,
                         SearchQueue& queue, std::optional<AttentionView> view)
    : model_(model), vocabularies_(vocabularies), pipeline_(pipeline), queue_(queue) {
  if (view) heads_.push_back({.view = *view});
  for (const Side side : kSides) {
    const Tokens one = tokens_of(side, "the");
    const Tokens other = tokens_of(side, "7");
    tokens_before_[side] =
        static_cast<std::size_t>(std::ranges::mismatch(one, other).in1 - one.begin());
    tokens_after_[side] = static_cast<std::size_t>(
        std::ranges::mismatch(one | std::views::reverse, other | std::views::reverse).in1 -
        one.rbegin());
  }
}

Tokens WordAligner::tokens_of(Side side, std::string_view text) {
  return side == Side::source ? pipeline_.apply_to_source(text)
                              : pipeline_.apply_to_target_start(text);
}

// Tokenizers do not tell where their tokens lie in the text, but they can count those of its start.
WordAligner::Edges WordAligner::find_edges(Side side, const WordedText& sentence,
                                           std::size_t tokens) {
  Edges edges{std::min(tokens_before_[side], tokens)};
  for (const std::size_t end : sentence.ends) {
    const std::size_t count = tokens_of(side, sentence.text.substr(0, end)).size();
    edges.push_back(std::clamp(count - std::min(count, tokens_after_[side]), edges.back(), tokens));
  }
  return edges;
}

void WordAligner::read(std::span<const BothSides<WordedText>> pairs, std::span<const Head> heads,
                       const Take& take) {
  Member member{.model = &model_, .only_attends = true};
  std::vector<std::size_t> view_of;
  for (const Head& head : heads) {
    const auto known = std::ranges::find(member.views, head.view);
    view_of.push_back(static_cast<std::size_t>(known - member.views.begin()));
    if (known == member.views.end()) member.views.push_back(head.view);
  }
  const SearchOptions options{.beam_size = 1};
  std::vector<SearchJob> jobs;
  std::vector<std::size_t> pair_of;
  std::vector<BothSides<Edges>> edges;
  std::uint64_t bytes = 0;
  for (std::size_t index = 0; index < pairs.size(); ++index) {
    const auto& [source, target] = pairs[index];
    const Tokens read = tokens_of(Side::source, source.text);
    Tokens written = tokens_of(Side::target, target.text);
    if (read.empty() || written.empty()) continue;
    pair_of.push_back(index);
    edges.push_back({find_edges(Side::source, source, read.size()),
                     find_edges(Side::target, target, written.size())});
    // One step more takes the last token as its input.
    written.push_back(written.back());
    jobs.push_back({.source = pipeline_.source_ids(read, vocabularies_.source),
                    .forced = vocabularies_.target.encode(written),
                    .is_only_scored = true,
                    .options = &options});
    bytes += source.ends.size() * target.ends.size() * sizeof(float);
  }
  queue_.run({member}, jobs, bytes, [&](std::size_t job, const std::vector<Hypothesis>& found) {
    // A text that spells the end token stops short.
    if (found.empty() || found[0].tokens.size() < jobs[job].forced.size()) return;
    for (std::size_t head = 0; head < heads.size(); ++head) {
      take(pair_of[job], head,
           by_words(found[0].attention[view_of[head]], heads[head].is_shifted ? 1 : 0, edges[job]));
    }
  });
}

void WordAligner::choose_heads() {
  const ModelSpec& spec = model_.spec();
  std::vector<Head> all;
  for (std::int64_t layer = 0; layer < (spec.rnn ? 1 : spec.decoder_layers); ++layer) {
    for (std::int64_t head = 0; head < (spec.rnn ? 1 : spec.attention.heads); ++head) {
      for (const bool is_shifted : {false, true})
        all.push_back({{.layer = layer, .heads = 1, .first_head = head}, is_shifted, 0});
    }
  }
  std::vector<BothSides<WordedText>> probes;
  std::vector<std::vector<std::size_t>> origins(kProbes);
  probes.reserve(kProbes);
  for (std::size_t probe = 0; probe < kProbes; ++probe)
    probes.push_back(make_probe(probe, origins[probe]));
  read(probes, all, [&](std::size_t probe, std::size_t head, const WordAttention& attention) {
    for (std::size_t word = 0; word < kProbeWords; ++word) {
      all[head].weight +=
          attention[(word * kProbeWords) + origins[probe][word]] / (kProbes * kProbeWords);
    }
  });
  std::ranges::stable_sort(all, std::greater(), &Head::weight);
  if (all[0].weight >= kLeastProbeShare) {
    all.resize(std::min(all.size(), kChosenHeads));
    heads_ = std::move(all);
  } else {
    // The last layer but one aligns best in most models (Garg et al., 2019).
    heads_ = {{.view = {.layer = std::max<std::int64_t>(spec.decoder_layers - 2, 0), .heads = 0}}};
  }
}

std::vector<WordAttention> WordAligner::attend(std::span<const BothSides<WordedText>> pairs) {
  std::vector<WordAttention> all(pairs.size());
  const ModelSpec& spec = model_.spec();
  if (pairs.empty() || spec.is_language_model() ||
      (spec.rnn && spec.rnn->attention == GlobalAttention::none))
    return all;
  if (heads_.empty()) choose_heads();
  read(pairs, heads_, [&](std::size_t pair, std::size_t head, const WordAttention& attention) {
    all[pair].resize(attention.size());
    for (std::size_t cell = 0; cell < attention.size(); ++cell)
      all[pair][cell] += heads_[head].weight * attention[cell];
  });
  return all;
}

}  // namespace onmt
