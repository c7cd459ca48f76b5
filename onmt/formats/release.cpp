#include "onmt/formats/release.h"

#include <fmt/format.h>

#include "data/base/errors.h"
#include "data/base/json.h"
#include "onmt/formats/checkpoint/scaled_rows.h"
#include "onmt/formats/ctranslate2/folder.h"
#include "onmt/formats/float_types.h"
#include "onmt/formats/model_paths.h"
#include "onmt/log/log.h"
#include "onmt/log/units.h"
#include "onmt/formats/checkpoint/model_file.h"

namespace onmt {
namespace {

std::unique_ptr<Model> read_finite_model(const TensorFile& file,
                                         const ModelDescription& description) {
  auto model = description.make_model(at::kFloat);
  read_weights(file, model->parameters());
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
    const bool may_be_int8 = tensor.dim() == 2 && !name.ends_with(".distances.weight");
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

void write_release(const ReleaseOptions& options) {
  const TensorFile file = open_model(options.model);
  const ModelDescription description = read_model_description(file);
  if (options.format == ReleaseFormat::ctranslate2) {
    require_exportable(description, options.output);
    write_ctranslate2_folder(options.output, description, *read_finite_model(file, description),
                             options.quantization);
    return;
  }
  require_output_file(options.output, {&file, 1});
  const auto model = read_finite_model(file, description);
  write_tensor_file(options.output, quantized(describe_model(description, model->parameters()),
                                              options.quantization));
  log::info("Wrote {} in {}, {}", options.output.string(), options.quantization.name(),
            format_bytes(std::filesystem::file_size(options.output)));
}

}  // namespace onmt
