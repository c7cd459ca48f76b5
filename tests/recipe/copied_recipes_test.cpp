// What recipes and command lines have when people copy them from each other.

#include "onmt/inference/jobs/translate_options.h"
#include "onmt/train/options/train_options.h"
#include "tests/support/checks.h"
#include "tests/support/logged.h"
#include "tests/support/recipes.h"

namespace onmt::test {
namespace {

constexpr const char* kCorpusLine = "data: {c: {path_src: s, path_tgt: t}}\n";

TEST_CASE_METHOD(ScratchFolder, "a key or flag may be repeated with the same value, but no other") {
  const auto layers = [](const std::string& yaml, const std::string& flags = "") {
    return parse_yaml(Command::train, yaml, flags).settings.integer("layers");
  };
  CHECK(layers("layers: 3\nheads: 2\nlayers: 3\n") == 3);
  CHECK(layers("layers: 3\nalpha: 2\nalpha: 2.0\nbrnn: True\nbrnn: yes\n") == 3);
  CHECK(layers(std::string(kCorpusLine) + kCorpusLine + "layers: 3") == 3);
  CHECK(layers("heads: 2", "-layers 4 -heads 2 --layers=4") == 4);
  CHECK_THAT(error_of([&] { layers("layers: 3\nlayers: 4\n"); }),
             ContainsSubstring("recipe.yaml:2: 'layers' is set twice") &&
                 ContainsSubstring("recipe.yaml:1"));
  CHECK_THAT(error_of([&] { layers("heads: 2", "-layers 4 -layers 5"); }),
             ContainsSubstring("layers takes one value"));
  const auto ranks = [](const char* flags) {
    return parse_flags(Command::train, flags).settings.words("gpu_ranks");
  };
  CHECK(ranks("-gpu_ranks 0 1 -gpu_ranks 0 1") == Words{"0", "1"});
  CHECK(ranks("-gpu_ranks 0 -gpu_ranks 1") == Words{"0", "1"});
  CHECK(parse_flags(Command::train, "-data_weights 1 -data_weights 1")
            .settings.words("data_weights") == Words{"1", "1"});
  CHECK_THAT(error_of([] { parse_flags(Command::translate, "-src_prefix 1 -src_prefix yes"); }),
             ContainsSubstring("takes one value"));
}

TEST_CASE("a flag's value is taken as typed, and a list may still be written in brackets") {
  const Settings settings =
      parse_flags(Command::translate,
                  "-src_prefix [de] -output [a,b] -model [draft] -src_suffix {} "
                  "-ignore_when_blocking [UNK] %%")
          .settings;
  CHECK(settings.text("src_prefix") == "[de]");
  CHECK(settings.text("src_suffix") == "{}");
  CHECK(settings.text("output") == "[a,b]");
  CHECK(settings.words("model") == Words{"[draft]"});
  CHECK(settings.words("ignore_when_blocking") == Words{"[UNK]", "%%"});
  const Settings lists =
      parse_flags(Command::train, "-gpu_ranks [0] -transforms [bpe,clean] -lora_layers [w_1,w_2]")
          .settings;
  CHECK(lists.words("gpu_ranks") == Words{"0"});
  CHECK(lists.words("transforms") == Words{"bpe", "clean"});
  CHECK(lists.words("lora_layers") == Words{"w_1", "w_2"});
}

TEST_CASE_METHOD(ScratchFolder, "gpu_ranks -1 is the CPU, and a prefix may be a folder") {
  Recipe recipe = parse_yaml(
      Command::train, std::string(kCorpusLine) + "gpu_ranks: -1\nsave_model: m/\nsave_data: d/\n");
  const TrainOptions options = train_options(recipe);
  CHECK(options.device.kind == DeviceKind::cpu);
  CHECK(options.ranks.listed_gpus == 0);
  CHECK(options.run.save_model == "m/model");
  CHECK(options.data.save_data == "d/data");
  CHECK_THAT(
      error_of([] { rank_options(parse_flags(Command::train, "-gpu_ranks -1 0").settings); }),
      ContainsSubstring("the CPU, -1, beside a GPU"));
}

TEST_CASE_METHOD(ScratchFolder, "Eole's spellings work in prediction") {
  write_file("p.yaml", "model_path: a\ncompute_dtype: torch.bfloat16\n");
  const TranslateOptions options =
      translate_options(parse_flags(Command::translate, "-c p.yaml --model_path b"));
  CHECK(options.models == std::vector<Path>{"b"});
  CHECK(options.device.precision == Precision::bf16);
  CHECK(parse_flags(Command::translate, "--compute_dtype int8").settings.text("precision") ==
        "int8");
  CHECK(
      parse_flags(Command::translate, "--compute_dtype torch.float16").settings.text("precision") ==
      "fp16");
  CHECK(parse_yaml(Command::translate, "compute_dtype: torch.float32").settings.text("precision") ==
        "fp32");
}

TEST_CASE_METHOD(ScratchFolder,
                 "keys that OpenNMT-py ignores get a warning, and others on request") {
  const auto warnings = [](const std::string& yaml, const char* flags = "") {
    return log_of([&] { note_obsolete_options(parse_yaml(Command::train, yaml, flags)); });
  };
  CHECK_THAT(warnings("subword_nbest: 20\n"),
             ContainsSubstring("WARNING] recipe.yaml:1: subword_nbest has no effect") &&
                 ContainsSubstring("src_subword_nbest"));
  const std::string unknown = "layerz: 2\ndata: {c: {path_src: s, path_tgt: t, colour: red}}\n";
  CHECK_THAT(error_of([&] { warnings(unknown); }), ContainsSubstring("-ignore_unknown_keys"));
  for (const std::string& log : {warnings(unknown, "-ignore_unknown_keys"),
                                 warnings(unknown + "ignore_unknown_keys: true\n")})
    CHECK_THAT(log, ContainsSubstring("did you mean 'layers'") && ContainsSubstring("'colour'"));
}

TEST_CASE_METHOD(ScratchFolder, "the faults of a recipe and its flags are reported together") {
  const std::string message = error_of([] {
    parse_yaml(Command::train,
               "heads: many\nlayerz: 2\nseed: 1\nseed: 2\ncopy_attn: true\n"
               "data: {c: {path_src: s, weight: heavy}}\n",
               "-optim lion -nonsense");
  });
  CHECK_THAT(message, ContainsSubstring("there are 7 faults"));
  for (const char* part :
       {"many", "layerz", "'seed'", "copy attention", "heavy", "lion", "nonsense"})
    CHECK_THAT(message, ContainsSubstring(part));
}

}  // namespace
}  // namespace onmt::test
