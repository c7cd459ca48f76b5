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
#include "onmt/formats/checkpoint/checkpoint_paths.h"
#include "onmt/formats/checkpoint/converted_models.h"
#include "onmt/formats/checkpoint/model_file.h"
#include "onmt/formats/checkpoint/quantization.h"
#include "onmt/formats/ctranslate2/folder.h"
#include "onmt/formats/huggingface/export.h"
#include "onmt/formats/importers.h"
#include "onmt/formats/trimmed_model.h"
#include "onmt/log/log.h"
#include "onmt/log/units.h"

namespace onmt {
namespace {

bool holds_run(const Path& path) {
  try {
    return path_exists(path) && TensorFile(path).has_metadata("run");
  } catch (const DataError&) {
    return false;
  }
}

// `model` is whatever -model takes.
TensorFile open_model(const Path& model) {
  const Path path = resolve_model_path(model);
  require_readable(path, "model");
  return TensorFile(path);
}

void require_other_file(const Path& output, const Path& input) {
  if (std::error_code missing; !equivalent(input, output, missing)) return;
  throw UsageError(fmt::format("output: {} is also an input, and would be lost; name another file",
                               output.string()));
}

// Refuses an output that cannot be written, or that would replace an input or a run's checkpoint.
void require_output_file(const Path& output, std::span<const TensorFile> inputs) {
  for (const TensorFile& input : inputs) {
    for (const Path& file : files_behind(input)) require_other_file(output, file);
  }
  std::error_code missing;
  const auto existing = std::filesystem::status(output, missing);
  if (!output.has_filename() || (exists(existing) && !is_regular_file(existing))) {
    throw UsageError(fmt::format("output: {} is not an ordinary file; name one", output.string()));
  }
  if (holds_run(output)) {
    throw UsageError(
        fmt::format("output: {} is a checkpoint of a run, whose optimizer state would be lost; "
                    "name another file",
                    output.string()));
  }
  require_writable_folder(output, "output");
}

void require_same_model(const ModelDescription& first, const TensorFile& file) {
  const ModelDescription stored = read_model_description(file);
  auto conflicts = describe_conflicts(stored, first.options, stored.pipeline);
  std::ranges::move(describe_token_conflicts(stored, first), std::back_inserter(conflicts));
  if (conflicts.empty()) return;
  throw UsageError(fmt::format("the first model cannot be averaged with the checkpoint {}: {}",
                               file.name(), fmt::join(conflicts, "; ")));
}

std::unique_ptr<Model> read_finite_model(const TensorFile& file,
                                         const ModelDescription& description, bool is_exported) {
  auto model = description.make_model(at::kFloat);
  const WeightSource stored = [&](const ops::Parameter& parameter, const at::Tensor& values) {
    read_weight(file, parameter.name, values);
  };
  model->parameters().fill(is_exported ? description.for_search(stored) : stored);
  for (const ops::Parameter& parameter : model->parameters().all()) {
    if (parameter.value.isfinite().all().item<bool>()) continue;
    throw DataError(
        fmt::format("{} has weights in {} that are not finite; use an earlier checkpoint",
                    file.name(), parameter.name));
  }
  return model;
}

TensorFileContent quantized(const TensorFileContent& whole, const Quantization& quantization) {
  TensorFileContent content{.metadata = whole.metadata};
  content.metadata["quantization"] = Json(quantization.name()).dump();
  for (const auto& [name, tensor] : whole.tensors) {
    // CTranslate2 keeps these small tables in floats, and both formats should hold the same model.
    const bool may_be_int8 = tensor.dim() == 2 && !name.ends_with(".distances.weight") &&
                             !name.ends_with(".positions.weight") &&
                             !name.ends_with(".position_biases.weight");
    if (!tensor.is_floating_point()) {
      content.tensors.emplace_back(name, tensor);
    } else if (quantization.matrices == IntegerType::int8 && may_be_int8) {
      add_scaled_rows(content, name, scale_rows(tensor));
    } else {
      content.tensors.emplace_back(name, round_weights(name, tensor, quantization.others));
    }
  }
  return content;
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
  const auto model = read_finite_model(file, description, /*is_exported=*/false);
  write_tensor_file(options.output, quantized(describe_model(description, model->parameters()),
                                              options.quantization));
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
