#include "onmt/formats/huggingface/families.h"

#include <fmt/ranges.h>

#include <array>

namespace onmt {

std::span<const ModelFamily* const> model_families() {
  static constexpr std::array kAll{&kT5Family,      &kMt5Family,    &kBartFamily,    &kMbartFamily,
                                   &kM2m100Family,  &kMarianFamily, &kPegasusFamily, &kLlamaFamily,
                                   &kMistralFamily, &kQwen2Family,  &kQwen3Family};
  return kAll;
}

const ModelFamily& family_of(const ModelConfig& config) {
  const Json model_type = config.scalar("model_type");
  Tokens known;
  for (const ModelFamily* family : model_families()) {
    if (family->read == nullptr) continue;
    if (model_type == Json(family->model_type)) return *family;
    known.emplace_back(family->model_type);
  }
  config.refuse("model_type", model_type.dump(),
                fmt::format("only {} can be imported", fmt::join(known, ", ")));
}

}  // namespace onmt
