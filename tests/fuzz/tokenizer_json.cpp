// A tokenizer.json up to the first line feed, and after it a line for that tokenizer.

#include "tests/fuzz/fuzz.h"
#include "transforms/pipeline.h"

namespace onmt::fuzz {

void run(std::string_view bytes, unsigned /*choice*/) {
  const std::size_t end = std::min(bytes.find('\n'), bytes.size());
  const auto model =
      make_subword_model(SubwordType::huggingface, std::string(bytes.substr(0, end)), "input");
  Pipeline pipeline({.transforms = {"huggingface_tokenize"},
                     .subword_types = {model->type(), model->type()},
                     .subword_models = {model, model}});
  const std::string repaired = repair_utf8(bytes.substr(end));
  std::string storage;
  require_tidy(pipeline.restore(pipeline.apply_to_target(tidy_text(repaired, storage))));
}

}  // namespace onmt::fuzz
