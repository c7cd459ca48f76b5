#include "onmt/preprocess/preprocess.h"

#include <algorithm>
#include <utility>

#include "data/base/paths.h"
#include "onmt/log/log.h"
#include "onmt/preprocess/dump.h"
#include "onmt/preprocess/pretokenize.h"
#include "onmt/preprocess/report.h"
#include "onmt/preprocess/subwords.h"
#include "onmt/preprocess/vocabularies.h"
#include "transforms/clean.h"

namespace onmt {
namespace {

void require_writable(const DataOptions& data, const Path& path, const std::string& key) {
  const bool is_default = path.string().starts_with(data.save_data.string() + '.');
  require_writable_folder(path, is_default ? "save_data" : key);
}

BothSides<Writing> sample_writing(const Corpus& corpus) {
  constexpr std::uint64_t kSampledPairs = 10000;
  constexpr std::uint64_t kSampledBytes = 4 << 20;
  BothSides<ScriptCensus> census;
  for (const std::size_t block : corpus.stored.sample_blocks(kSampledPairs, kSampledBytes)) {
    for (const TextPair& pair : corpus.stored.read_block(block)) {
      census.source.add(pair.source);
      census.target.add(pair.target);
    }
  }
  return {census.source.writing(), census.target.writing()};
}

// Gives the pipelines what comes from files.
void complete_pipelines(const BothSides<SharedSubwordModel>& models, std::vector<Corpus>& corpora) {
  for (Corpus& corpus : corpora) {
    PipelineSettings& pipeline = corpus.options.pipeline;
    pipeline.subword_models = models;
    if (!pipeline.uses(kClean)) continue;
    const auto& [source, target] = pipeline.clean.sampled = sample_writing(corpus);
    if (!pipeline.clean.allowed_scripts.empty()) continue;
    log::info("Corpus {}: clean allows the scripts [{}] in the source and [{}] in the target",
              corpus.options.name, join_tokens(source.scripts), join_tokens(target.scripts));
  }
}

// The vocabularies that exist are loaded at once, and the others once they have been counted.
class VocabularySource {
 public:
  VocabularySource(const DataOptions& data, bool overwrite) : data_(data), overwrite_(overwrite) {
    for (const Side side : kSides) {
      if (side == Side::target && data.vocabulary.shared) break;
      if (will_write_vocabulary(data.vocabulary, side, overwrite)) {
        require_writable(data, data.vocabulary.files[side], side_name(side) + "_vocab");
        needs_counting_ = true;
      } else {
        loaded_[side] = load_vocabulary(data.vocabulary, side);
      }
    }
  }

  [[nodiscard]] bool needs_counting() const { return needs_counting_; }

  Vocabularies finish(const std::vector<Corpus>& corpora) {
    if (needs_counting_) count_vocabularies(data_, corpora, overwrite_);
    const Vocabulary source = take(Side::source);
    return {source, data_.vocabulary.shared ? source : take(Side::target)};
  }

 private:
  Vocabulary take(Side side) {
    std::optional<Vocabulary>& loaded = loaded_[side];
    return loaded ? std::move(*loaded) : load_vocabulary(data_.vocabulary, side);
  }

  const DataOptions& data_;
  bool overwrite_;
  bool needs_counting_ = false;
  BothSides<std::optional<Vocabulary>> loaded_;
};

PreparedData prepare(const DataOptions& data, bool is_preprocess_command,
                     const BothSides<SharedSubwordModel>* given_models = nullptr) {
  const bool overwrite = is_preprocess_command && data.overwrite;
  const ShardCheck check = is_preprocess_command ? ShardCheck::every_block : ShardCheck::index;
  // Sharding can take hours, so the files of the later stages are tried before it.
  VocabularySource vocabularies(data, overwrite);
  const bool learns = given_models == nullptr && will_learn_subwords(data, overwrite);
  BothSides<SharedSubwordModel> models;
  if (learns && data.subwords) {
    require_writable(data, data.subwords->files.source.model, "src_subword_model");
  } else {
    models = given_models != nullptr ? *given_models : load_subword_models(data);
  }

  auto [corpora, were_written] = prepare_shards(data, check);
  if (learns) {
    learn_subwords(data, corpora);
    models = load_subword_models(data);
  }
  complete_pipelines(models, corpora);
  if (were_written && !vocabularies.needs_counting()) {
    log::info("The vocabulary is kept as it is; onmt-preprocess -overwrite counts it anew");
  }
  Tokenization tokenization{.subword_models = models, .vocabularies = vocabularies.finish(corpora)};
  if (is_preprocess_command || were_written || vocabularies.needs_counting()) {
    report_on_data(data, corpora, tokenization.vocabularies);
  } else {
    report_on_truncation(data, corpora, tokenization.vocabularies);
  }
  if (data.pretokenizes) pretokenize(data, tokenization.vocabularies, check, corpora);
  return {.corpora = std::move(corpora), .tokenization = std::move(tokenization)};
}

}  // namespace

PreparedData preprocess(const DataOptions& data) {
  return prepare(data, /*is_preprocess_command=*/true);
}

void run_preprocess(const PreprocessOptions& options) {
  File output = File::standard_output();
  if (options.dumped_corpus) {
    for (const Corpus& corpus : prepare_shards(options.data, ShardCheck::index).corpora) {
      if (corpus.options.name == *options.dumped_corpus) dump_pairs(corpus.stored, output);
    }
    return;
  }
  const PreparedData data = preprocess(options.data);
  if (options.dumps_samples) {
    dump_samples(options.data, data.corpora, data.tokenization.vocabularies, output);
  }
}

PreparedData prepare_new_run(const DataOptions& data) {
  return prepare(data, /*is_preprocess_command=*/false);
}

PreparedData prepare_new_run(const DataOptions& data, const BothSides<SharedSubwordModel>& models) {
  return prepare(data, /*is_preprocess_command=*/false, &models);
}

PreparedData prepare_resumed_run(const DataOptions& data, Tokenization tokenization,
                                 const CorpusApproval& approve) {
  auto [corpora, were_written] = prepare_shards(data, ShardCheck::index, approve);
  complete_pipelines(tokenization.subword_models, corpora);
  if (were_written) {
    report_on_data(data, corpora, tokenization.vocabularies);
  } else {
    report_on_truncation(data, corpora, tokenization.vocabularies);
  }
  if (data.pretokenizes) pretokenize(data, tokenization.vocabularies, ShardCheck::index, corpora);
  return {.corpora = std::move(corpora), .tokenization = std::move(tokenization)};
}

PreparedData open_prepared(const DataOptions& data, std::optional<Tokenization> tokenization) {
  std::vector<Corpus> corpora = open_shards(data);
  if (!tokenization) {
    const Vocabulary source = load_vocabulary(data.vocabulary, Side::source);
    tokenization = {.subword_models = load_subword_models(data),
              .vocabularies = {source, data.vocabulary.shared
                                           ? source
                                           : load_vocabulary(data.vocabulary, Side::target)}};
  }
  complete_pipelines(tokenization->subword_models, corpora);
  if (data.pretokenizes) open_ids(data, tokenization->vocabularies, corpora);
  return {.corpora = std::move(corpora), .tokenization = std::move(*tokenization)};
}

}  // namespace onmt
