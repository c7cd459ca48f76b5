#include "onmt/preprocess/vocabularies.h"

#include <algorithm>

#include "data/errors.h"
#include "data/paths.h"
#include "onmt/log/log.h"
#include "onmt/log/progress_bar.h"
#include "onmt/preprocess/drop_report.h"
#include "onmt/preprocess/token_counts.h"

namespace onmt {
namespace {

void count_corpus(const Corpus& corpus, std::uint64_t sample_pairs, TokenCounts& source,
                  TokenCounts& target) {
  const auto& [options, stored] = corpus;
  const Pipeline pipeline(options.pipeline);
  const bool is_sampled =
      options.is_trained_on() && sample_pairs > 0 && sample_pairs < stored.pairs();
  const std::uint64_t total = is_sampled ? sample_pairs : stored.pairs();
  std::uint64_t seen = 0;
  std::uint64_t kept = 0;
  DropCounts dropped;
  TokenPair tokens;
  ProgressBar progress;
  for (std::size_t block = 0; seen < total; ++block) {
    for (const TextPair& pair : stored.read_block(block)) {
      if (seen == total) break;
      ++seen;
      if (const auto reason = pipeline.apply(pair.source, pair.target, tokens); !reason.empty()) {
        ++dropped[std::string(reason)];
        continue;
      }
      ++kept;
      if (options.is_validation()) continue;
      source.add(tokens.source);
      target.add(tokens.target);
    }
    progress.update(
        progress.seconds_spent() * static_cast<double>(total - seen) / static_cast<double>(seen),
        "counting tokens");
  }
  const std::string subject = fmt::format("Corpus {}, after transforms{}", options.name,
                                          is_sampled ? " (the first n_sample pairs)" : "");
  if (kept == 0)
    throw DataError(fmt::format("{}: no pair is left{}", subject, describe_drops(dropped)));
  report_kept(subject, kept, dropped);

  // Every piece gets an id, seen or not, so that no text is unknown to the model.
  if (options.is_trained_on() && options.pipeline.uses(kTokenize)) {
    source.add(options.pipeline.subword_models.source->pieces(), 0);
    target.add(options.pipeline.subword_models.target->pieces(), 0);
  }
}

Vocabulary load_side(const VocabularyOptions& options, Side side) {
  const Path& path = options.files[side];
  const auto entries = read_vocabulary_file(path);
  auto [vocabulary, left_out] = build_vocabulary(entries, options.reserved, options.limits[side]);
  const std::string_view prefix = side == Side::source ? "src" : "tgt";
  const auto specials = std::ranges::count_if(entries, is_special_token, &VocabularyEntry::token);
  if (left_out + static_cast<std::size_t>(specials) == entries.size()) {
    throw UsageError(fmt::format("{0}_vocab_size or {0}_words_min_frequency leaves no token of {1}",
                                 prefix, path.string()));
  }
  log::info(
      "Vocabulary {}: {} tokens{}", path.string(), vocabulary.size(),
      left_out == 0
          ? ""
          : fmt::format("; {1} more are left out by {0}_vocab_size or {0}_words_min_frequency",
                        prefix, left_out));
  return std::move(vocabulary);
}

}  // namespace

bool will_write_vocabulary(const VocabularyOptions& vocabulary, Side side, bool overwrite) {
  if (vocabulary.files_are_inputs[side] || (side == Side::target && vocabulary.shared))
    return false;
  return overwrite || !path_exists(vocabulary.files[side]);
}

void count_vocabularies(const DataOptions& data, const std::vector<Corpus>& corpora,
                        bool overwrite) {
  const VocabularyOptions& vocabulary = data.vocabulary;
  BothSides<TokenCounts> counts;
  for (const Corpus& corpus : corpora) {
    if (!corpus.options.is_trained_on() && !corpus.options.is_validation()) continue;
    count_corpus(corpus, vocabulary.sample_pairs, counts.source,
                 vocabulary.shared ? counts.source : counts.target);
  }
  for (const Side side : {Side::source, Side::target}) {
    const Path& path = vocabulary.files[side];
    if (will_write_vocabulary(vocabulary, side, overwrite)) {
      const File lock = lock_save_data(data);
      write_vocabulary_file(path, counts[side].ranked());
      log::info("Wrote {}", path.string());
    } else if (will_write_vocabulary(vocabulary, side, /*overwrite=*/true)) {
      log::info("Kept {}; onmt-preprocess -overwrite counts it anew", path.string());
    }
  }
}

Vocabularies load_vocabularies(const VocabularyOptions& vocabulary) {
  const Vocabulary source = load_side(vocabulary, Side::source);
  return {.source = source,
          .target = vocabulary.shared ? source : load_side(vocabulary, Side::target)};
}

}  // namespace onmt
