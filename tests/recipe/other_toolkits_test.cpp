#include <algorithm>
#include <catch2/generators/catch_generators.hpp>
#include <sstream>

#include "onmt/inference/jobs/translate_options.h"
#include "onmt/recipe/command_line.h"
#include "onmt/recipe/compat/foreign_options.h"
#include "onmt/recipe/option_table.h"
#include "onmt/train/options/train_options.h"
#include "tests/support/checks.h"
#include "tests/support/logged.h"
#include "tests/support/recipes.h"

namespace onmt::test {
namespace {

constexpr std::string_view kAliasedData = R"(data:
  a: &files {path_src: a.src, path_tgt: a.tgt}
  valid: {<<: *files, path_tgt: v.tgt}
)";

constexpr std::string_view kEole = R"(transforms: [filtertoolong]
transforms_configs:
  filtertoolong: {src_seq_length: 77}
training:
  model_path: out
  compute_dtype: torch.bfloat16
  use_amp: true
  optim: adamw
  learning_rate: 0.01
  weight_decay: 0.1
model:
  architecture: transformer
  add_qkvbias: true
  mlp_activation_fn: silu
  encoder: {layers: 3}
  embeddings: {position_encoding_type: Rotary}
)";

TrainOptions options_from(std::string_view yaml, std::string_view flags = "") {
  Recipe recipe = parse_yaml(Command::train, std::string(kAliasedData) + std::string(yaml), flags);
  return train_options(recipe);
}

TEST_CASE_METHOD(ScratchFolder, "no model options mean OpenNMT-py's LSTM") {
  TrainOptions options;
  const std::string log = log_of([&] { options = options_from(""); });
  CHECK(log.empty());
  CHECK(options.model.summary() == "LSTM with 2 + 2 layers of width 500");
  CHECK(options.model.rnn == RnnSpec{.embedding_sizes = {500, 500}});
  CHECK(options.data.corpora.at(1).input.files == std::vector<Path>{"a.src", "v.tgt"});
}

TEST_CASE_METHOD(ScratchFolder, "old names work, and a flag beats a joint size") {
  CHECK(options_from("rnn_size: 64").model.hidden_size == 64);
  CHECK(options_from("hidden_size: 64", "--rnn_size=32").model.hidden_size == 32);
  CHECK(options_from("layers: 6", "-enc_layers 3 -dec_layers 3").model.decoder_layers == 3);
  CHECK(options_from("", "-fix_word_vecs_dec").tuning.frozen_embeddings.target);
  CHECK(options_from("", "-brnn").model.summary().starts_with("bidirectional"));
  CHECK_THAT(error_of([] { options_from("rnn_size: 64\nhidden_size: 32"); }),
             ContainsSubstring("recipe.yaml:5: hidden_size has another value at recipe.yaml:4"));
}

TEST_CASE_METHOD(ScratchFolder, "obsolete options get one note, and idle ones a warning") {
  const std::string log = log_of([] {
    options_from("master_port: 1\nheads: 4\nrnn_type: LSTM\ncopy_attn: false\nlora_layers: []",
                 "-max_generator_batches 2 -verbose -override-opts");
  });
  CHECK_THAT(log, ContainsSubstring("no effect: max_generator_batches, master_port, verbose\n"));
  CHECK_THAT(log, ContainsSubstring("heads has no effect: the model is an RNN"));
  CHECK_THAT(log, ContainsSubstring("override_opts has no effect: it is for train_from"));
  CHECK(split_lines(log).size() == 3);
  CHECK_THAT(
      log_of([] { translate_options(parse_flags(Command::translate, "-model m -shard_size 5")); }),
      ContainsSubstring("no effect: shard_size"));
}

TEST_CASE_METHOD(ScratchFolder, "what is not implemented is refused by name") {
  const auto [yaml, message] = GENERATE(table<std::string, std::string>({
      {"copy_attn: 'true'", "copy_attn is 'true', but this release does not implement copy"},
      {"lambda_align: 0.05", "lambda_align needs a Transformer with an encoder"},
      {"preset: transformer-tiny\nlambda_align: 0.05", "lambda_align needs word alignments"},
      {"preset: transformer-tiny\nlambda_align: 1\nfull_context_alignment: true",
       "full_context_alignment is not implemented"},
      {"preset: transformer-tiny\nlambda_align: 1\nalignment_layer: 4", "has 0 to 3, or -4 to -1"},
      {"preset: transformer-tiny\nlambda_align: 1\nalignment_heads: 5", "a layer has 4"},
      {"transforms: [tokenize, terminology]", "so list it before tokenize"},
      {"transforms: [terminology]\nsrc_term_stoken: <s>", "'<s>' cannot mark a term"},
      {"transforms: [inlinetags]\npaired_stag: <b>", "each need one # for the number"},
      {"rnn_type: SRU", "rnn_type is SRU, which this release does not implement"},
      {"transforms: [bart]", "transforms is bart, which"},
      {"max_relative_positions: -2", "max_relative_positions is -2, which"},
      {"encoder_type: transformer", "set both to transformer, or neither"},
      {"enc_layers: 3", "enc_layers 3 must equal dec_layers 2"},
      {"dropout: [0.3, 0.1]", "dropout has 2 values and dropout_steps has 1"},
      {"accum_count: [1, 2]\naccum_steps: [5, 9]", "accum_steps must start with 0"},
      {"decay_method: cosine\ntrain_steps: 0", "cosine needs a train_steps"},
      {"model: {encoder: {heads: 2}}", "heads is the same for encoder and decoder"},
      {"training: {model_path: '${ONMT_NOT_SET}'}", "variable ONMT_NOT_SET is not set"},
      {"save_config: x", "save_config is only valid as a flag"},
      {"model_path: out", "model_path belongs under training"},
      {"decay_method: noam\nwarmup_steps: 0", "needs a warmup_steps of at least 1"},
      {"training: &loop {<<: *loop}", "<< must merge mappings"},
  }));
  const std::string text = yaml;
  CHECK_THAT(error_of([&] { options_from(text); }), ContainsSubstring(message));
}

