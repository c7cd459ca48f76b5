#include "onmt/preprocess/preprocess.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "data/base/atomic_file.h"
#include "data/base/conversation.h"
#include "data/base/paths.h"
#include "data/input/text_forms.h"
#include "onmt/log/log.h"
#include "onmt/log/progress_bar.h"
#include "onmt/preprocess/corpus.h"
#include "onmt/preprocess/pretokenize.h"
#include "onmt/preprocess/report.h"
#include "onmt/preprocess/shards.h"
#include "onmt/preprocess/subwords.h"
#include "onmt/preprocess/vocabularies.h"
#include "transforms/terms/dictionary.h"

namespace onmt {
namespace {

// The message names save_data if the path is derived from it, and otherwise the option `key`.
void require_writable(const DataOptions& data, const Path& path, const std::string& key) {
  const bool is_default = path.string().starts_with(data.save_data.string() + '.');
  require_writable_folder(path, is_default ? "save_data" : key);
}

void warn_of_idle_dictionaries(const CorpusOptions& corpus, const CorpusSample& sample) {
  for (const auto& [key, dictionary] : corpus.pipeline.dictionaries) {
    bool is_used = false;
    sample([&, &terms = *dictionary](const TextPair& pair) {
      if (is_used) return;
      is_used =
          !terms.find({std::string(pair.source), std::string(pair.target)}, /*allows_endings=*/true)
               .empty();
    });
    if (is_used) continue;
    log::warning(
        "Corpus {}: no pair of a sample has an entry of {}; its first column must be the source's",
        corpus.name, key);
  }
}

Dictionaries load_dictionaries(const DataOptions& data) {
  Dictionaries loaded;
  for (const CorpusOptions& corpus : data.corpora)
    PipelineSettings(corpus.pipeline).load_dictionaries(loaded);
  return loaded;
}

// Gives each pipeline the subword models, its dictionaries, and a sample of its corpus if a
// transform asks for one.
void complete_pipelines(const BothSides<SharedSubwordModel>& models, std::vector<Corpus>& corpora,
                        Dictionaries dictionaries = {}) {
  constexpr std::uint64_t kSampledPairs = 10000;
  constexpr std::uint64_t kSampledBytes = 4 << 20;
  for (Corpus& corpus : corpora) {
    const auto visit_sample = [&](const PairVisitor& visit) {
      for (const std::size_t block : corpus.stored.sample_blocks(kSampledPairs, kSampledBytes)) {
        for (const TextPair& pair : corpus.stored.read_block(block)) visit(pair);
      }
    };
    corpus.options.pipeline.subword_models = models;
    corpus.options.pipeline.load_dictionaries(dictionaries);
    for (const std::string& note : corpus.options.pipeline.adapt_to_corpus(visit_sample))
      log::info("Corpus {}: {}", corpus.options.name, note);
    if (corpus.options.is_trained_on()) warn_of_idle_dictionaries(corpus.options, visit_sample);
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

// A vocabulary that was counted with the old model goes first. If the work is interrupted after
// that, the next run finds it missing, and counts it with whichever model is there.
void replace_subword_model(const DataOptions& data, const std::vector<Corpus>& corpora,
                           bool overwrite) {
  if (!data.subwords) return;
  const File lock = lock_save_data(data);
  const SharedSubwordModel model = learn_subwords(*data.subwords, data, corpora);
  for (const Side side : kSides) {
    if (will_write_vocabulary(data.vocabulary, side, overwrite))
      remove_file(data.vocabulary.files[side]);
  }
  const Path& path = data.subwords->files.source.model;
  write_atomically(path, model->bytes());
  log::info("Wrote {}", path.string());
}

// Warns of a corpus whose text is not what its transforms expect.
void warn_of_forms(const Corpus& corpus) {
  const TextBlock block = corpus.stored.read_block(0);
  for (const Side side : kSides) {
    FormSurvey survey;
    for (const TextPair& pair : block) survey.add(side == Side::source ? pair.source : pair.target);
    const TextForm* form = survey.verdict(corpus.options.pipeline.cutting_tokenizer(side));
    if (form == nullptr) continue;
    log::warning(
        "Corpus {}: its {} text looks like {}; {}", corpus.options.name, side_name(side),
        form->name,
        form->is_tokenized
            ? "it would be cut twice, so give the raw text or remove the tokenizer from transforms"
            : form->advice);
  }
}

// The last stage of preparing: the report, which is short unless `is_new`, and the stored ids.
PreparedData report_and_pretokenize(const DataOptions& data, PreparedData prepared, bool is_new,
                                    ShardCheck check) {
  const Vocabularies& vocabularies = prepared.tokenization.vocabularies;
  for (const Corpus& corpus : prepared.corpora) warn_of_forms(corpus);
  (is_new ? report_on_data : report_on_truncation)(data, prepared.corpora, vocabularies);
  if (data.pretokenizes) pretokenize(data, vocabularies, check, prepared.corpora);
  return prepared;
}

PreparedData prepare(const DataOptions& data, bool is_preprocess_command,
                     const BothSides<SharedSubwordModel>* given_models = nullptr) {
  const bool overwrite = is_preprocess_command && data.overwrite;
  const ShardCheck check = is_preprocess_command ? ShardCheck::every_block : ShardCheck::index;
  // Sharding can take hours, so the files of the later stages are tried before it.
  VocabularySource vocabularies(data, overwrite);
  Dictionaries dictionaries = load_dictionaries(data);
  const bool learns = given_models == nullptr && will_learn_subwords(data, overwrite);
  BothSides<SharedSubwordModel> models;
  if (learns && data.subwords) {
    require_writable(data, data.subwords->files.source.model, "src_subword_model");
  } else {
    models = given_models != nullptr ? *given_models : load_subword_models(data);
  }

  auto [corpora, were_written] = prepare_shards(data, check);
  if (learns) {
    replace_subword_model(data, corpora, overwrite);
    models = load_subword_models(data);
  }
  complete_pipelines(models, corpora, std::move(dictionaries));
  if (were_written && !vocabularies.needs_counting()) {
    log::info("The vocabulary is kept as it is; onmt-preprocess -overwrite counts it anew");
  }
  Tokenization tokenization{.subword_models = models, .vocabularies = vocabularies.finish(corpora)};
  warn_of_foreign_vocabularies(data, corpora, tokenization.vocabularies);
  const bool is_new = is_preprocess_command || were_written || vocabularies.needs_counting();
  return report_and_pretokenize(data, {std::move(corpora), std::move(tokenization)}, is_new, check);
}

constexpr std::uint64_t kPrintedSamples = 10;
constexpr std::uint64_t kWrittenSamples = 1000;

void dump_samples_of(const Corpus& corpus, const Vocabularies& vocabularies, std::uint64_t wanted,
                     const Path& prefix, File& output) {
  PairEncoder encoder(corpus.options.pipeline, vocabularies);
  BothSides<AtomicFile> files{AtomicFile(with_suffix(prefix, ".src")),
                              AtomicFile(with_suffix(prefix, ".tgt"))};
  std::uint64_t dumped = 0;
  const auto dump = [&](const EncodedPair& pair, std::string_view drop_reason) {
    if (!drop_reason.empty() || dumped == wanted) return;
    const std::string source = join_tokens(vocabularies.source.decode(pair.source));
    const std::string target = join_tokens(vocabularies.target.decode(pair.target));
    files.source.write(source + '\n');
    files.target.write(target + '\n');
    if (++dumped > kPrintedSamples) return;
    output.write(fmt::format("{}\t{}\t{}\t{}\n", log::printable(corpus.options.name), pair.line,
                             source, target));
  };
  for (std::size_t block = 0; block < corpus.stored.blocks() && dumped < wanted; ++block) {
    encoder.encode(corpus.stored.read_block(block).pairs,
                   corpus.training_key(/*seed=*/0, /*pass=*/0), dump);
  }
  for (const Side side : kSides) files[side].commit();
  log::info("Wrote {} pairs to {}.src and .tgt", dumped, prefix.string());
}

// Writes each stored pair as "source<TAB>target". A conversation is shown on one line.
void dump_pairs(const StoredCorpus& corpus, File& output) {
  for (std::size_t block = 0; block < corpus.blocks(); ++block) {
    std::string text;
    for (const TextPair& pair : corpus.read_block(block)) {
      BothSides<std::string> shown{fmt::to_string(fmt::join(texts_of(pair.source), " ")),
                                   std::string(pair.target)};
      for (const Side side : kSides) flatten_line(shown[side]);
      text += shown.source + '\t' + shown.target + '\n';
    }
    output.write(text);
  }
}

// Shows the first pairs of each corpus as the model will see them: a few go to `output` as
// "corpus<TAB>line<TAB>source<TAB>target", and more to sample files named as in OpenNMT-py.
void dump_samples(const DataOptions& data, const std::vector<Corpus>& corpora,
                  const Vocabularies& vocabularies, File& output) {
  const File lock = lock_save_data(data);
  const std::uint64_t sample_pairs = data.vocabulary.sample_pairs;
  for (const Corpus& corpus : corpora) {
    const Path prefix =
        folder_of(data.save_data) / "sample" / (file_name_part(corpus.options.name) + ".sample");
    require_writable_folder(prefix, "dump_samples");
    dump_samples_of(corpus, vocabularies, sample_pairs > 0 ? sample_pairs : kWrittenSamples, prefix,
                    output);
  }
}

}  // namespace

PreparedData preprocess(const DataOptions& data) {
  return prepare(data, /*is_preprocess_command=*/true);
}

void run_preprocess(const PreprocessOptions& options) {
  const Heartbeat heartbeat;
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

bool is_preprocessed(const DataOptions& data) {
  return !has_stale_shards(data) && !will_learn_subwords(data, /*overwrite=*/false) &&
         std::ranges::none_of(kSides, [&](Side side) {
           return will_write_vocabulary(data.vocabulary, side, /*overwrite=*/false);
         });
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
  return report_and_pretokenize(data, {std::move(corpora), std::move(tokenization)}, were_written,
                                ShardCheck::index);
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
