#include "onmt/formats/info.h"

#include "data/base/json.h"
#include "data/base/text.h"
#include "onmt/formats/model_paths.h"
#include "onmt/formats/checkpoint/model_file.h"

namespace onmt {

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
    for (const char* key : {"model", "pipeline", "quantization", "adapter", "optimizer"})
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

}  // namespace onmt
