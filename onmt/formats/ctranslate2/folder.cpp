#include "onmt/formats/ctranslate2/folder.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "data/base/atomic_file.h"
#include "data/base/errors.h"
#include "data/base/json.h"
#include "data/base/paths.h"
#include "onmt/formats/checkpoint/export_folder.h"
#include "onmt/formats/ctranslate2/binary.h"
#include "onmt/log/log.h"
#include "transforms/pipeline_json.h"

namespace onmt {
namespace {

// The transforms' settings, and the names of their other files.
constexpr std::string_view kTokenizationFile = "tokenization.json";
// A subword file's name is an owner and one of these kinds, as with CTranslate2's vocabularies.
constexpr std::array<std::string_view, 3> kOwners{"source_", "target_", "shared_"};
constexpr std::string_view kSubwords = "subwords.model";
constexpr std::string_view kMerges = "merges.txt";
constexpr std::string_view kTokenizerJson = "tokenizer.json";
constexpr std::string_view kAllowedPieces = "allowed_pieces.txt";

// The names of one side's files; empty where there is no such file.
struct SubwordFiles {
  std::string model;
  std::string allowed_pieces;
};

SubwordFiles subword_files(const PipelineSettings& pipeline, Side side) {
  const SubwordType type = pipeline.subword_types[side];
  if (type == SubwordType::none) return {};
  const bool is_shared = pipeline.subword_types.source == pipeline.subword_types.target &&
                         pipeline.subword_models.source == pipeline.subword_models.target;
  const std::string owner(is_shared ? kOwners.back() : kOwners.at(static_cast<std::size_t>(side)));
  const bool is_restricted = !pipeline.subword_models[side]->restriction().empty();
  std::string_view file = type == SubwordType::bpe ? kMerges : kSubwords;
  if (type == SubwordType::huggingface) file = kTokenizerJson;
  return {.model = owner + std::string(file),
          .allowed_pieces = is_restricted ? owner + std::string(kAllowedPieces) : ""};
}

std::string with_files(const PipelineSettings& pipeline, Side side) {
  const auto [model, allowed_pieces] = subword_files(pipeline, side);
  if (model.empty()) return "";
  return " with " + model + (allowed_pieces.empty() ? "" : ", restricted to " + allowed_pieces);
}

// The subword models and tokenization.json, as bytes by file name.
std::map<std::string, std::string> tokenizer_files(const PipelineSettings& pipeline) {
  std::map<std::string, std::string> files;
  Json settings = pipeline_to_json(pipeline);
  for (const Side side : kSides) {
    const auto [model, allowed_pieces] = subword_files(pipeline, side);
    if (model.empty()) continue;
    settings[side_name(side) + "_subword_model"] = model;
    files[model] = pipeline.subword_models[side]->bytes();
    if (allowed_pieces.empty()) continue;
    settings[side_name(side) + "_subword_vocab"] = allowed_pieces;
    // subword-nmt and spm_encode want a count beside each piece, and differ in the separator.
    const char* count = pipeline.subword_types[side] == SubwordType::bpe ? " 1\n" : "\t1\n";
    files[allowed_pieces] =
        fmt::format("{}{}", fmt::join(pipeline.subword_models[side]->restriction(), count), count);
  }
  files[std::string(kTokenizationFile)] = settings.dump(2) + '\n';
  return files;
}

// Whether the export of some pipeline has a file of this name.
bool is_tokenizer_file(std::string_view name) {
  const auto is_of = [&](std::string_view owner) {
    return name.starts_with(owner) &&
           std::ranges::count(std::array{kSubwords, kMerges, kTokenizerJson, kAllowedPieces},
                              name.substr(owner.size())) > 0;
  };
  return name == kTokenizationFile || std::ranges::any_of(kOwners, is_of);
}

// Sentences that say what to do to the input, in order, and then to the output.
std::vector<std::string> tokenizer_instructions(const PipelineSettings& pipeline) {
  std::vector<std::string> input{
      pipeline.tokenizes() ? "make its spaces single, with none at either end"
                           : "tokenize it as the training text was, and split it at spaces"};
  if (!pipeline.marks.empty() && !pipeline.marks.follows_opennmt_py && pipeline.tokenizes()) {
    input.push_back(fmt::format(
        "keep each of the marks in {} as one token, and encode only the text between them",
        kTokenizationFile));
  }
  std::vector<std::string> output;
  for (const auto& [on_input, on_output] :
       pipeline.instructions({.with_source_files = with_files(pipeline, Side::source),
                              .target_model = subword_files(pipeline, Side::target).model,
                              .options_file = std::string(kTokenizationFile)})) {
    input.push_back(on_input);
    output.insert(output.begin(), on_output);
  }
  std::vector<std::string> sentences;
  const auto add = [&](std::string_view what, std::vector<std::string>& steps) {
    std::erase(steps, "");
    for (std::size_t index = 0; index < steps.size(); ++index)
      sentences.push_back(fmt::format("For each {}, step {}: {}", what, index + 1, steps[index]));
  };
  add("input", input);
  add("output", output);
  return sentences;
}

constexpr std::string_view kBinary = "model.bin";
constexpr std::string_view kConfig = "config.json";
constexpr std::string_view kSharedVocabulary = "shared_vocabulary.json";
constexpr std::string_view kSourceVocabulary = "source_vocabulary.json";
constexpr std::string_view kTargetVocabulary = "target_vocabulary.json";

constexpr std::string_view kGeneratorVocabulary = "vocabulary.json";
constexpr std::string_view kVocabularyMap = "vmap.txt";

// A line has a source token, a tab and its candidates. That of the common tokens has no source.
std::string vocabulary_map(const Shortlist& shortlist, const Vocabularies& vocabularies) {
  std::string text = '\t' + join_tokens(vocabularies.target.decode(shortlist.common())) + '\n';
  for (TokenId id = 0; const std::string& token : vocabularies.source.tokens()) {
    if (const auto candidates = shortlist.candidates_of(id++); !candidates.empty())
      text += fmt::format("{}\t{}\n", token, join_tokens(vocabularies.target.decode(candidates)));
  }
  return text;
}

ExportFolder ctranslate2_folder(const Path& folder) {
  // Another converter's folder has files of the same names, but no tokenization.json.
  const auto is_export = [](const Path& path) {
    return path_exists(path / kTokenizationFile) && path_exists(path / kBinary);
  };
  const auto is_own = [](std::string_view name) {
    constexpr std::array kOwn{kBinary,           kConfig,           kSharedVocabulary,
                              kSourceVocabulary, kTargetVocabulary, kGeneratorVocabulary,
                              kVocabularyMap};
    return std::ranges::count(kOwn, name) > 0 || is_tokenizer_file(name);
  };
  return {folder, is_export, is_own};
}

Json config_of(const ModelDescription& description) {
  const Vocabulary& target = description.vocabularies.target;
  const auto token = [&](TokenId id) { return target.tokens().at(static_cast<std::size_t>(id)); };
  if (description.options.is_language_model()) {
    return {{"bos_token", token(target.specials().start)},
            {"eos_token", token(target.specials().end)},
            {"unk_token", token(target.specials().unknown)},
            {"layer_norm_epsilon", description.options.norm.epsilon},
            {"multi_query_attention", description.options.attention.key_heads > 0}};
  }
  return {{"add_source_bos", false},
          {"add_source_eos", description.pipeline.ends_source},
          {"bos_token", "<s>"},
          {"eos_token", token(target.specials().end)},
          {"unk_token", token(target.specials().unknown)},
          {"decoder_start_token", token(target.specials().start)},
          {"layer_norm_epsilon", description.options.norm.epsilon},
          {"multi_query_attention", false}};
}

}  // namespace

void require_exportable(const ModelDescription& description, const Path& folder) {
  if (const std::string obstacle = ctranslate2_obstacle(description.options); !obstacle.empty()) {
    throw UsageError(fmt::format(
        "format: CTranslate2 cannot express {}; leave out -format, and use onmt-translate",
        obstacle));
  }
  ctranslate2_folder(folder).require_replaceable();
}

void write_ctranslate2_folder(const Path& folder, const ModelDescription& description,
                              const Model& model, const Quantization& quantization) {
  ctranslate2_folder(folder).write([&](const Path& staged) {
    const auto write_json = [&](std::string_view name, const Json& json) {
      write_atomically(staged / name, json.dump(2) + '\n');
    };
    write_ctranslate2_binary(staged / kBinary, description, model, quantization);
    write_json(kConfig, config_of(description));
    const auto& [source, target] = description.vocabularies;
    if (source.tokens() == target.tokens()) {
      write_json(description.options.is_language_model() ? kGeneratorVocabulary : kSharedVocabulary,
                 source.tokens());
    } else {
      write_json(kSourceVocabulary, source.tokens());
      write_json(kTargetVocabulary, target.tokens());
    }
    for (const auto& [name, bytes] : tokenizer_files(description.pipeline))
      write_atomically(staged / name, bytes);
    if (const auto& shortlist = description.shortlist)
      write_atomically(staged / kVocabularyMap,
                       vocabulary_map(*shortlist, description.vocabularies));
  });

  log::info("Wrote {} for CTranslate2, in {}. It takes and gives lists of tokens", folder.string(),
            quantization.name());
  if (description.shortlist) log::info("Translate with use_vmap to apply its shortlist");
  for (const std::string& sentence : tokenizer_instructions(description.pipeline))
    log::info("{}", sentence);
}

}  // namespace onmt
