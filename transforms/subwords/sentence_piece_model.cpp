#include "transforms/subwords/sentence_piece_model.h"

#include <fmt/format.h>
#include <sentencepiece_model.pb.h>
#include <sentencepiece_processor.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <limits>
#include <utility>

#include "data/base/errors.h"
#include "data/base/unicode.h"
#include "transforms/subwords/bpe_model.h"

namespace onmt {
namespace {

using sentencepiece::ModelProto;
using sentencepiece::TrainerSpec;

// The library sums scores in single precision. On a line this short, its rounding cannot overturn a
// best segmentation that leads by this much.
constexpr std::size_t kShortLineBytes = 1000;
constexpr double kSafeLead = 0.02;

void require_ok(const sentencepiece::util::Status& status) {
  if (!status.ok()) throw RunError(fmt::format("SentencePiece failed: {}", status.message()));
}

// Whether no piece and no rule of normalisation reaches across a space.
bool keeps_words_apart(const ModelProto& model) {
  const auto& normalizer = model.normalizer_spec();
  const Tokens known_rules = split_tokens("identity nfkc nmt_nfkc nfkc_cf nmt_nfkc_cf");
  const auto spans_words = [](const ModelProto::SentencePiece& piece) {
    return piece.piece().find(kSpaceMark, 1) != std::string::npos ||
           piece.piece().find(' ') != std::string::npos;
  };
  return normalizer.add_dummy_prefix() && normalizer.remove_extra_whitespaces() &&
         normalizer.escape_whitespaces() && !model.trainer_spec().treat_whitespace_as_suffix() &&
         std::ranges::count(known_rules, normalizer.name()) > 0 &&
         std::ranges::none_of(model.pieces(), spans_words);
}

// Gives `on_run` the text of each run of usable pieces within a word, and `on_other` the rest.
template <class OnRun, class OnOther>
void for_each_run(std::span<const std::string> pieces, const PieceScores& scores, bool by_words,
                  const OnRun& on_run, const OnOther& on_other) {
  std::string run;
  for (const std::string& piece : pieces) {
    const bool is_usable = scores.is_usable(piece);
    if (!run.empty() && (!is_usable || (by_words && piece.starts_with(kSpaceMark)))) {
      on_run(std::exchange(run, ""));
    }
    if (is_usable) {
      run += piece;
    } else {
      on_other(piece);
    }
  }
  if (!run.empty()) on_run(run);
}

constexpr double kImpossible = -std::numeric_limits<double>::infinity();

double log_of_sum(double log_a, double log_b) {
  const auto [low, high] = std::minmax(log_a, log_b);
  return low == kImpossible ? high : high + std::log1p(std::exp(low - high));
}

}  // namespace

void PieceScores::add(const std::string& piece, float score, bool is_usable) {
  for (std::string_view rest = piece; !rest.empty();) {
    take_character(rest);
    entries_.try_emplace(piece.substr(0, piece.size() - rest.size()));
  }
  entries_[piece] = {.score = score, .is_usable = is_usable};
}

bool PieceScores::is_usable(std::string_view piece) const {
  const auto found = entries_.find(piece);
  return found != entries_.end() && found->second.is_usable;
}

template <class Visit>
void PieceScores::for_each_start(std::string_view text, const Visit& visit) const {
  for (std::string_view rest = text; !rest.empty();) {
    take_character(rest);
    const std::size_t length = text.size() - rest.size();
    const auto found = entries_.find(text.substr(0, length));
    if (found == entries_.end()) return;
    if (found->second.is_usable) visit(length, found->second.score.value_or(0));
  }
}

void PieceScores::sample_lattice(std::string_view text, double alpha, Random& random,
                                 Tokens& pieces) const {
  // The log of the total weight of all ways from each byte to the end.
  std::vector<double> onward(text.size() + 1, kImpossible);
  onward.back() = 0;
  for (std::size_t at = text.size(); at-- > 0;) {
    for_each_start(text.substr(at), [&](std::size_t length, double score) {
      onward[at] = log_of_sum(onward[at], (alpha * score) + onward[at + length]);
    });
  }
  for (std::size_t at = 0; at < text.size(); at += pieces.back().size()) {
    double draw = random.uniform();
    std::size_t chosen = text.size() - at;
    for_each_start(text.substr(at), [&](std::size_t length, double score) {
      if (draw < 0 || onward[at + length] == kImpossible) return;
      chosen = length;
      draw -= std::exp((alpha * score) + onward[at + length] - onward[at]);
    });
    pieces.emplace_back(text.substr(at, chosen));
  }
}

double PieceScores::lead_of_best(std::string_view text) const {
  std::vector<std::array<double, 2>> two_best(text.size() + 1, {kImpossible, kImpossible});
  two_best.back()[0] = 0;
  for (std::size_t at = text.size(); at-- > 0;) {
    for_each_start(text.substr(at), [&](std::size_t length, double score) {
      auto& [best, second] = two_best[at];
      for (const double onward : two_best[at + length]) {
        second = std::max(second, score + onward);
        if (second > best) std::swap(best, second);
      }
    });
  }
  return two_best[0][0] - two_best[0][1];
}

void PieceScores::sample_merges(std::string_view text, double alpha, Random& random,
                                Tokens& pieces) const {
  // As in the library, a piece that is not usable goes back to the last pair that could make it.
  absl::flat_hash_map<std::string_view, std::size_t> left_bytes;
  const MergeRank rank = [&](std::string_view left,
                             std::string_view right) -> std::optional<double> {
    const std::string_view merged(left.data(), left.size() + right.size());
    const auto found = entries_.find(merged);
    const auto [score, is_usable] = found == entries_.end() ? Entry{} : found->second;
    if (!score) return std::nullopt;
    if (!is_usable) left_bytes[merged] = left.size();
    return -*score;
  };
  auto pending =
      merge_symbols(unmerged_symbols(text, /*follows_tokenizer=*/false), rank,
                    MergeStyle::sentencepiece, {.probability = alpha, .random = &random});
  for (std::ranges::reverse(pending); !pending.empty();) {
    const std::string_view piece = pending.back();
    pending.pop_back();
    if (const auto cut = left_bytes.find(piece); cut != left_bytes.end()) {
      pending.insert(pending.end(), {piece.substr(cut->second), piece.substr(0, cut->second)});
    } else {
      pieces.emplace_back(piece);
    }
  }
}

SentencePieceModel::SentencePieceModel(std::string bytes, std::string_view origin,
                                       Tokens restriction)
    : SubwordModel(std::move(bytes), std::move(restriction)),
      processor_(std::make_unique<sentencepiece::SentencePieceProcessor>()) {
  if (!processor_->LoadFromSerializedProto(this->bytes()).ok()) {
    throw DataError(fmt::format("{} is not a SentencePiece model; give its .model file", origin));
  }
  const Tokens& allowed = this->restriction();
  if (!allowed.empty()) require_ok(processor_->SetVocabulary({allowed.begin(), allowed.end()}));
  const ModelProto& model = processor_->model_proto();
  is_unigram_ = model.trainer_spec().model_type() == TrainerSpec::UNIGRAM;
  if (!is_unigram_ && model.trainer_spec().model_type() != TrainerSpec::BPE) return;
  for (const ModelProto::SentencePiece& piece : model.pieces()) {
    const bool is_normal = piece.type() == ModelProto::SentencePiece::NORMAL;
    if (is_normal || piece.type() == ModelProto::SentencePiece::UNUSED) {
      scores_.add(piece.piece(), piece.score(), is_normal);
    }
  }
  goes_by_words_ = keeps_words_apart(model) && scores_.is_usable(kSpaceMark);
}

SentencePieceModel::~SentencePieceModel() = default;

Tokens SentencePieceModel::pieces() const {
  Tokens pieces;
  for (int id = 0; id < processor_->GetPieceSize(); ++id) {
    if (processor_->IsControl(id) || processor_->IsUnknown(id) || processor_->IsUnused(id))
      continue;
    // No token holds these, so no vocabulary file could.
    if (processor_->IdToPiece(id).find_first_of(" \t\r\n") != std::string::npos) continue;
    pieces.emplace_back(processor_->IdToPiece(id));
  }
  return pieces;
}

bool SentencePieceModel::has_byte_fallback() const {
  return processor_->IsByte(processor_->PieceToId("<0x00>"));
}

Tokens SentencePieceModel::encode(std::string_view text) const {
  Tokens pieces;
  require_ok(processor_->Encode(text, &pieces));
  return pieces;
}

std::string SentencePieceModel::decode(std::span<const std::string> pieces) const {
  std::string text;
  require_ok(
      processor_->Decode(std::vector<std::string_view>(pieces.begin(), pieces.end()), &text));
  return text;
}

bool SentencePieceModel::goes_by_words(std::string_view line) const {
  return goes_by_words_ && (!is_unigram_ || line.size() <= kShortLineBytes) &&
         line.find(kSpaceMark) == std::string_view::npos;
}

std::string SentencePieceModel::encode_word(std::string_view word) const {
  const Tokens pieces = encode(word);
  bool is_certain = true;
  if (is_unigram_) {
    for_each_run(
        pieces, scores_, /*by_words=*/true,
        [&](std::string_view run) { is_certain &= scores_.lead_of_best(run) > kSafeLead; },
        [](const std::string&) {});
  }
  return is_certain ? join_tokens(pieces) : "";
}

Tokens SentencePieceModel::sample_among_best(std::string_view text, const SubwordSampling& sampling,
                                             Random& random) const {
  sentencepiece::ImmutableNBestSentencePieceText result;
  require_ok(processor_->NBestEncode(text, sampling.nbest, result.mutable_proto()));
  const auto candidates = result.nbests();
  // Adding Gumbel noise and taking the best draws in proportion to the exponentials.
  const sentencepiece::ImmutableSentencePieceText* chosen = nullptr;
  double highest = 0;
  for (const auto& candidate : candidates) {
    const double noisy =
        (sampling.alpha * candidate.score()) - std::log(-std::log(random.uniform()));
    if (chosen != nullptr && noisy <= highest) continue;
    chosen = &candidate;
    highest = noisy;
  }
  Tokens pieces;
  if (chosen == nullptr) return pieces;
  for (const auto& piece : chosen->pieces()) pieces.push_back(piece.piece());
  return pieces;
}

void SentencePieceModel::resample(std::span<const std::string> best, double alpha, Random& random,
                                  Tokens& pieces) const {
  const auto sample = is_unigram_ ? &PieceScores::sample_lattice : &PieceScores::sample_merges;
  for_each_run(
      best, scores_, goes_by_words_,
      [&](std::string_view run) { (scores_.*sample)(run, alpha, random, pieces); },
      [&](const std::string& piece) { pieces.push_back(piece); });
}

void PieceEncoder::encode(std::string_view line, Random* random, Tokens& pieces) {
  if (random == nullptr || !sampling_.is_active(SubwordType::sentencepiece)) {
    encode_best(line, pieces);
  } else if (model_->samples_among_best(sampling_)) {
    std::ranges::move(model_->sample_among_best(line, sampling_, *random),
                      std::back_inserter(pieces));
  } else {
    Tokens best;
    encode_best(line, best);
    model_->resample(best, sampling_.alpha, *random, pieces);
  }
}

void PieceEncoder::encode_best(std::string_view line, Tokens& pieces) {
  const std::size_t kept = pieces.size();
  bool by_words = model_->goes_by_words(line);
  for_each_token(line, [&](std::string_view word) {
    by_words = by_words && word.size() <= WordCache::kLongestWord;
    if (!by_words) return;
    const std::string_view cut = cache_.find(word, [&] { return model_->encode_word(word); });
    by_words = !cut.empty();
    append_tokens(cut, pieces);
  });
  if (by_words) return;
  pieces.resize(kept);
  std::ranges::move(model_->encode(line), std::back_inserter(pieces));
}

}  // namespace onmt
