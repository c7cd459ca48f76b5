#include "onmt/formats/commands.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "data/base/errors.h"
#include "data/base/json.h"
#include "data/base/paths.h"
#include "data/base/text.h"
#include "onmt/formats/averaged_checkpoints.h"
#include "onmt/formats/checkpoint/adapter_file.h"
#include "onmt/formats/checkpoint/model_file.h"
#include "onmt/formats/checkpoint/output_file.h"
#include "onmt/formats/checkpoint/released_model.h"
#include "onmt/formats/ctranslate2/folder.h"
#include "onmt/formats/huggingface/export.h"
#include "onmt/formats/importers.h"
#include "onmt/formats/trimmed_model.h"
#include "onmt/log/log.h"
#include "onmt/log/units.h"

namespace onmt {
namespace {

void require_same_model(const ModelDescription& first, const TensorFile& file) {
  const ModelDescription stored = read_model_description(file);
  auto conflicts = describe_conflicts(stored, first.options, stored.pipeline);
  std::ranges::move(describe_token_conflicts(stored, first), std::back_inserter(conflicts));
  if (conflicts.empty()) return;
  throw UsageError(fmt::format("the first model cannot be averaged with the checkpoint {}: {}",
                               file.name(), fmt::join(conflicts, "; ")));
}

}  // namespace

void write_average(const AverageOptions& options) {
  std::vector<TensorFile> files;
  Tokens names;
  for (const Path& model : choose_averaged(options))
    names.push_back(files.emplace_back(open_model(model)).name());
  const auto others = std::span(files).subspan(1);
  require_output_file(options.output, files);
  const ModelDescription description = read_model_description(files[0]);
  for (const TensorFile& file : others) require_same_model(description, file);

  const auto model = description.make_model(at::kFloat);
  read_weights(files[0], model->parameters());
  for (const ops::Parameter& parameter : model->parameters().all()) {
    const at::Tensor sum = parameter.value.to(at::kDouble);
    for (const TensorFile& file : others) {
      read_weight(file, parameter.name, parameter.value);
      sum.add_(parameter.value);
    }
    parameter.value.copy_(sum.div_(std::ssize(files)));
  }
  write_tensor_file(options.output, describe_model(description, model->parameters()));
  if (files.size() == 1 && options.last + options.best == 0)
    log::warning(
        "There is only one checkpoint to average; -last N or -best N takes several of a run");
  log::info("Wrote {}, the average of {}", options.output.string(), fmt::join(names, ", "));
}

void write_release(const ReleaseOptions& options) {
  const TensorFile file = open_model(options.model);
  const ModelDescription description = read_model_description(file);
  if (options.format == ReleaseFormat::huggingface) {
    require_huggingface_export(description, options.output);
    write_huggingface_folder(options.output, description,
                             *read_finite_model(file, description, /*is_exported=*/true),
                             options.quantization.others);
    return;
  }
  if (options.format == ReleaseFormat::ctranslate2) {
    require_exportable(description, options.output);
    write_ctranslate2_folder(options.output, description,
                             *read_finite_model(file, description, /*is_exported=*/true),
                             options.quantization);
    return;
  }
  require_output_file(options.output, {&file, 1});
  write_tensor_file(options.output, released_model(file, description, options.quantization));
  log::info("Wrote {} in {}, {}", options.output.string(), options.quantization.name(),
            format_bytes(std::filesystem::file_size(options.output)));
}

void write_merged(const MergeOptions& options) {
  const MergedModel merged(open_model(options.adapter), options.base_model);
  const std::optional<TensorFile>& base = merged.base();
  if (!base) {
    throw UsageError(
        fmt::format("{} is no adapter, so there is nothing to merge", merged.file().name()));
  }
  require_output_file(options.output, {&merged.file(), 1});
  require_output_file(options.output, {&*base, 1});
  const auto model = merged.description().make_model(at::kFloat);
  model->parameters().fill(merged.weights());
  write_tensor_file(options.output, describe_model(merged.description(), model->parameters()));
  log::info("Wrote {}, from {} and its base {}", options.output.string(), merged.file().name(),
            base->name());
}

void print_model_info(const Path& model) {
  const TensorFile file = open_model(model);
  const ModelDescription description = read_model_description(file);
  const auto shapes = description.make_model(at::kFloat, at::kMeta);
  nlohmann::ordered_json info{{"file", repair_utf8(file.name())},
                              {"summary", description.options.summary()},
                              {"parameters", shapes->parameters().element_count()},
                              {"src_vocab_size", description.vocabularies.source.size()},
                              {"tgt_vocab_size", description.vocabularies.target.size()}};
  info["shortlist"] = nullptr;
  if (const auto& shortlist = description.shortlist)
    info["shortlist"] = {{"common_tokens", shortlist->common().size()}};
  try {
    for (const char* key :
         {"model", "pipeline", "alignment", "quantization", "adapter", "optimizer"})
      info[key] = file.has_metadata(key) ? parse_json(file.metadata(key)) : Json();
    const Json run = file.has_metadata("run") ? parse_json(file.metadata("run")) : Json::object();
    for (const char* key : {"step", "elapsed_s", "seed"}) info[key] = run.value(key, Json());
  } catch (const Json::exception& error) {
    file.refuse(std::string("its run state is malformed: ") + error.what());
  }
  // One line for each key, and for each tensor.
  std::string text = "{\n";
  for (const auto& [key, value] : info.items())
    text += "  \"" + key + "\": " + value.dump() + ",\n";
  text += "  \"tensors\": {";
  for (const char* separator = "\n"; const ops::Parameter& parameter : shapes->parameters().all()) {
    text += std::exchange(separator, ",\n");
    text += "    \"" + parameter.name + "\": " + Json(parameter.value.sizes().vec()).dump();
  }
  File::standard_output().write(text + "\n  }\n}\n");
}

void import_model(const ImportOptions& options) {
  require_output_file(options.output, {});
  ImportedModel imported = read_foreign_model(options);
  ModelDescription& description = imported.description;
  // Scripts rely on an imported OPUS-MT model searching by this toolkit's defaults.
  if (description.pipeline.uses(kMarian)) description.search.clear();
  for (const Path& input : imported.inputs) require_other_file(options.output, input);
  write_tensor_file(options.output, describe_import(imported));
  const Tokens& transforms = description.pipeline.transforms;
  log::info("Wrote {}: a {}, with {} source and {} target tokens. {}", options.output.string(),
            description.options.summary(), description.vocabularies.source.size(),
            description.vocabularies.target.size(),
            description.pipeline.tokenizes()
                ? "It takes plain text, and applies " + join_tokens(transforms)
                : "Its input must be tokenized as its training text was");
}

void write_trimmed(const TrimOptions& options) {
  const TensorFile file = open_model(options.model);
  require_output_file(options.output, {&file, 1});
  for (const Side side : kSides) {
    for (const Path& text : options.texts[side]) require_other_file(options.output, text);
  }
  write_tensor_file(options.output, trimmed_model(file, options));
  log::info("Wrote {}, {} in place of {}", options.output.string(),
            format_bytes(std::filesystem::file_size(options.output)),
            format_bytes(std::filesystem::file_size(file.name())));
}

}  // namespace onmt
