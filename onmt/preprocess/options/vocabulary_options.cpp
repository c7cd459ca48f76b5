#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "data/options/fields.h"
#include "onmt/preprocess/options/readers.h"

namespace onmt {
namespace {

constexpr std::size_t kDefaultSize = 32768;
constexpr std::size_t kFlagStyleDefaultSize = 50000;
constexpr int kSpareTokens = 8;

// Most of these depend on each other or on the transforms, so vocabulary_options combines them.
Fields<VocabularyOptions> vocabulary_fields() {
  using namespace option_kinds;
  OptionSpec start_token =
      text("decoder_start_token",
           "The decoder's first input. It is added to the target vocabulary if that lacks it.");
  start_token.fallback = SpecialTokens().start;
  return {
      path("src_vocab", "",
           "Source vocabulary: a list of tokens, or SentencePiece's .vocab or .model. Created if "
           "missing. Unset: {save_data}.vocab.src."),
      path("tgt_vocab", "",
           "Target vocabulary, unused with share_vocab. Unset: {save_data}.vocab.tgt."),
      field("share_vocab", &VocabularyOptions::shared,
            "One vocabulary for both sides, under the source's limits."),
      integer("n_sample", "-1", kOrMinusOne,
              "Count the vocabulary on the first N pairs of each corpus; -1 and 0 count all. "
              "Training always uses every pair."),
      integer("src_vocab_size", "", {},
              "Most source tokens, specials included; 0 is no limit. Unset: 32768, or 50000 with "
              "train_src, and no limit with tokenize or SentencePiece's own list."),
      integer("tgt_vocab_size", "", {}, "The same for the target."),
      integer("src_words_min_frequency", "0", {}, "Leave out source tokens with a lower count."),
      integer("tgt_words_min_frequency", "0", {}, "The same for the target."),
      integer("vocab_size_multiple", "8", {.min = 1, .max = 4096},
              "Round the size up to a multiple of this with filler tokens."),
      words("default_specials",
            "The tokens with the first ids: `<unk>`, `<blank>`, `<s>` and `</s>` in any order, "
            "then any others to reserve. Unset: those four."),
      start_token};
}

void require_one_token(const std::string& text, std::string_view key) {
  if (!text.empty() && text.find(' ') == std::string::npos) return;
  throw UsageError(
      fmt::format("{}: '{:.80}' is not a token, which has text and no space", key, text));
}

Tokens listed_specials(const Settings& settings) {
  if (!settings.has("default_specials")) return SpecialTokens().order;
  const Tokens& listed = settings.words("default_specials");
  for (const std::string& token : listed) {
    require_one_token(token, "default_specials");
    if (std::ranges::count(listed, token) == 1) continue;
    throw UsageError(fmt::format("default_specials lists '{:.80}' twice", token));
  }
  for (const std::string_view special : kSpecialTokens) {
    if (std::ranges::count(listed, special) > 0) continue;
    throw UsageError(fmt::format("default_specials lacks {}; it needs {}, in any order", special,
                                 fmt::join(kSpecialTokens, " ")));
  }
  return listed;
}

Tokens extra_specials(const Settings& settings) {
  Tokens extra = listed_specials(settings);
  std::erase_if(extra, is_special_token);
  return extra;
}

BothSides<SpecialTokens> special_tokens(const Settings& settings) {
  SpecialTokens target{.order = {}, .start = settings.text("decoder_start_token")};
  if (target.start.empty()) {
    throw UsageError(
        "decoder_start_token is empty, which only a language model allows; remove it, or name a "
        "token such as </s>");
  }
  require_one_token(target.start, "decoder_start_token");
  std::ranges::copy_if(listed_specials(settings), std::back_inserter(target.order),
                       is_special_token);
  return {settings.boolean("share_vocab") ? target : SpecialTokens{.order = target.order}, target};
}

}  // namespace

std::vector<OptionSpec> vocabulary_rows() {
  return vocabulary_fields().options();
}

VocabularyOptions vocabulary_options(const Settings& settings, const DataOptions& data,
                                     const Tokens& tags) {
  const bool tokenizes = std::ranges::any_of(data.corpora, [](const CorpusOptions& corpus) {
    return corpus.pipeline.tokenizer().covers_any_text;
  });
  const std::size_t default_size =
      data.style == DataStyle::recipe ? kDefaultSize : kFlagStyleDefaultSize;
  const auto file = [&](const std::string& side) -> Path {
    return settings.text_or(side + "_vocab",
                            with_suffix(data.save_data, ".vocab." + side).string());
  };
  const auto limits = [&](const std::string& side) -> VocabularyLimits {
    return {.max_size = settings.count_or(side + "_vocab_size", tokenizes ? 0 : default_size),
            .min_frequency = settings.count(side + "_words_min_frequency"),
            .size_multiple = settings.count("vocab_size_multiple"),
            .size_is_default = !settings.has(side + "_vocab_size")};
  };
  VocabularyOptions vocabulary = vocabulary_fields().read(settings);
  for (const Side side : kSides) {
    const std::string key = side_name(vocabulary.shared ? Side::source : side);
    vocabulary.files[side] = file(key);
    vocabulary.limits[side] = limits(key);
    vocabulary.files_are_inputs[side] =
        data.style == DataStyle::flags && settings.has(key + "_vocab");
  }
  vocabulary.sample_pairs =
      static_cast<std::uint64_t>(std::max<std::int64_t>(settings.integer("n_sample"), 0));
  vocabulary.reserved = vocabulary.extra_specials = extra_specials(settings);
  vocabulary.specials = special_tokens(settings);
  std::ranges::copy(tags, std::back_inserter(vocabulary.reserved));
  std::ranges::copy(reserved_by_transforms(data), std::back_inserter(vocabulary.reserved));
  for (int spare = 0; tokenizes && spare < kSpareTokens; ++spare) {
    vocabulary.reserved.push_back(fmt::format("<spare_{}>", spare));
  }
  if (!vocabulary.shared && vocabulary.files.source == vocabulary.files.target) {
    throw UsageError("src_vocab and tgt_vocab are the same file; set share_vocab, or name two");
  }
  return vocabulary;
}

IdleOptions overruled_target_options(const Settings& settings,
                                     const VocabularyOptions& vocabulary) {
  IdleOptions idle{.reason = "share_vocab uses the source's"};
  if (!vocabulary.shared) return idle;
  const Path file = settings.text_or("tgt_vocab", "");
  const VocabularyLimits& limits = vocabulary.limits.source;
  if (file.lexically_normal() != vocabulary.files.source.lexically_normal())
    idle.keys += " tgt_vocab";
  if (settings.count_or("tgt_vocab_size", 0) != limits.max_size) idle.keys += " tgt_vocab_size";
  if (settings.count("tgt_words_min_frequency") != limits.min_frequency) {
    idle.keys += " tgt_words_min_frequency";
  }
  return idle;
}

}  // namespace onmt
