#include "onmt/formats/ctranslate2/folder.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "data/base/atomic_file.h"
#include "data/base/errors.h"
#include "data/base/json.h"
#include "data/base/paths.h"
#include "data/base/atomic_folder.h"
#include "onmt/formats/ctranslate2/variables.h"
#include "onmt/formats/ctranslate2/exported_tokenizer.h"
#include "onmt/log/log.h"

namespace onmt {
namespace {

constexpr std::string_view kBinary = "model.bin";
constexpr std::string_view kConfig = "config.json";
constexpr std::string_view kSharedVocabulary = "shared_vocabulary.json";
constexpr std::string_view kSourceVocabulary = "source_vocabulary.json";
constexpr std::string_view kTargetVocabulary = "target_vocabulary.json";

// Without links, dots or a closing slash, so that it can be renamed.
Path real_path(const Path& folder) {
  std::error_code error;
  const Path path = std::filesystem::weakly_canonical(std::filesystem::absolute(folder), error);
  if (error)
    throw UsageError(fmt::format("output: cannot reach {}: {}", folder.string(), error.message()));
  return path.has_filename() ? path : path.parent_path();
}

bool is_exported_file(const std::filesystem::directory_entry& entry) {
  constexpr std::array kOwn{kBinary, kConfig, kSharedVocabulary, kSourceVocabulary,
                            kTargetVocabulary};
  const std::string name = entry.path().filename().string();
  return is_regular_file(entry.symlink_status()) &&
         (std::ranges::count(kOwn, name) > 0 || is_tokenizer_file(name));
}

void require_replaceable(const Path& folder) {
  const Path path = real_path(folder);
  const auto refuse = [&](std::string_view finding) {
    throw UsageError(fmt::format("output: {} {}; name a new folder", folder.string(), finding));
  };
  std::error_code error;
  if (!exists(std::filesystem::symlink_status(path, error))) return;
  if (!is_directory(path)) refuse("is not a folder");
  if (equivalent(path, ".")) refuse("is the working directory");
  // Another converter's files have the same names, but not this one among them.
  const bool is_export = path_exists(path / kTokenizationFile) && path_exists(path / kBinary);
  for (const auto& entry : std::filesystem::directory_iterator(path, error)) {
    if (is_export && is_exported_file(entry)) continue;
    refuse(fmt::format("holds {}, which would be lost", entry.path().filename().string()));
  }
  if (error) refuse("cannot be listed: " + error.message());
}

Json config_of(const ModelDescription& description) {
  const Vocabulary& target = description.vocabularies.target;
  const auto token = [&](TokenId id) { return target.tokens().at(static_cast<std::size_t>(id)); };
  return {{"add_source_bos", false},
          {"add_source_eos", description.pipeline.ends_source},
          {"bos_token", "<s>"},
          {"eos_token", token(target.specials().end)},
          {"unk_token", token(target.specials().unknown)},
          {"decoder_start_token", token(target.specials().start)},
          {"layer_norm_epsilon", description.options.norm_epsilon},
          {"multi_query_attention", false}};
}

// An OPUS-MT model got its padding token after training, so nothing has taught it not to write
// that. Our search bans the token, and CTranslate2's does not.
void ban_untrained_start(CTranslate2Variables& variables, const SpecialIds& specials) {
  const auto bias = variables.find("decoder/projection/bias");
  if (specials.start != specials.padding || bias == variables.end()) return;
  bias->second = bias->second.clone();
  bias->second.data_ptr<float>()[specials.padding] = -1e4F;
}

}  // namespace

void require_exportable(const ModelDescription& description, const Path& folder) {
  if (const std::string obstacle = ctranslate2_obstacle(description.options); !obstacle.empty()) {
    throw UsageError(fmt::format(
        "format: CTranslate2 cannot express {}; leave out -format, and use onmt-translate",
        obstacle));
  }
  require_replaceable(folder);
  require_writable_folder(real_path(folder), "output");
}

void write_ctranslate2_folder(const Path& folder, const ModelDescription& description,
                              const Model& model, const Quantization& quantization) {
  AtomicFolder staged(real_path(folder));
  const auto write_json = [&](std::string_view name, const Json& json) {
    write_atomically(staged.unfinished() / name, json.dump(2) + '\n');
  };
  CTranslate2Variables variables = ctranslate2_variables(description.options, model);
  ban_untrained_start(variables, description.vocabularies.target.specials());
  write_ctranslate2_binary(staged.unfinished() / kBinary, variables, quantization);
  write_json(kConfig, config_of(description));
  const auto& [source, target] = description.vocabularies;
  if (source.tokens() == target.tokens()) {
    write_json(kSharedVocabulary, source.tokens());
  } else {
    write_json(kSourceVocabulary, source.tokens());
    write_json(kTargetVocabulary, target.tokens());
  }
  for (const auto& [name, bytes] : tokenizer_files(description.pipeline))
    write_atomically(staged.unfinished() / name, bytes);
  require_replaceable(folder);  // Something may have been put there meanwhile.
  staged.commit();

  log::info("Wrote {} for CTranslate2, in {}. It takes and gives lists of tokens", folder.string(),
            quantization.name());
  for (const std::string& sentence : tokenizer_instructions(description.pipeline))
    log::info("{}", sentence);
}

}  // namespace onmt