TEST_CASE_METHOD(ScratchFolder, "a flag can switch off what would be refused") {
  CHECK(options_from("copy_attn: true\nrnn_type: SRU\noptim: adam",
                     "-copy_attn false -rnn_type GRU -optim sgd")
            .optimizer.name == "sgd");
  CHECK_THAT(error_of([] { options_from("", "-copy_attn"); }), ContainsSubstring("copy attention"));
}

TEST_CASE("no foreign option hides one of ours") {
  for (const auto& names :
       {obsolete_option_names(option_groups()), refused_option_names(option_groups())}) {
    for (const std::string_view name : names) {
      for (const Command command : {Command::preprocess, Command::train, Command::translate})
        CHECK(find_option(command, name) == nullptr);
    }
  }
}

TEST_CASE("an option that becomes ours is no longer obsolete or refused") {
  const std::vector<OptionGroup> groups{
      {"New",
       {Command::train},
       {option_kinds::text("copy_attn", ""), option_kinds::text("exp", "")}}};
  Settings settings;
  settings.set(groups[0].options[0], {"true"}, Origin::recipe, "here");
  Faults faults;
  refuse_unimplemented(groups, settings, faults);
  CHECK_NOTHROW(faults.throw_if_any());
  refuse_unimplemented(option_groups(), settings, faults);
  CHECK_THROWS(faults.throw_if_any());
  CHECK(std::ranges::count(obsolete_option_names(groups), "exp") == 0);
  CHECK(std::ranges::count(obsolete_option_names(option_groups()), "exp") == 1);
}

TEST_CASE_METHOD(ScratchFolder, "a scheduled value holds after its step") {
  const TrainOptions options = options_from(
      "dropout: [0.3, 0.1]\ndropout_steps: [0, 10]\naccum_count: [1, 4, 2]\naccum_steps: [0, 5, "
      "9]");
  CHECK(options.loss.at(10).dropout.residual == 0.3);
  CHECK(options.loss.at(11).dropout.activation == 0.1);
  CHECK(options.batches_per_rank.at(5) == 1);
  CHECK(options.batches_per_rank.at(9) == 4);
  CHECK(options.batches_per_rank.at(10) == 2);
}

TEST_CASE_METHOD(ScratchFolder, "Eole's layout brings Eole's defaults") {
  const TrainOptions options = options_from(kEole, "-heads 4");
  CHECK(options.model ==
        ModelSpec{.encoder_layers = 3,
                  .hidden_size = 512,
                  .absolute_positions = false,
                  .attention = {.heads = 4,
                                .has_bias = true,
                                .rotary = RotarySpec{.interleaves = true, .width = 128}},
                  .norm = {.epsilon = 1e-5},
                  .feed_forward = {.activation = Activation::swish}});
  CHECK(options.run.save_model == "out/model");
  CHECK(options.device.precision == Precision::bf16);
  CHECK((options.optimizer.decouples_decay && options.optimizer.weight_decay == 0.1));
  CHECK(std::get<std::int64_t>(options.data.corpora[0].pipeline.options.at("src_seq_length")) ==
        77);
  CHECK(options_from("model: {architecture: transformer}").model.absolute_positions);
  CHECK(options_from("model: {layers: 1}\npreset: transformer-tiny").model.hidden_size == 128);
  CHECK(options_from("model: {architecture: rnn, encoder: {encoder_type: brnn}}").model.summary() ==
        "bidirectional LSTM with 2 + 2 layers of width 512");
  CHECK(options_from("model:\n  architecture: transformer\n"
                     "  embeddings: {position_encoding_type: Relative, n_positions: 20}")
            .model.attention.max_relative_position == 20);
}

TEST_CASE_METHOD(ScratchFolder, "save_config writes a recipe that means the same") {
  const std::string flags = "-layers 5 -enc_layers 1 -src_prefix null -gpu_ranks -tgt_suffix #:";
  TrainOptions merged = options_from(kEole, flags);
  std::ostringstream out;
  CHECK(!parse_command_line(
      Command::train, split_tokens("-config recipe.yaml -save_config saved.yaml " + flags), out));
  Recipe saved = parse_flags(Command::train, "-config saved.yaml");
  const TrainOptions again = train_options(saved);
  CHECK(again.model == merged.model);
  CHECK(again.data.corpora.at(1).input.files == merged.data.corpora.at(1).input.files);
  for (const char* key : {"src_prefix", "tgt_suffix", "gpu_ranks", "save_model", "transforms"})
    CHECK(again.resolved.at(key) == merged.resolved.at(key));
  CHECK_THAT(error_of([] { options_from("", "-save_config recipe.yaml"); }),
             ContainsSubstring("would be lost"));
}

}  // namespace
}  // namespace onmt::test
