#include <catch2/generators/catch_generators.hpp>

#include "data/base/json.h"
#include "onmt/recipe/train_from/recipe_merger.h"
#include "tests/support/checks.h"
#include "tests/support/logged.h"
#include "tests/support/recipes.h"
#include "transforms/pipeline_json.h"

namespace onmt::test {
namespace {

constexpr std::string_view kOneCorpus = "data: {a: {path_src: a, path_tgt: b}}\n";

std::map<std::string, Words> by_key(std::string_view keys_and_values) {
  const Words words = split_tokens(keys_and_values);
  std::map<std::string, Words> values;
  for (std::size_t at = 0; at < words.size(); at += 2) values[words[at]] = {words.at(at + 1)};
  return values;
}

TrainOptions plain_options(std::string_view yaml, std::string_view flags = "") {
  Recipe recipe = parse_yaml(Command::train, yaml, flags);
  return train_options(recipe);
}

// A run that was trained with `flags`, and recipes that start from it.
struct WithCheckpoint : ScratchFolder {
  WithCheckpoint() { train_with("-transforms tokenize"); }

  void train_with(const std::string& flags) {
    base = plain_options(kOneCorpus,
                         "-encoder_type transformer -decoder_type transformer -layers 3 "
                         "-hidden_size 32 -heads 4 -max_relative_positions -1 -share_vocab "
                         "-share_embeddings -pos_ffn_activation_fn silu -optim adam -decay_method "
                         "noam -learning_rate 2 -warmup_steps 70 -dropout 0.05 " +
                             flags);
    checkpoint = {.name = "base",
                  .model = by_key("encoder_type transformer decoder_type transformer enc_layers 3 "
                                  "dec_layers 3 hidden_size 32 heads 4 max_relative_positions -1 "
                                  "rotary_dim 8 position_encoding false share_embeddings true "
                                  "pos_ffn_activation_fn gated-silu norm_eps 1e-06 "
                                  "transformer_ff 2048 share_decoder_embeddings false"),
                  .pipeline = base.data.translation_pipeline(),
                  .has_one_vocabulary = true,
                  .start_token = "</s>",
                  .options = base.resolved};
  }

  TrainOptions inherit(const std::string& flags, std::string_view yaml = kOneCorpus) {
    Recipe recipe = parse_yaml(Command::train, yaml, "-train_from base " + flags);
    TrainOptions options;
    log = log_of([&] { options = inherited_train_options(recipe, checkpoint); });
    return options;
  }

