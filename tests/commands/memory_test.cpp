#include <fmt/format.h>

#include <catch2/generators/catch_generators.hpp>
#include <cmath>

#include "tests/commands/workspace.h"

namespace onmt::test {
namespace {

constexpr std::uint64_t kLimit = 240 << 20;

std::string within_limit() {
  return " -threads 2" + memory_limit(kLimit >> 20U);
}

std::uint64_t peak_of(const Outcome& outcome) {
  return outcome.peak_bytes - library_surplus();
}

// Appends to both sides of a corpus one line that joins so many of its sentences.
void add_long_line(const std::string& corpus, int sentences) {
  run_ok(fmt::format(
      "for side in src tgt; do head -n {} train.$side | paste -s -d ' ' >> {}.$side; done",
      sentences, corpus));
}

TEST_CASE_METHOD(Workspace,
                 "training and validation stay within memory_limit, with the same losses") {
  add_long_line("b", 100);
  add_long_line("valid", 200);
  run_ok("for side in src tgt; do tail -n 600 train.$side >> valid.$side; done");
  const std::string flags = " -valid_batch_type sents -valid_batch_size 1000 -batch_size 16384 ";
  const std::string command = train(
      "-transforms tokenize -layers 2 -transformer_ff 2048 -train_steps 3 -report_every 1 "
      "-attention_dropout 0.1" +
      flags);
  const Outcome unlimited = run_ok(command + "-save_model whole/model");
  const Outcome limited = run_ok(command + within_limit());
  CHECK(peak_of(unlimited) > kLimit * 3 / 2);
  CHECK(peak_of(limited) < kLimit);
  CHECK_THAT(limited.err,
             ContainsSubstring("Rehearsed validation") && !ContainsSubstring("WARNING"));
  for (const char* event : {"train", "valid"}) {
    const auto expected = read_events("whole/model", event);
    const auto found = read_events("run/model", event);
    REQUIRE(found.size() == expected.size());
    CHECK(found.front()["pieces"] > expected.front()["pieces"]);
    for (std::size_t line = 0; line < found.size(); ++line) {
      CHECK(found[line]["tgt_tokens"] == expected[line]["tgt_tokens"]);
      CHECK(std::abs(found[line]["xent"].get<double>() - expected[line]["xent"].get<double>()) <
            1e-4);
    }
  }
}

TEST_CASE_METHOD(Workspace, "a run that is cut to fit resumes bit for bit, in the same memory") {
  const std::string command =
      train("-layers 2 -transformer_ff 2048 -batch_size 4096 -report_every 1" + within_limit());
  run_ok(command + "-train_steps 4 -save_model whole/model");
  run_ok(command + "-train_steps 2");
  CHECK(peak_of(run_ok(command + "-train_steps 4")) < kLimit);
  CHECK(read_events("run/model", "train").back()["pieces"] > 1);
  CHECK((tensor_bytes(checkpoint("run", 4)) == tensor_bytes(checkpoint("whole", 4))));
  // Only the resumed run has had a validation to remember.
  const auto size_without_state = [](const std::string& file) {
    return std::filesystem::file_size(file) - Json(run_state(file).dump()).dump().size();
  };
  CHECK(size_without_state(checkpoint("run", 4)) <
        size_without_state(checkpoint("whole", 4)) + 100);

  run_ok(
      train("-layers 2 -transformer_ff 2048 -batch_size 4096 -train_steps 5 -memory_limit 2GiB"));
  CHECK(read_events("run/model", "train").back()["pieces"] == 1);
}

TEST_CASE_METHOD(
    Workspace,
    "a pair that cannot fit is skipped, counted and named, and its step makes no update") {
  add_long_line("b", 1500);
  add_long_line("valid", 1500);
  run_ok(
      "head -n 100 train.src > a.src; head -n 100 train.tgt > a.tgt; sed -i 's/weight: 0.1/weight: "
      "1/' recipe.yaml");
  const Outcome outcome = run_ok(
      train("-transforms -transformer_ff 2048 -batch_size 4096 -train_steps 6 -report_every 1" +
            within_limit()));
  CHECK(peak_of(outcome) < kLimit);
  CHECK_THAT(outcome.err, ContainsSubstring("Some training pairs") &&
                              ContainsSubstring("Corpus b, line 101 is skipped") &&
                              ContainsSubstring("Corpus valid, line 301 is skipped") &&
                              ContainsSubstring("makes no update") &&
                              ContainsSubstring("3 steps made no update and 3 pairs were skipped"));
  const auto reports = read_events("run/model", "train");
  REQUIRE(reports.size() == 3);
  // Three updates into a warm-up of 40 to 0.005, the fourth comes next.
  CHECK(std::abs(reports.back()["lr"].get<double>() - 0.0005) < 1e-12);
  CHECK(read_events("run/model", "valid").back()["skipped_pairs"] == 1);
  CHECK_THAT(read_file("run/model.metrics.jsonl"), !ContainsSubstring("null"));
}

TEST_CASE_METHOD(Workspace,
                 "what cannot fit at all is refused before step 1, with sizes and remedies") {
  const auto refusal = [](const std::string& flags) {
    const Outcome outcome = run(train(flags + within_limit()));
    CHECK(outcome.status == 2);
    CHECK(peak_of(outcome) < kLimit);
    CHECK_FALSE(std::filesystem::exists("run/model.metrics.jsonl"));
    return split_lines(outcome.err).back();
  };
  // The three attentions have twelve matrices of 64 MiB.
  CHECK_THAT(refusal("-hidden_size 4096"),
             ContainsSubstring(fmt::format(
                 "within memory_limit ({} MiB): the weights, gradients and optimizer 3.09 GiB",
                 240 + (library_surplus() >> 20U))) &&
                 ContainsSubstring("smaller preset, hidden_size"));
  run_ok("sed -i 's/weight: 0.1/weight: 100/' recipe.yaml");
  CHECK_THAT(refusal("-bucket_size 1000000 -shard_size 7000 -src_seq_length 100"),
             ContainsSubstring("lower bucket_size"));
  run_ok("rm valid.src valid.tgt");
  add_long_line("valid", 1500);
  CHECK_THAT(refusal("-transforms -transformer_ff 4096"),
             ContainsSubstring("no validation pair fits"));
}

TEST_CASE_METHOD(Workspace, "translation stays within memory_limit, with the same lines") {
  run_ok(train("-transformer_ff 2048 -train_steps 30"));
  run_ok("head -n 600 a.src > in");
  const std::string command =
      "onmt-translate -model run/model -batch_size 1000 -beam_size 30 -max_length 4 -src in";
  const Outcome unlimited = run_ok(command);
  const Outcome limited = run_ok(command + within_limit());
  CHECK(peak_of(unlimited) > kLimit);
  CHECK(peak_of(limited) < kLimit);
  CHECK((limited.out == unlimited.out));

  run_ok("(head -n 1 a.src; head -n 3000 a.src | paste -s -d ' '; head -n 1 a.src) > in");
  const Outcome too_long = run(command + " -max_input_length 0" + within_limit());
  const std::string first = split_lines(unlimited.out)[0];
  CHECK(too_long.status == 1);
  CHECK(peak_of(too_long) < kLimit);
  CHECK(too_long.out == first + "\n\n" + first + "\n");
  CHECK_THAT(too_long.err, ContainsSubstring("in:2: the line does not fit"));
  CHECK(run(command + " -memory_limit 20MiB").status == 2);
}

TEST_CASE_METHOD(Workspace, "a dry run reports what the run then takes, and saves nothing") {
  const std::string command =
      train("-train_steps 30 -valid_steps 10 -keep_checkpoint -1 -save_checkpoint_steps 10");
  const Outcome dry = run_ok(command + " -dry_run");
  for (const std::string& file : list_files("run"))
    CHECK((file.starts_with("data.") || file == "model.train.lock"));
  CHECK_THAT(dry.err, ContainsSubstring("Peak memory") && ContainsSubstring("Time to go"));
  const Json forecast = Json::parse(dry.out);
  std::uint64_t parts = 0;
  for (const Json& part : forecast.at("memory_bytes")) parts += part.get<std::uint64_t>();
  CHECK(parts == forecast.at("peak_memory_bytes"));
  CHECK(forecast.at("steps") == 30);
  CHECK(forecast.at("total_seconds") > 30 * forecast.at("seconds_per_step").get<double>());

  const Outcome real = run_ok(command + " -report_every 30");
  CHECK_THAT(real.err, ContainsSubstring(forecast.at("parameters").dump() + " parameters"));
  const auto is_near = [&](const char* key, auto actual, double tolerance) {
    return std::abs((forecast.at(key).get<double>() / static_cast<double>(actual)) - 1) < tolerance;
  };
  std::uint64_t on_disk = 0;
  for (const int step : {10, 20, 30})
    on_disk += std::filesystem::file_size(checkpoint("run", step));
  CHECK(is_near("disk_bytes", on_disk, 0.01));
  // An epoch is corpus a once, and a tenth as many pairs of b.
  const double pairs = std::stod(real.err.substr(real.err.find("Sentences processed: ") + 21));
  CHECK(is_near("steps_per_epoch", 3300 / (pairs / 10), 0.2));
  CHECK(Json::parse(run_ok(train("-dry_run -train_steps 0 -keep_checkpoint -1")).out)
            .at("total_seconds")
            .is_null());
}

}  // namespace
}  // namespace onmt::test
