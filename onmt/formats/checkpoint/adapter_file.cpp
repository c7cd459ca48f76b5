#include "onmt/formats/checkpoint/adapter_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "data/base/checksum.h"
#include "data/base/errors.h"
#include "data/base/json.h"
#include "data/base/paths.h"
#include "onmt/formats/checkpoint/checkpoint_paths.h"
#include "onmt/formats/checkpoint/converted_models.h"
#include "onmt/formats/checkpoint/quantization.h"

namespace onmt {
namespace {

constexpr std::string_view kDown = ".lora_down";

// A digest of the weights alone, so that a released copy of a checkpoint serves as a base too.
std::string weights_digest(const TensorFile& file) {
  std::string all;
  for (const std::string& name : file.tensor_names()) {
    if (name.starts_with("model.")) all += fmt::format("{} {}\n", name, file.checksum_of(name));
  }
  return to_hex(checksum(all));
}

template <class Read>
auto read_entry(const TensorFile& adapter, const Read& read) {
  try {
    return read(parse_json(adapter.metadata("adapter")));
  } catch (const Json::exception& error) {
    adapter.refuse(fmt::format("its list of adapters is malformed ({})", error.what()));
  }
}

}  // namespace

Json describe_adapters(const ParameterSet& parameters, const TensorFile& base, const Path& folder) {
  Json adapters = Json::array();
  for (const ops::Parameter& weight : parameters.all()) {
    for (const ops::Adapter& adapter : weight.adapters) {
      const std::string& down = adapter.down->name;
      adapters.push_back({{"name", down.substr(0, down.size() - kDown.size())},
                          {"weight", weight.name},
                          {"first_row", adapter.first_row},
                          {"rank", adapter.down->value.size(0)},
                          {"scale", adapter.scale}});
    }
  }
  Path path = base.name();
  if (path.is_relative()) path = std::filesystem::relative(absolute(path), absolute(folder));
  Json entry{{"base_path", repair_utf8(path.string())},
             {"base_digest", weights_digest(base)},
             {"adapters", std::move(adapters)}};
  if (base.has_metadata("converted_from"))
    entry["base_source"] = parse_json(base.metadata("converted_from")).at("name");
  return entry;
}

TensorFile open_base(const TensorFile& adapter, const std::optional<Path>& moved_to) {
  const auto [recorded, digest] = read_entry(adapter, [&](const Json& entry) {
    return std::pair(folder_of(adapter.name()) / entry.at("base_path").get<std::string>(),
                     entry.at("base_digest").get<std::string>());
  });
  const Path source =
      read_entry(adapter, [](const Json& entry) { return entry.value("base_source", ""); });
  Path path = path_exists(recorded) ? recorded : folder_of(adapter.name()) / recorded.filename();
  if (moved_to) {
    path = resolve_model_path(*moved_to, "base_model");
  } else if (!path_exists(path) && !source.empty() && is_foreign_model(source)) {
    path = resolve_model_path(source, "base_model");  // The cache has been emptied, or is another.
  } else if (!path_exists(path)) {
    throw UsageError(fmt::format(
        "{} is an adapter, and its base {} is missing; say where it is with -base_model",
        adapter.name(), recorded.string()));
  }
  require_readable(path, "base_model");
  TensorFile base(path);
  if (weights_digest(base) != digest) {
    throw UsageError(
        fmt::format("{} has other weights than the adapter {} was trained on, which were in {}; "
                    "name those with -base_model",
                    base.name(), adapter.name(), recorded.string()));
  }
  return base;
}

MergedModel::MergedModel(TensorFile file, const std::optional<Path>& base_model)
    : file_(std::move(file)), description_(read_model_description(file_)) {
  if (!is_adapter(file_)) return;
  base_ = open_base(file_, base_model);
  read_entry(file_, [&](const Json& entry) {
    for (const Json& each : entry.at("adapters"))
      adapters_.push_back(
          {each.at("name"), each.at("weight"), each.at("first_row"), each.at("scale")});
  });
  const auto shapes = description_.make_model(at::kFloat, at::kMeta);
  for (const Stored& adapter : adapters_) {
    if (std::ranges::count(shapes->parameters().all(), adapter.weight, &ops::Parameter::name) == 0)
      file_.refuse(fmt::format("it adapts {:.80}, which its model does not have", adapter.weight));
    if (adapter.weight != shapes->output_layer().weight->name) continue;
    untied_from_ = adapter.weight;
    description_.options.tie_output = false;
  }
}

void MergedModel::add_adapter(const Stored& adapter, const at::Tensor& weight) const {
  const at::Tensor down = file_.read(fmt::format("model.{}{}", adapter.name, kDown));
  const at::Tensor up = file_.read(fmt::format("model.{}.lora_up", adapter.name));
  if (weight.dim() != 2 || down.dim() != 2 || up.dim() != 2 || up.size(1) != down.size(0) ||
      down.size(1) != weight.size(1) || adapter.first_row < 0 ||
      adapter.first_row > weight.size(0) - up.size(0))
    file_.refuse(fmt::format("the adapter {:.80} does not fit its weight", adapter.name));
  weight.narrow(0, adapter.first_row, up.size(0))
      .addmm_(up.to(weight.options()), down.to(weight.options()), 1, adapter.scale);
}

WeightSource MergedModel::weights() const {
  return [this](const ops::Parameter& parameter, const at::Tensor& values) {
    const bool is_untied = !untied_from_.empty() && parameter.name == "generator.weight";
    read_weight(base_ ? *base_ : file_, is_untied ? untied_from_ : parameter.name, values);
    for (const Stored& adapter : adapters_) {
      if (adapter.weight == parameter.name) add_adapter(adapter, values);
    }
  };
}

ScaledSource MergedModel::scaled_weights() const {
  if (base_) return {};
  return [this](const ops::Parameter& parameter) {
    return read_scaled_rows(file_, stored_weight_name(parameter.name), parameter.value.sizes());
  };
}

}  // namespace onmt
