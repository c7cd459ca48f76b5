#include "onmt/preprocess/preprocess.h"

#include <utility>

#include "data/paths.h"
#include "onmt/preprocess/subwords.h"
#include "onmt/preprocess/vocabularies.h"

namespace onmt {
namespace {

// Sharding can take hours, so the files of the later stages are tried before it.
void check_later_files(const DataOptions& data, bool overwrite) {
  const auto is_default = [&](const Path& path) {
    return path.string().starts_with(data.save_data.string() + '.');
  };
  const auto require_writable = [&](const Path& path, const std::string& key) {
    require_writable_folder(path, is_default(path) ? "save_data" : key);
  };
  for (const Side side : {Side::source, Side::target}) {
    const std::string prefix = side == Side::source ? "src" : "tgt";
    const Path& vocabulary = data.vocabulary.files[side];
    if (will_write_vocabulary(data.vocabulary, side, overwrite)) {
      require_writable(vocabulary, prefix + "_vocab");
    } else if (side == Side::source || !data.vocabulary.shared) {
      require_readable(vocabulary, prefix + "_vocab");
      read_vocabulary_file(vocabulary);
    }
    if (!data.subwords) continue;
    const Path& model = data.subwords->models[side];
    if (data.subwords->learn && (overwrite || !path_exists(model))) {
      require_writable(model, prefix + "_subword_model");
    } else {
      require_readable(model, prefix + "_subword_model");
      SubwordModel::load(model);
    }
  }
}

void attach(const BothSides<SharedSubwordModel>& models, std::vector<Corpus>& corpora) {
  for (Corpus& corpus : corpora) corpus.options.pipeline.subword_models = models;
}

PreparedData prepare(const DataOptions& data, bool is_preprocess_command) {
  const bool overwrite = is_preprocess_command && data.overwrite;
  check_later_files(data, overwrite);
  auto corpora =
      prepare_shards(data, is_preprocess_command ? ShardCheck::every_block : ShardCheck::index);
  auto models = prepare_subword_models(data, corpora, overwrite);
  attach(models, corpora);
  if (is_preprocess_command || will_write_vocabulary(data.vocabulary, Side::source, overwrite) ||
      will_write_vocabulary(data.vocabulary, Side::target, overwrite)) {
    count_vocabularies(data, corpora, overwrite);
  }
  return {.corpora = std::move(corpora),
          .coding = {.subword_models = std::move(models),
                     .vocabularies = load_vocabularies(data.vocabulary)}};
}

}  // namespace

void preprocess(const DataOptions& data) {
  prepare(data, /*is_preprocess_command=*/true);
}

PreparedData prepare_new_run(const DataOptions& data) {
  return prepare(data, /*is_preprocess_command=*/false);
}

PreparedData prepare_resumed_run(const DataOptions& data, TextCoding coding,
                                 const CorpusApproval& approve) {
  auto corpora = prepare_shards(data, ShardCheck::index, approve);
  attach(coding.subword_models, corpora);
  return {.corpora = std::move(corpora), .coding = std::move(coding)};
}

}  // namespace onmt
