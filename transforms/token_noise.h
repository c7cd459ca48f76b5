#pragma once

#include <memory>

#include "data/vocabulary.h"
#include "transforms/pipeline_settings.h"
#include "transforms/transform.h"

namespace onmt {

// `switchout`, `tokendrop` or `tokenmask`, which act in training only. Of n tokens, k < n are
// changed, with a probability in proportion to exp(-temperature * k).
std::unique_ptr<Transform> make_token_noise(std::string_view name, const NoiseSettings& settings,
                                            const Vocabularies& vocabularies);

}  // namespace onmt
