#include <algorithm>

#include "data/base/text.h"
#include "tests/commands/workspace.h"
#include "tests/support/checks.h"

namespace onmt::test {
namespace {

constexpr const char* kSmallRnn = R"(data:
  a: {path_src: a.src, path_tgt: a.tgt, transforms: [filtertoolong]}
  valid: {path_src: valid.src, path_tgt: valid.tgt}
save_data: run/example
overwrite: True
save_model: run/model
rnn_size: 24
word_vec_size: 2
batch_size: 16
model_dtype: fp32
seed: 1
)";

TEST_CASE_METHOD(Workspace, "an old pair of command lines preprocesses and trains") {
  const Outcome outcome = run_ok(
      "onmt-preprocess -train_src a.src -train_tgt a.tgt -valid_src valid.src -valid_tgt valid.tgt "
      "-save_data data/corpus -src_seq_length 400 -max_shard_size 131072000 && "
      "onmt-train -data data/corpus -save_model save/model -layers 1 -rnn_size 16 "
      "-word_vec_size 16 -transformer_ff 16 -heads 2 -encoder_type transformer "
      "-decoder_type transformer -position_encoding -train_steps 2 -max_generator_batches 2 "
      "-optim adam -decay_method noam -param_init 0 -param_init_glorot -gpuid 0 1 -device cpu");
  CHECK_THAT(outcome.err, ContainsSubstring("Transformer with 1 + 1 layers of width 16"));
  CHECK_THAT(outcome.err, ContainsSubstring("no effect: max_generator_batches"));
  CHECK(read_events("save/model", "valid").size() == 1);
}

TEST_CASE_METHOD(Workspace, "an RNN with schedules and an average resumes to the same bits") {
  write_file("recipe.yaml", kSmallRnn);
  const std::string flags =
      "-encoder_type brnn -optim adamw -weight_decay 0.1 -learning_rate 0.01 -average_decay 0.1 "
      "-dropout 0.3 0.1 -dropout_steps 0 4 -accum_count 1 3 -accum_steps 0 4 -report_every 1 ";
  run_ok(train(flags + "-train_steps 6 -save_model whole/model"));
  run_ok(train(flags + "-train_steps 3"));
  run_ok(train(flags + "-train_steps 6 -log_file log"));
  CHECK(tensor_bytes(checkpoint("run", 6)) == tensor_bytes(checkpoint("whole", 6)));
  CHECK(run_state(checkpoint("run", 6))["position"]["batches_taken"] == 4 + (2 * 3));
  const auto tensors = read_tensors(checkpoint("run", 6));
  CHECK(tensors.at("model.generator.bias") != tensors.at("optimizer.unaveraged.generator.bias"));
}

TEST_CASE_METHOD(Workspace, "pretrained embeddings can stay frozen, and reset_optim starts anew") {
  write_file("recipe.yaml", kSmallRnn);
  const std::string word = split_tokens(split_lines(read_file("a.src")).at(0)).at(0);
  write_file("vectors", word + " 0.5 -2\n");
  run_ok(train("-train_steps 2 -src_embeddings vectors -freeze_word_vecs_enc"));
  auto before = read_tensors(checkpoint("run", 2));
  std::vector<float> table = before.at("model.encoder.embeddings.weight");
  std::erase(table, 0.0F);
  CHECK(table == std::vector<float>{0.5, -2});

  run_ok(
      train("-train_steps 1 -train_from run/model -reset_optim all -optim adam "
            "-learning_rate 0.01 -freeze_decoder -save_model next/model"));
  for (const auto& [name, values] : read_tensors(checkpoint("next", 1))) {
    if (!name.starts_with("model.")) continue;
    CAPTURE(name);
    const bool is_frozen =
        name.starts_with("model.decoder.") && name.find("embed") == std::string::npos;
    CHECK((values == before.at(name)) == is_frozen);
  }
}

TEST_CASE_METHOD(Workspace,
                 "validation scores what onmt-translate gives, and picks the best by it") {
  const Outcome outcome =
      run_ok("sed -i 41,999d valid.src valid.tgt && " +
             train("-valid_metrics chrF BLEU -train_epochs 3 -train_steps 0 -valid_epochs 1 "
                   "-warmup_steps 10 -average_decay 0.3 -dump_preds preds -tensorboard"));
  const auto validations = read_events("run/model", "valid");
  REQUIRE(validations.size() == 3);
  const Json best =
      std::ranges::max(validations, {}, [](const Json& line) { return line["chrf"]; });
  const Json info = Json::parse(run_ok("onmt-model info -m run/model").out);
  CHECK(info["step"] == best["step"]);
  CHECK(info["tensors"]["encoder.layers.0.feed_forward.inner.weight"] == Json{64, 32});

  const Json scores = Json::parse(
      run_ok("onmt-translate -model run -beam_size 1 < valid.src | onmt-model score -ref valid.tgt")
          .out);
  CHECK(scores["chrf"] > 0);
  CHECK(scores["chrf"] == best["chrf"]);
  CHECK(scores["bleu"] == best["bleu"]);
  CHECK_THAT(outcome.err, ContainsSubstring("REF: " + split_lines(read_file("valid.tgt"))[0]));
  CHECK(split_lines(read_file("preds/preds.valid_step_" + best["step"].dump() + ".txt")).size() ==
        160);
  CHECK_THAT(read_file("run/model.curves.svg"), ContainsSubstring("chrF"));
  CHECK_THAT(read_file("run/model.curves.svg"),
             ContainsSubstring(">best: step " + best["step"].dump() + "<"));
  const auto events = list_files("runs/onmt");
  REQUIRE(events.size() == 1);
  CHECK_THAT(read_file("runs/onmt/" + events[0]), ContainsSubstring("valid/BLEU"));

  // Scores of another kind neither stay the best nor come back from the metrics file.
  const std::string step = std::to_string(validations.back()["step"].get<int>() + 1);
  const Outcome rescored =
      run_ok(train("-valid_metrics chrF BLEU -valid_beam_size 2 -train_steps " + step));
  CHECK_THAT(rescored.err, ContainsSubstring("no comparable chrF"));
  CHECK(read_events("run/model", "valid").at(3)["step"] == validations.back()["step"]);
}

TEST_CASE_METHOD(Workspace, "replace_unk copies a source word that the model does not know") {
  write_file("recipe.yaml", kSmallRnn);
  run_ok(train("-train_steps 3 -tgt_vocab_size 5 -vocab_size_multiple 1"));
  write_file("table", "Zebra|||gestreiftes Pferd\n");
  const std::string command =
      "printf 'Okapi\\nZebra\\n' | onmt-translate -model run/model -min_length 1 -max_length 2 "
      "-beam_size 1";
  REQUIRE(run_ok(command).out == "<unk> <unk>\n<unk> <unk>\n");
  CHECK(run_ok(command + " -replace_unk -phrase_table table").out ==
        "Okapi Okapi\ngestreiftes Pferd gestreiftes Pferd\n");
}

}  // namespace
}  // namespace onmt::test
