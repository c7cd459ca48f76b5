#include "tests/ranks/two_ranks.h"
#include "tests/support/recipes.h"

namespace onmt::test {
namespace {

TEST_CASE_METHOD(ScratchFolder, "two ranks teach a released model a new tag as one does") {
  write_numbered_corpus("a", 20);
  write_file("recipe.yaml", R"(data: {a: {path_src: a.src, path_tgt: a.tgt}}
valid_split: 4
preset: finetune
train_from: released
update_vocab: true
transforms: [tokenize, prefix]
src_prefix: <2fr>
train_steps: 3
batch_size: 256
warmup_steps: 1
learning_rate: 0.01
model_dtype: fp32
seed: 2
)");
  std::filesystem::copy_file(source_dir() / "tests/fixtures/format-1/model_step_300.safetensors",
                             "base");
  const std::string command = rank("-save_model two/model");
  CHECK_THAT(
      run_ok("onmt-model release -m base -o released; " + two_ranks(command, command)).err,
      ContainsSubstring("with its weights, subwords;") && !ContainsSubstring("Learning subwords"));
  run_ok(train("-save_model one/model -accum_count 2"));
  check_same_losses("two", "one");
  CHECK(read_events("two/model", "valid").at(0)["step"] == 0);
}

}  // namespace
}  // namespace onmt::test
