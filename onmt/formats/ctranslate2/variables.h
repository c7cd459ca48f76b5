#pragma once

#include <cstdint>
#include <string>

#include "onmt/formats/ctranslate2/binary.h"
#include "onmt/model/model.h"

// Our Transformer in CTranslate2's terms.
namespace onmt {

// Rows of the table of positions, and so the most tokens of a sentence, where there is a table.
inline constexpr std::int32_t kExportedPositions = 4096;

// What CTranslate2 cannot express of such a model, in the recipe's terms; empty if nothing.
std::string ctranslate2_obstacle(const ModelSpec& options);

// The options have no obstacle. The result refers to the parameters' values, without copying them.
CTranslate2Variables ctranslate2_variables(const ModelSpec& options, const Model& model);

}  // namespace onmt
