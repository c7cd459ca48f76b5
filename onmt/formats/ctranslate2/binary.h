#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <string>

#include "data/base/file.h"
#include "onmt/formats/convert_options.h"

// CTranslate2's model.bin: binary version 6, and revision 7 of its TransformerSpec.
namespace onmt {

// By CTranslate2's names. A tensor of rank 0 is an attribute; the others are fp32 and finite.
using CTranslate2Variables = std::map<std::string, at::Tensor>;

// A tensor that has several names is stored once. As in CTranslate2's own converters, integers are
// for the variables named `weight`. Throws UsageError for one that the file cannot hold.
void write_ctranslate2_binary(const Path& path, const CTranslate2Variables& variables,
                              const Quantization& quantization);

}  // namespace onmt
