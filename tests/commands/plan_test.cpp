#include <catch2/generators/catch_generators.hpp>

#include "tests/commands/workspace.h"

namespace onmt::test {
namespace {

struct WithAuto : Workspace {
  WithAuto() {
    write_file("recipe.yaml", R"(data:
  b: {path_src: b.src, path_tgt: b.tgt}
  valid: {path_src: valid.src, path_tgt: valid.tgt}
transforms: [tokenize]
preset: auto
save_model: run/model
model_dtype: fp32
threads: 1
seed: 1
)");
  }
};

std::int64_t last_step(const std::string& folder) {
  return read_events(folder + "/model", "end").back()["step"];
}

std::string option_of(const std::string& folder, const char* key) {
  return metadata(checkpoint(folder, last_step(folder)), "options").at(key).at(0);
}

// The budget is so large that the epochs end these runs, on a machine of any speed.
constexpr const char* kShort = "-time_budget 3m -train_epochs 4 ";

TEST_CASE_METHOD(WithAuto, "the written plan is a recipe for the same run, which resumes exactly") {
  const Outcome planned = run_ok(train(kShort));
  CHECK_THAT(planned.err, ContainsSubstring("The plan is") &&
                              ContainsSubstring("  hidden_size: ") &&
                              !ContainsSubstring("has no effect"));
  const std::int64_t last = last_step("run");
  CHECK(read_events("run/model", "train").back()["lr"] == 0);
  const std::string expected = tensor_bytes(checkpoint("run", last));

  CHECK_THAT(read_file("run/model.plan.yaml"), !ContainsSubstring("preset"));
  const Outcome copied = run_ok("onmt-train -config run/model.plan.yaml -save_model copy/model");
  CHECK_THAT(copied.err, !ContainsSubstring("has no effect"));
  CHECK((tensor_bytes(checkpoint("copy", last)) == expected));

  run_ok(train(std::string(kShort) + "-save_model broken/model -max_time 0.01s"));
  REQUIRE(last_step("broken") == 1);
  CHECK_THAT(run_ok(train(std::string(kShort) + "-save_model broken/model")).err,
             !ContainsSubstring("Timing steps") && !ContainsSubstring("learning_rate was"));
  CHECK((tensor_bytes(checkpoint("broken", last)) == expected));
}

TEST_CASE_METHOD(WithAuto, "stated keys win over the plan, which fits itself to them") {
  run_ok(
      train("-hidden_size 18 -layers 1 -optim adam -dropout 0.05 -train_steps 7 -valid_steps 3"));
  CHECK(last_step("run") == 7);
  CHECK(read_events("run/model", "valid").size() == 3);
  CHECK(option_of("run", "dropout") == "0.05");
  CHECK(option_of("run", "optim") == "adam");
  CHECK(option_of("run", "heads") == "3");
  CHECK(metadata(checkpoint("run", 7), "model")["enc_layers"] == 1);
  run_ok(train("-hidden_size 18 -layers 1 -optim adam -train_steps 12"));
  CHECK(last_step("run") == 12);
  CHECK(read_events("run/model", "train").back()["lr"] == 0);
}

TEST_CASE_METHOD(WithAuto,
                 "another budget or train_steps changes the length of a run that has begun") {
  run_ok(train("-time_budget 3m -max_time 0.01s"));
  const std::int64_t planned = std::stoll(option_of("run", "train_steps"));
  run_ok(train("-time_budget 1h -max_time 0.01s"));
  CHECK(last_step("run") == 2);
  CHECK(std::stoll(option_of("run", "train_steps")) > planned);
  CHECK_THAT(run(train("-time_budget 0.001s")).err, ContainsSubstring("time_budget is too short"));
  run_ok(train("-train_steps 12"));
  CHECK(std::stoll(option_of("run", "bidirectional_steps")) <= 6);
  CHECK_THAT(read_file("run/model.plan.yaml"), ContainsSubstring("train_steps: 12\n"));
}

TEST_CASE_METHOD(WithAuto, "the plan's width follows whichever key the recipe has for it") {
  const auto [flags, width] = GENERATE(table<std::string, int>(
      {{"-heads 5", 70}, {"-word_vec_size 32", 32}, {"-dec_hid_size 24", 24}}));
  run_ok(train(flags + " -train_steps 0 -train_epochs 1"));
  CHECK(metadata(checkpoint("run", last_step("run")), "model")["hidden_size"] == width);
}

TEST_CASE_METHOD(WithAuto, "with train_from it plans a fine-tuning of that model") {
  run_ok(train("-hidden_size 16 -train_steps 4"));
  const std::string tuning = "-train_from run/model -save_model tuned/model -train_epochs 3 " +
                             std::string(GENERATE("", "-lora_layers linear_query "));
  CHECK_THAT(run_ok(train(tuning + "-max_time 0.01s")).err,
             !ContainsSubstring("  hidden_size: ") && !ContainsSubstring("no effect"));
  const std::string rate = option_of("tuned", "learning_rate");
  run_ok(train(tuning));
  CHECK(option_of("tuned", "learning_rate") == rate);
  CHECK(read_events("tuned/model", "valid").size() >= 3);
}

TEST_CASE_METHOD(WithAuto, "what cannot be planned is refused with its cause") {
  const auto [flags, cause] = GENERATE(table<std::string, std::string>(
      {{"-time_budget 0.2s", "time_budget is too short"},
       {"-time_budget 1h -preset transformer-tiny", "time_budget needs preset: auto"},
       {"-optim sgd", "set learning_rate as well"},
       {"-encoder_type brnn -decoder_type rnn", "only Transformers"},
       {"-accum_count 1 8 -accum_steps 0 5", "one accum_count"},
       {"-single_pass", "train_epochs: 1"},
       {"-bidirectional_steps 5 -share_vocab false", "separate vocabularies"},
       {"-bidirectional_steps 5 -transforms tokenize tokendrop", "noise of tokendrop"},
       {"-train_steps 10 -warmup_steps 5 -cooldown_steps 6", "cooldown_steps is more"}}));
  const Outcome refused = run(train(flags));
  CHECK(refused.status == 2);
  CHECK_THAT(refused.err, ContainsSubstring(cause));
}

TEST_CASE_METHOD(WithAuto, "subwords that onmt-preprocess has learned are kept, with a warning") {
  CHECK_THAT(run_ok("onmt-preprocess -config recipe.yaml").err,
             ContainsSubstring("only if onmt-train learns the subwords"));
  CHECK_THAT(run_ok(train("-train_steps 2")).err, !ContainsSubstring("Learning subwords"));
}

TEST_CASE_METHOD(WithAuto, "a planned run keeps the memory limit") {
  const Outcome outcome = run_ok(train(memory_limit(220) + "-rdrop_alpha 1 " + kShort));
  CHECK(outcome.peak_bytes <= (220U << 20U) + library_surplus());
}

}  // namespace
}  // namespace onmt::test