  TrainOptions base;
  CheckpointOptions checkpoint;
  std::string log;
};

TEST_CASE_METHOD(WithCheckpoint, "train_from fills in all that a recipe of data alone leaves out") {
  const TrainOptions options = inherit("");
  CHECK(options.model == base.model);
  CHECK(options.schedule.hidden_size == 32);
  CHECK(options.loss.at(1).dropout.activation == 0.05);
  CHECK(options.data.vocabulary.shared);
  CHECK(options.data.vocabulary.specials.target.start == "</s>");
  CHECK_THAT(log, ContainsSubstring("transforms tokenize; optim adam; learning_rate 2"));
  CHECK_THAT(log, !ContainsSubstring("WARNING"));
}

TEST_CASE_METHOD(WithCheckpoint,
                 "model options that differ lose in one warning, unless overriding") {
  CHECK(inherit("-layers 1 -heads 7 -hidden_size 32 -word_vec_size 9").model == base.model);
  CHECK_THAT(log, ContainsSubstring(
                      "no effect: layers is 1, and 3 in the checkpoint; heads is 7, and 4 in the "
                      "checkpoint; word_vec_size is 9, and 32 in the checkpoint. Remove"));
  CHECK(log.find("WARNING") == log.rfind("WARNING"));

  CHECK(inherit("-preset transformer-big").model == base.model);
  CHECK_THAT(log, ContainsSubstring("heads is 16") && !ContainsSubstring("position_encoding"));

  inherit("-pos_ffn_activation_fn silu -norm_eps 0.000001 -rotary_dim 0 -share_embeddings True");
  CHECK_THAT(log, !ContainsSubstring("WARNING"));

  ModelSpec expected = base.model;
  expected.attention.heads = 2;
  CHECK(inherit("-heads 2 -override_opts").model == expected);
  CHECK_THAT(log, ContainsSubstring("from the recipe instead: heads is 2, and 4"));
  CHECK_THAT(error_of([&] { inherit("-encoder_type rnn -decoder_type rnn -override_opts"); }),
             ContainsSubstring("decoder_type is rnn, and transformer in the checkpoint"));
}

TEST_CASE_METHOD(WithCheckpoint, "each reset_optim mode takes its own parts of the checkpoint") {
  const auto [mode, takes_options, moments, step] =
      GENERATE(table<std::string, bool, bool, bool>({{"none", true, true, true},
                                                     {"states", true, false, true},
                                                     {"keep_states", false, true, true},
                                                     {"all", false, false, false}}));
  const TrainOptions options = inherit("-optim adam -learning_rate 0.01 -reset_optim " + mode);
  CHECK(options.schedule.learning_rate == 0.01);
  CHECK(options.schedule.method == (takes_options ? DecayMethod::noam : DecayMethod::stepwise));
  CHECK(options.schedule.warmup_steps == (takes_options ? 70 : 4000));
  CHECK(options.run.inherits.moments == moments);
  CHECK(options.run.inherits.step == step);
}

TEST_CASE_METHOD(WithCheckpoint,
                 "train_from never trains at a rate that was meant for another use") {
  const auto refusal = [&](const std::string& flags) { return error_of([&] { inherit(flags); }); };
  CHECK_THAT(refusal("-reset_optim all"), ContainsSubstring("default of SGD"));
  CHECK_THAT(refusal("-decay_method none"), ContainsSubstring("set learning_rate as well"));
  CHECK(inherit("-reset_optim states -optim sgd -learning_rate 0.1").schedule.method ==
        DecayMethod::stepwise);

  checkpoint.options["optim"] = {"sgd"};
  CHECK(inherit("-reset_optim all").optimizer.name == "sgd");

  checkpoint.options.clear();
  CHECK_THAT(refusal("-optim adam"), ContainsSubstring("weights alone"));
  CHECK_THAT(refusal("-reset_optim all -learning_rate 0.1"), ContainsSubstring("default of SGD"));
  const TrainOptions tuned = inherit("-preset finetune -valid_split 5");
  CHECK(tuned.model == base.model);
  CHECK(tuned.optimizer.name == "adam");
  CHECK_THAT(error_of([] { plain_options(kOneCorpus, "-preset finetune"); }),
             ContainsSubstring("name one with train_from"));
}

TEST_CASE_METHOD(WithCheckpoint,
                 "inherited transforms keep their options, and precede the filters") {
  train_with(
      "-transforms normalize onmt_tokenize prefix -src_lang de -penn false -src_prefix <2en> "
      "-src_subword_type bpe -src_subword_model codes -tgt_subword_type none "
      "-src_onmttok_kwargs {\"mode\":aggressive,\"joiner_annotate\":true,\"joiner\":\"@@\"} "
      "-tgt_onmttok_kwargs {\"mode\":space}");
  const DataOptions data =
      inherit("", "data: {a: {path_src: a, path_tgt: b, transforms: [clean]}}").data;
  CHECK(pipeline_to_json(data.translation_pipeline()) == pipeline_to_json(checkpoint.pipeline));
  CHECK(data.corpora[0].pipeline.transforms ==
        Words{"normalize", "onmt_tokenize", "prefix", "clean"});
  CHECK_THAT(log, !ContainsSubstring("WARNING"));
  CHECK(inherit("-transforms bpe").data.translation_pipeline().transforms == Words{"bpe"});
  CHECK(inherit("-transforms").data.translation_pipeline().transforms.empty());
}

TEST_CASE_METHOD(WithCheckpoint, "a resumed run inherits what it did when it began") {
  train_with("-transforms prefix -src_prefix <2de>");
  constexpr std::string_view kTwo =
      "data: {a: {path_src: a, path_tgt: b, src_prefix: <2fr>}, b: {path_src: c, path_tgt: d}}";
  const TrainOptions first = inherit("", kTwo);
  checkpoint.is_of_this_run = true;
  checkpoint.pipeline = first.data.translation_pipeline();
  checkpoint.options = first.resolved;
  const TrainOptions again = inherit("", kTwo);
  CHECK(again.resolved == first.resolved);
  CHECK(again.data.corpora[1].pipeline.affix(kPrefix, Side::source) == Words{"<2de>"});
}

TEST_CASE_METHOD(WithCheckpoint, "update_vocab keeps the subwords unless the recipe has its own") {
  const TrainOptions kept = inherit("-update_vocab -transforms tokenize -save_model m");
  CHECK(kept.run.keeps_subwords);
  CHECK(kept.data.vocabulary.files.source == "m.vocab.src");
  const TrainOptions own =
      inherit("-update_vocab -transforms tokenize -learn_subwords -save_model m");
  CHECK_FALSE(own.run.keeps_subwords);
  CHECK(own.data.vocabulary.files.source == "m_data.vocab.src");
}

}  // namespace
}  // namespace onmt::test
