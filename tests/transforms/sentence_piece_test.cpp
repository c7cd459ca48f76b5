// The library's own encoder and sampler are the oracle here.

#include <sentencepiece_processor.h>
#include <sentencepiece_trainer.h>

#include <catch2/generators/catch_generators.hpp>
#include <cmath>
#include <map>

#include "tests/support/checks.h"
#include "transforms/subwords/sentence_piece_model.h"

namespace onmt::test {
namespace {

// Few letters, so that words have many segmentations, and some are equally good.
Tokens random_lines(std::uint64_t seed, const Tokens& parts) {
  Random random(seed);
  Tokens lines(400, "a");
  for (std::string& line : lines) {
    for (auto left = random.below(60); left > 0; --left) line += parts[random.below(parts.size())];
  }
  return lines;
}

struct Models {
  SharedSubwordModel ours;
  sentencepiece::SentencePieceProcessor library;

  // Of a flag that is given twice, the first counts.
  explicit Models(const std::string& flags, const Tokens& restriction = {}) {
    std::string bytes;
    REQUIRE(sentencepiece::SentencePieceTrainer::Train(
                "--minloglevel=2 --num_threads=1 --hard_vocab_limit=false " + flags +
                    " --vocab_size=40",
                random_lines(1, {"a", "a", "ab", "c", " "}), &bytes)
                .ok());
    ours = make_subword_model(SubwordType::sentencepiece, bytes, "model", restriction);
    REQUIRE(library.LoadFromSerializedProto(bytes).ok());
    if (restriction.empty()) return;
    REQUIRE(library.SetVocabulary({restriction.begin(), restriction.end()}).ok());
  }
};

TEST_CASE("remembering words never changes SentencePiece's pieces") {
  const std::string type = GENERATE("--model_type=unigram ", "--model_type=bpe ");
  const std::string flags = GENERATE("--split_by_whitespace=true", "--split_by_whitespace=false",
                                     "--add_dummy_prefix=false",
                                     "--byte_fallback --vocab_size=300 --user_defined_symbols=ca");
  CAPTURE(type, flags);
  const Models models(type + flags);
  PieceEncoder encoder(models.ours, {});
  for (const std::string& line :
       random_lines(2, {"a", "a", "a", "a", "ab", "c", " ", " ", " ", "ａ", "\u00a0", "猫",
                        "\u0301", "\u200b", "\x01"})) {
    Tokens pieces;
    encoder.encode(line, nullptr, pieces);
    REQUIRE(pieces == models.library.EncodeAsPieces(line));
  }
}

TEST_CASE("sampling has the distribution of SentencePiece's own, and follows its key") {
  const auto [flags, nbest, is_restricted] =
      GENERATE(table<std::string, int, bool>({{"--model_type=unigram", -1, false},
                                              {"--model_type=unigram", 3, false},
                                              {"--model_type=unigram", -1, true},
                                              {"--model_type=bpe", -1, false},
                                              {"--model_type=bpe", -1, true}}));
  CAPTURE(flags, nbest, is_restricted);
  const Models models(flags, is_restricted ? Tokens{"aab", "▁a", "ac"} : Tokens{});
  PieceEncoder encoder(models.ours, {.nbest = nbest, .alpha = 0.3});
  const std::string line = "aabac 猫";
  const auto draw = [&](std::uint64_t key) {
    Random random(key);
    Tokens pieces;
    encoder.encode(line, &random, pieces);
    return pieces;
  };
  constexpr int kDraws = 20000;
  std::map<Tokens, double> excess;
  for (std::uint64_t key = 0; key < kDraws; ++key) {
    excess[draw(key)] += 1.0 / kDraws;
    excess[models.library.SampleEncodeAsPieces(line, nbest, 0.3F)] -= 1.0 / kDraws;
  }
  CHECK(excess.size() >= 3);
  // Six standard deviations at most, since the library's draws cannot be repeated.
  for (const auto& [pieces, share] : excess) CHECK(std::abs(share) < 0.03);
  for (std::uint64_t key = 0; key < 20; ++key) CHECK(draw(key) == draw(key));
}

}  // namespace
}  // namespace onmt::test
