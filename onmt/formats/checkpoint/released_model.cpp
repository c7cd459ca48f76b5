#include "onmt/formats/checkpoint/released_model.h"

#include <fmt/format.h>

#include "data/base/errors.h"
#include "data/base/json.h"
#include "onmt/formats/checkpoint/quantization.h"

namespace onmt {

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

TensorFileContent released_model(const TensorFile& file, const ModelDescription& description,
                                 const Quantization& quantization) {
  const auto model = read_finite_model(file, description, /*is_exported=*/false);
  const TensorFileContent whole = describe_model(description, model->parameters());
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

}  // namespace onmt
