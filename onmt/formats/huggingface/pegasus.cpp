// Pegasus is only exported. It is the class that can hold this toolkit's own Transformers, which
// have a norm before each sublayer and sinusoidal positions.

#include "onmt/formats/huggingface/bart_layout.h"
#include "onmt/formats/huggingface/families.h"

namespace onmt {
namespace {

Json write_pegasus_config(const ModelSpec& spec) {
  return spec.has_sinusoids() && spec.norm.is_pre() && !spec.embedding_norm ? write_bart_sizes(spec)
                                                                            : Json();
}

}  // namespace

const ModelFamily kPegasusFamily{.model_type = "pegasus",
                                 .model_class = "PegasusForConditionalGeneration",
                                 .write_config = write_pegasus_config,
                                 .tensors = bart_tensors_with_sinusoids};

}  // namespace onmt
