#include "onmt/preprocess/options/vocabulary_options.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>

#include "data/base/errors.h"
#include "data/base/paths.h"

namespace onmt {
namespace {

constexpr std::size_t kDefaultSize = 32768;
constexpr std::size_t kFlagStyleDefaultSize = 50000;
constexpr int kSpareTokens = 8;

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

VocabularyOptions vocabulary_options(const Settings& settings, const DataOptions& data,
                                     const Tokens& tags) {
  const bool tokenizes = data.any_uses(kTokenize);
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
  const bool shared = settings.boolean("share_vocab");
  const std::string target = shared ? "src" : "tgt";
  VocabularyOptions vocabulary{
      .files = {file("src"), file(target)},
      .limits = {limits("src"), limits(target)},
      .shared = shared,
      .files_are_inputs = {data.style == DataStyle::flags && settings.has("src_vocab"),
                           data.style == DataStyle::flags && settings.has(target + "_vocab")},
      .sample_pairs =
          static_cast<std::uint64_t>(std::max<std::int64_t>(settings.integer("n_sample"), 0)),
      .reserved = extra_specials(settings),
      .specials = special_tokens(settings)};
  std::ranges::copy(tags, std::back_inserter(vocabulary.reserved));
  if (data.any_uses(kTokenMask)) vocabulary.reserved.emplace_back(kMaskToken);
  for (int spare = 0; tokenizes && spare < kSpareTokens; ++spare) {
    vocabulary.reserved.push_back(fmt::format("<spare_{}>", spare));
  }
  if (!shared && vocabulary.files.source == vocabulary.files.target) {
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
