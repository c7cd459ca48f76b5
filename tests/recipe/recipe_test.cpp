#include <catch2/generators/catch_generators.hpp>
#include <sstream>

#include "onmt/inference/jobs/translate_options.h"
#include "onmt/recipe/command_line.h"
#include "onmt/recipe/presets.h"
#include "onmt/train/options/train_options.h"
#include "tests/support/checks.h"
#include "tests/support/recipes.h"

namespace onmt::test {
namespace {

// Two lines, so that the keys under test start on line 3.
constexpr std::string_view kBaseRecipe =
    "data: {news: {path_src: a, path_tgt: b}}\npreset: transformer-small\n";

TrainOptions options_with(const std::string& yaml, std::string_view flags = "") {
  Recipe recipe = parse_yaml(Command::train, std::string(kBaseRecipe) + yaml, flags);
  return train_options(recipe);
}

using Refusal = std::pair<std::string, std::string>;

TEST_CASE_METHOD(ScratchFolder,
                 "flags beat the recipe, which beats its preset, which beats the defaults") {
  const TrainOptions options = options_with("heads: 2\ntransformer_ff: 99\n", "-heads 8");
  CHECK(options.model.attention.heads == 8);
  CHECK(options.model.feed_forward.width == 99);
  CHECK(options.model.hidden_size == 256);
  CHECK(options.optimizer.beta1 == 0.9);
}

TEST_CASE_METHOD(ScratchFolder,
                 "flags take one dash or two, an equals sign, negative numbers and lists") {
  const TrainOptions options =
      options_with("seed: 4\nadd_ffnbias: true\n",
                   "--heads=2 -layers=5 -seed -1 -add_qkvbias -add_ffnbias false "
                   "-transforms tokenize filtertoolong -max_time 1h30m");
  CHECK(options.model.attention.heads == 2);
  CHECK(options.model.decoder_layers == 5);
  CHECK_FALSE(options.seed.has_value());
  CHECK(options.model.attention.has_bias);
  CHECK_FALSE(options.model.feed_forward.has_bias);
  CHECK(options.data.corpora[0].pipeline.transforms == Words{"tokenize", "filtertoolong"});
  CHECK(options.run.max_seconds == 5400);
}

TEST_CASE_METHOD(ScratchFolder, "YAML values are read as OpenNMT recipes write them") {
  const TrainOptions options = options_with(
      "batch_size: \"512\"\r\ndropout: [0.25]\nlearning_rate: 1e-4\n"
      "add_qkvbias: 'True'\ngenerator_bias: off\nheads:\nseed: 0\n");
  CHECK(options.loader.batch.size == 512);
  CHECK(options.loss.at(1).dropout.residual == 0.25);
  CHECK(options.schedule.learning_rate == 1e-4);
  CHECK(options.model.attention.has_bias);
  CHECK_FALSE(options.model.output_bias);
  CHECK(options.model.attention.heads == 4);
  CHECK(options.seed == 0U);
}

TEST_CASE_METHOD(ScratchFolder, "a wrong recipe is refused with its place and cause") {
  const auto [yaml, message] = GENERATE(
      Refusal{"batch_sise: 4\n",
              "recipe.yaml:3: unknown key 'batch_sise'; did you mean 'batch_size'?"},
      Refusal{"warmup: 4\n", "did you mean 'warmup_steps'?"},
      Refusal{"heads: many\n", "recipe.yaml:3: heads is 'many', but must be a whole number"},
      Refusal{"dropout: 1\n", "at least 0 and below 1"},
      Refusal{"learning_rate: nan\n", "must be a number"},
      Refusal{"label_smoothing: [0.1, 0.2]\n", "takes one value"},
      Refusal{"max_time: 20\n", "a time such as"},
      Refusal{"batch_size: 99999999999\n", "at most 2147483647"},
      Refusal{"transforms: [brat]\n", "transforms is 'brat'"},
      Refusal{"beam_size: 0\n", "beam_size is '0'"},
      Refusal{"heads: 2\nheads: 4\n", "recipe.yaml:4: 'heads' is set twice"},
      Refusal{"heads: {a: 1}\n", "nothing nested"}, Refusal{"heads: [1\n", "not valid YAML"},
      Refusal{"---\n, heads: 2\n", "stray comma"},
      Refusal{"heads: " + std::string(3000, '[') + '\n', "nested deeper than the limit"},
      Refusal{"heads:\n\tlayers: [\n", "line 4 is indented with a tab"},
      Refusal{"---\nheads: 2\n", "one YAML mapping"}, Refusal{"heads: 7\n", "multiple of heads 7"},
      Refusal{"word_vec_size: 100\n", "must equal hidden_size"},
      Refusal{"decoder_type: rnn\n", "both to transformer, or neither"},
      Refusal{"decay_method: noam\n", "set learning_rate"},
      Refusal{"share_vocab: false\nshare_embeddings: true\n", "needs share_vocab"},
      Refusal{"transforms: [sentencepiece]\n", "needs src_subword_model"},
      Refusal{"transforms: [tokenize, sentencepiece]\n", "twice"},
      Refusal{"gpu_ranks: [0, first]\n", "list of whole numbers"},
      Refusal{"keep_checkpoint: 0\n", "no model"});
  CHECK_THAT(error_of([&] { options_with(yaml); }), ContainsSubstring(message));
}

TEST_CASE_METHOD(ScratchFolder, "a wrong data block is refused with its cause") {
  const auto [yaml, message] =
      GENERATE(Refusal{"data: {a: {path_src: x, path_trg: y}}", "did you mean 'path_tgt'?"},
               Refusal{"data: {a: {path_src: x}}", "corpus a needs both path_src and path_tgt"},
               Refusal{"data: {a: {src_seq_length: 9}}", "belongs at the top level"},
               Refusal{"data: {path_src: x}", "must be a corpus's name"},
               Refusal{"data: {valid: {path_src: x, path_tgt: y}}", "no training corpus"},
               Refusal{"data: nowhere", "nowhere.manifest.json is missing"},
               Refusal{"", "one YAML mapping"});
  const auto read = [&] {
    Recipe recipe = parse_yaml(Command::train, yaml);
    data_options(recipe);
  };
  CHECK_THAT(error_of(read), ContainsSubstring(message));
}

TEST_CASE("a wrong flag is refused with its cause") {
  const auto [flags, message] = GENERATE(
      Refusal{"-haeds 4", "did you mean 'heads'?"},
      Refusal{"-hidden 4", "unknown option '-hidden'"}, Refusal{"-heads", "-heads needs a value"},
      Refusal{"-heads 2 -heads 4", "takes one value"}, Refusal{"recipe.yaml", "follows no option"},
      Refusal{"-beam_size 2", "option of onmt-translate"},
      Refusal{"-config nowhere.yaml", "cannot read nowhere.yaml"});
  CHECK_THAT(error_of([&] { parse_flags(Command::train, flags); }), ContainsSubstring(message));
}

TEST_CASE_METHOD(ScratchFolder, "unset batch sizes suit their units") {
  const auto tokens = [](std::size_t size) {
    return BatchLimit{.size = size, .unit = BatchUnit::tokens};
  };
  const auto sentences = [](std::size_t size) {
    return BatchLimit{.size = size, .unit = BatchUnit::sentences};
  };
  CHECK(options_with("batch_type: sents\n").loader.batch == sentences(64));
  CHECK(options_with("batch_size: 900\n").valid_batch == tokens(900));
  CHECK(options_with("valid_batch_type: sents\n").valid_batch == sentences(64));
  CHECK(options_with("valid_batch_type: sents\nvalid_batch_size: 3\n").valid_batch == sentences(3));
  CHECK(translate_options(parse_flags(Command::translate, "-model m -batch_type tokens")).batch ==
        tokens(4096));
}

TEST_CASE_METHOD(
    ScratchFolder,
    "a corpus's transforms replace the top-level list, and translation follows training") {
  Recipe recipe = parse_yaml(Command::train,
                             "transforms: [filtertoolong]\ndata:\n"
                             "  a: {path_src: x, path_tgt: y, transforms: []}\n"
                             "  b: {path_src: x, path_tgt: y, transforms: [tokenize]}\n"
                             "  valid: {path_src: x, path_tgt: y}\n");
  const DataOptions data = data_options(recipe);
  CHECK(data.corpora[0].pipeline.transforms.empty());
  CHECK(data.corpora[2].pipeline.transforms == Words{"filtertoolong"});
  CHECK(data.translation_pipeline().transforms == Words{"tokenize"});
}

TEST_CASE_METHOD(ScratchFolder, "every preset makes a complete recipe") {
  for (const Preset& preset : presets()) {
    const TrainOptions options = options_with("", "-preset " + std::string(preset.name));
    CHECK(options.model.absolute_positions);
    CHECK(options.optimizer.name == "adam");
  }
}

TEST_CASE("sizes need a unit, which counts in 1000s only if it ends in a plain B") {
  CHECK(parse_bytes("2GiB") == 2147483648U);
  CHECK(parse_bytes("1.5g") == 1610612736U);
  CHECK(parse_bytes("800 MB") == 800000000U);
  for (const char* wrong : {"2048", "GiB", "0G", "-1G", "2 gigs", "1e30T", "nanG", ""})
    CHECK_FALSE(parse_bytes(wrong).has_value());
}

TEST_CASE("every example and benchmark recipe loads") {
  int recipes = 0;
  for (const char* folder : {"config-examples", "scripts/workloads"}) {
    for (const auto& entry : std::filesystem::directory_iterator(source_dir() / folder)) {
      CAPTURE(entry.path());
      std::ostringstream out;
      auto recipe = parse_command_line(Command::train, {"-config", entry.path().string()}, out);
      const std::string name = entry.path().stem();
      std::size_t corpora = name == "opus" || name == "multilingual" ? 4 : 2;
      if (name == "finetune" || name == "libreoffice") corpora = 3;
      if (name == "finetune-t5" || name == "finetune-language-model") corpora = 1;
      CHECK((recipe && train_options(*recipe).data.corpora.size() == corpora));
      ++recipes;
    }
  }
  CHECK(recipes >= 5);
}

}  // namespace
}  // namespace onmt::test
