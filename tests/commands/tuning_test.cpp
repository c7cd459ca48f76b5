#include <catch2/generators/catch_generators.hpp>
#include <cmath>

#include "data/base/text.h"
#include "tests/commands/workspace.h"

namespace onmt::test {
namespace {

// The kept model, and a recipe that teaches it other translations.
struct NewDomain : KeptRun {
  NewDomain() {
    run_ok("tac train.tgt > new.tgt");
    write_file("recipe.yaml", R"(data:
  new: {path_src: train.src, path_tgt: new.tgt}
  now: {path_src: train.src, path_tgt: new.tgt, role: valid}
  before: {path_src: train.src, path_tgt: train.tgt, role: valid}
preset: finetune
save_data: tuned/data
save_model: tuned/model
train_steps: 30
warmup_steps: 1
learning_rate: 0.02
dropout: 0.1
model_dtype: fp32
threads: 1
seed: 1
)");
  }
};

TEST_CASE_METHOD(NewDomain, "frozen weights keep their bits and their type, and resume is exact") {
  const std::string base =
      GENERATE("released_int8_float16.safetensors", "model_step_300.safetensors");
  const std::string flags =
      "-train_only decoder.layers.0 -freeze '**.norm' -activation_checkpointing true -train_from " +
      base;
  CHECK_THAT(run_ok(train(flags)).err, ContainsSubstring("of which 2560 train"));
  const Json before = metadata(base, "tensor_checksums");
  const Json after = metadata(checkpoint("tuned", 30), "tensor_checksums");
  for (const auto& [name, digest] : before.items()) {
    if (!name.starts_with("model.")) continue;
    INFO(name);
    const bool trains =
        name.starts_with("model.decoder.layers.0") && name.find("norm") == std::string::npos;
    CHECK((after.value(name, Json()) != digest) == trains);
    if (!trains) CHECK_FALSE(after.contains("optimizer.mean." + name.substr(6)));
  }
  run_ok(train(flags + " -save_model halves/model -train_steps 11"));
  run_ok(train(flags + " -save_model halves/model"));
  CHECK((tensor_bytes(checkpoint("halves", 30)) == tensor_bytes(checkpoint("tuned", 30))));

  // The second set shows what is forgotten, and does not choose.
  const auto lines = read_events("tuned/model", "valid");
  REQUIRE(lines.size() == 4);
  CHECK((lines[0]["corpus"] == "now" && lines[1]["corpus"] == "before" && lines[1]["step"] == 0));
  CHECK((lines[2]["xent"] < lines[0]["xent"] && lines[3]["xent"] > lines[1]["xent"]));
  CHECK(run_state(checkpoint("halves", 30))["best"]["score"]["xent"] ==
        read_events("halves/model", "valid").at(2)["xent"]);
}

TEST_CASE_METHOD(NewDomain, "an adapter resumes exactly, finds its base, and scores alike merged") {
  const std::string flags =
      "-train_from model_step_300.safetensors -lora_layers linear_query linear_values w_2 "
      "-lora_embedding -lora_rank 4 -lora_dropout 0.1 ";
  run_ok(train(flags));
  const std::string adapter = checkpoint("tuned", 30);
  for (const auto& [name, values] : read_tensors(adapter))
    CHECK_THAT(name, ContainsSubstring(".lora_"));
  run_ok(train(flags + "-save_model halves/model -train_steps 11"));
  CHECK(run(train(flags + "-save_model halves/model -lora_alpha 2")).status == 2);

  run_ok("mv model_step_300.safetensors moved");
  run_ok(train(flags + "-save_model halves/model -base_model moved"));
  CHECK((tensor_bytes(checkpoint("halves", 30)) == tensor_bytes(adapter)));
  const std::string merge = "onmt-model merge -model tuned/model -output merged";
  CHECK_THAT(run(merge).err, ContainsSubstring("say where it is with -base_model"));
  CHECK_THAT(run(merge + " -base_model released_float16.safetensors").err,
             ContainsSubstring("other weights"));
  run_ok(merge + " -base_model moved");

  const auto lines = read_events("tuned/model", "valid");
  const Json& unmerged = lines.at(2);
  CHECK(unmerged["xent"] < lines[0]["xent"].get<double>() * 0.7);
  for (const char* model : {"merged", "tuned/model -base_model moved"}) {
    double total = 0;
    for (const std::string& score :
         split_lines(run_ok(std::string("onmt-translate -src train.src -tgt new.tgt -score_only "
                                        "-length_penalty none -model ") +
                            model)
                         .out))
      total -= std::stod(score);
    CHECK(std::abs((total / unmerged["tgt_tokens"].get<double>()) -
                   unmerged["xent"].get<double>()) < 1e-4);
  }
}

TEST_CASE_METHOD(KeptRun,
                 "an adapter of format 1 translates beside its base, and is no whole model") {
  CHECK(run_ok("onmt-translate -model adapter.safetensors < train.src").out ==
        run_ok("tac train.tgt").out);
  CHECK(run("onmt-translate -model adapter.safetensors -src train.src -output "
            "model_step_300.safetensors")
            .status == 2);
  const Outcome released = run("onmt-model release -model adapter.safetensors -output out");
  CHECK(released.status == 2);
  CHECK_THAT(released.err, ContainsSubstring("onmt-model merge"));
}

}  // namespace
}  // namespace onmt::test
