#include "onmt/formats/importers.h"

#include <fmt/format.h>

#include <array>
#include <set>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "data/input/foreign_files.h"
#include "onmt/formats/checkpoint/converted_models.h"
#include "onmt/formats/huggingface/families.h"
#include "onmt/formats/huggingface/hub.h"
#include "onmt/formats/marian/marian_npz.h"
#include "onmt/formats/opennmt/opennmt_py.h"
#include "onmt/log/log.h"
#include "transforms/text/prompt.h"
#include "transforms/tokenizers/published.h"

namespace onmt {
namespace {

// Raise it whenever an importer's result changes, so that the cache is written anew.
constexpr int kImportRevision = 1;

ModelSpec read_folder_spec(ModelFolder& folder) {
  const ModelConfig config = folder.read_config();
  if (config.json().contains("quantization_config"))
    config.refuse("quantization_config", "set", "quantized models cannot be imported");
  const ModelSpec spec = family_of(config).read_spec(config);
  if (const std::string reason = spec.contradiction(); !reason.empty())
    throw UsageError(fmt::format("{} has impossible sizes: {}", config.name(), reason));
  return spec;
}

ImportedModel import_huggingface(const ImportOptions& options) {
  if (options.overrides != ImportOverrides{}) {
    throw UsageError(
        fmt::format("{} is a folder, which holds its own tokenizer; give only -model and -output",
                    options.model.string()));
  }
  ModelFolder folder(options.model);
  const ModelSpec spec = read_folder_spec(folder);
  return family_of(folder.read_config()).read(folder, spec);
}

struct Importer {
  bool (*recognizes)(const Path&);
  ImportedModel (*read)(const ImportOptions&);
};

bool is_no_folder(const Path& path) {
  std::error_code missing;
  return !is_directory(path, missing);
}

// They are asked in this order. What none of them takes is a Hugging Face folder.
constexpr std::array kImporters{Importer{is_marian_model, import_marian_npz},
                                Importer{is_eole_model, import_eole},
                                Importer{is_no_folder, import_opennmt_py}};

const Importer* importer_for(const Path& model) {
  const auto* found = std::ranges::find_if(
      kImporters, [&](const Importer& each) { return each.recognizes(model); });
  return found == kImporters.end() ? nullptr : found;
}

// An hf: name stands for its folder in the cache, and a file of weights for the model that it is a
// part of.
Path whole_model_of(Path path, bool wants_weights = true) {
  if (path.string().starts_with(kHubPrefix) && !path_exists(path)) {
    return fetch_from_hub(path.string(), [&](ModelFolder& folder) {
      read_folder_spec(folder);  // So that no gigabytes come for a model that is then refused.
      return wants_weights || folder.has_all_weights();
    });
  }
  const std::string name = path.filename().string();
  if ((name.starts_with("model") || name.starts_with("pytorch_model")) &&
      (name.ends_with(".safetensors") || name.ends_with(".bin")) &&
      !path_exists(Path(path).replace_extension(".pt")) &&
      path_exists(folder_of(path) / "config.json"))
    return folder_of(path);
  if (const Path described = Path(path).replace_extension(".pt");
      path.extension() == ".safetensors" && path_exists(described)) {
    path = described;
  }
  return path;
}

// A model with the folder's sizes, and placeholders for its tokenizer and vocabulary.
TensorFileContent outline_of(ModelFolder& folder) {
  const ModelConfig config = folder.read_config();
  Tokens tokens(kSpecialTokens.begin(), kSpecialTokens.end());
  tokens.resize(static_cast<std::size_t>(config.integer("vocab_size", 4, 1 << 22)));
  name_fillers(tokens);
  const Vocabulary vocabulary(std::move(tokens));
  const SharedSubwordModel tokenizer =
      make_subword_model(SubwordType::huggingface, R"({"model": {"vocab": [["a", 0]]}})", "");
  const ModelSpec spec = read_folder_spec(folder);
  const PipelineSettings pipeline{
      .transforms = {std::string(spec.is_language_model() ? kPrompt : kPrefix),
                     std::string(kHuggingFaceTokenize)},
      .subword_types = {SubwordType::huggingface, SubwordType::huggingface},
      .subword_models = {tokenizer, tokenizer}};
  TensorFileContent content = describe_import(
      {.description = {
           .options = spec, .vocabularies = {vocabulary, vocabulary}, .pipeline = pipeline}});
  const Json type = config.scalar("dtype", config.scalar("torch_dtype"));
  content.metadata["outline"] = type == "bfloat16" ? "bf16" : "";
  if (type == "float16") content.metadata["outline"] = "fp16";
  return content;
}

// Tells whether a file has changed, or a folder has gained or lost a file that an import may read.
Json stamp_of(const Path& path) {
  std::error_code error;
  const auto time = std::filesystem::last_write_time(path, error);
  if (error) return nullptr;
  if (!is_directory(path)) return {time.time_since_epoch().count(), file_size(path)};
  const Tokens endings = split_tokens(".json .model .spm .yml .yaml .safetensors .bin .npz .jinja");
  std::set<std::string> names;
  for (const Path& file : std::filesystem::directory_iterator(path, error)) {
    if (std::ranges::count(endings, file.extension().string()) > 0)
      names.insert(repair_utf8(file.filename().string()));
  }
  return names;
}

bool is_up_to_date(const Path& cached) {
  try {
    if (!path_exists(cached)) return false;
    const Json source = parse_json(TensorFile(cached).metadata("converted_from"));
    return source.at("revision") == kImportRevision &&
           std::ranges::all_of(source.at("inputs"), [](const Json& input) {
             return stamp_of(input.at(0).get<std::string>()) == input.at(1);
           });
  } catch (const DataError&) {
    return false;
  }
}

// `model` is what the user wrote, and `source` where it lies.
Json describe_source(const Path& model, const Path& source, std::vector<Path> inputs) {
  const std::string given = model.string();
  const bool is_from_hub = !path_exists(model);
  if (!is_from_hub && is_directory(source)) inputs.push_back(source);
  Json stamps = Json::array();
  for (const Path& input : inputs) {
    if (!input.empty()) stamps.push_back({repair_utf8(absolute(input).string()), stamp_of(input)});
  }
  const std::string name = is_from_hub ? fmt::format("{}@{}", given.substr(0, given.find('@')),
                                                     source.filename().string())
                                       : repair_utf8(source.string());
  return {{"name", name}, {"revision", kImportRevision}, {"inputs", stamps}};
}

}  // namespace

ImportedModel read_foreign_model(ImportOptions options) {
  options.model = whole_model_of(options.model);
  const ForeignFile* foreign = recognize_path(options.model);
  if (foreign != nullptr && !foreign->is_importable)
    throw UsageError("model: " + foreign->describe(options.model.string()));
  const Importer* importer = importer_for(options.model);
  return importer == nullptr ? import_huggingface(options) : importer->read(options);
}

Path convert_into_cache(const Path& model, bool accepts_outline) {
  Path source =
      std::filesystem::weakly_canonical(absolute(whole_model_of(model, !accepts_outline)));
  if (!source.has_filename()) source = source.parent_path();
  ModelFolder folder(source);
  const bool outlines =
      accepts_outline && importer_for(source) == nullptr && !folder.has_all_weights();
  const std::string label =
      (path_exists(model) ? source : Path(model.string().substr(0, model.string().find('@'))))
          .filename()
          .string();
  const Path cached = own_cache_folder() /
                      fmt::format("{:.100}-{}{}.safetensors", file_name_part(label),
                                  to_hex(checksum(source.string())), outlines ? ".outline" : "");
  if (!outlines && is_up_to_date(cached)) return cached;
  require_writable_folder(cached, "ONMT_CACHE");
  // Ranks, and jobs that share a home folder, come here at the same time.
  File lock = File::append(with_suffix(cached, ".lock"));
  lock.lock(/*wait=*/true);
  if (outlines) {
    write_tensor_file(cached, outline_of(folder));
  } else if (!is_up_to_date(cached)) {
    const ImportedModel imported = read_foreign_model({.model = source});
    log::info("Converting {} into {}, which later commands use again", model.string(),
              cached.string());
    TensorFileContent content = describe_import(imported);
    content.metadata["converted_from"] = describe_source(model, source, imported.inputs).dump();
    write_tensor_file(cached, content);
  }
  return cached;
}

}  // namespace onmt
