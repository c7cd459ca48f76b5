#include "data/options/option_kinds.h"
#include "onmt/model/tuning_options.h"

namespace onmt {

OptionSpec base_model_option() {
  return option_kinds::path("base_model", "", "Where an adapter's base is now, if it has moved.");
}

OptionGroup tuning_option_group() {
  using namespace option_kinds;
  return {
      "What trains",
      {Command::train},
      {words("freeze",
             "Patterns over parameter names, such as encoder or decoder.layers.0-3, that do not "
             "train."),
       words("train_only", "The same for those that do; freeze wins over it."),
       boolean("freeze_encoder", "false", "Do not train the encoder, apart from its embeddings."),
       boolean("freeze_decoder", "false",
               "The same for the decoder; the output layer still trains."),
       boolean("freeze_word_vecs_enc", "false",
               "Do not train the source's embeddings. Also fix_word_vecs_enc."),
       boolean("freeze_word_vecs_dec", "false", "Nor the target's. Also fix_word_vecs_dec."),
       choice("activation_checkpointing", "auto", "auto true false True False",
              "Keep only each Transformer layer's input, and run the layer again for its "
              "gradients. auto does so for a pair that would not fit otherwise."),
       list("use_ckpting", "ffn mha lora", "Any of these means activation_checkpointing true."),
       list("lora_layers", kNames<LayerMatrix>,
            "Train only low-rank adapters, on these matrices of each Transformer layer."),
       boolean("lora_embedding", "false", "The same for the embeddings."),
       integer("lora_rank", "2", {.min = 1, .max = 1024}, "Of each adapter."),
       real("lora_alpha", "1", kAboveZero, "An adapter's result is scaled by this over the rank."),
       real("lora_dropout", "0", kBelowOne, "On the input of a matrix's adapter."),
       base_model_option()}};
}

}  // namespace onmt
