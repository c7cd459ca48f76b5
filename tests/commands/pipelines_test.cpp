#include <catch2/generators/catch_generators.hpp>
#include <csignal>

#include "data/base/text.h"
#include "tests/commands/workspace.h"

namespace onmt::test {
namespace {

std::string translate(const std::string& flags) {
  return "onmt-translate -model model " + flags;
}

TEST_CASE_METHOD(KeptRun, "int8 and an ensemble translate what the model was trained on") {
  const Outcome outcome = run_ok(translate("model_step_300.pt -precision auto < train.src"));
  CHECK(outcome.out == read_file("train.tgt"));
  CHECK_THAT(outcome.err, ContainsSubstring("int8 products"));
}

TEST_CASE_METHOD(KeptRun, "a long line is split and rejoined, cropped or refused, and reported") {
  write_file("in", "The cat sleeps. Is it raining? A small bird sings.\nIs it raining?\n");
  const std::string command = translate("-src in -max_input_length 20 ");
  const Outcome split = run_ok(command);
  CHECK(split.out == "Die Katze schläft. Regnet es? Ein kleiner Vogel singt.\nRegnet es?\n");
  CHECK_THAT(split.err, ContainsSubstring("in:1: the line is long, and was translated in 3 parts"));
  const auto cropped = json_lines(run_ok(command + "-on_long_line crop -format jsonl").out);
  CHECK((cropped.at(0)["status"] == "cropped" && cropped.at(1)["status"] == "ok"));
  CHECK(cropped[0]["source_tokens"].size() <= 20);
  const Outcome refused = run(command + "-on_long_line refuse");
  CHECK((refused.status == 1 && refused.out == "\nRegnet es?\n"));
  // Resuming does not make that a success.
  for (int time = 0; time < 2; ++time)
    CHECK(run(command + "-on_long_line refuse -output out -resume").status == 1);
}

TEST_CASE_METHOD(KeptRun, "parts and a resumed job give the samples of one whole job") {
  run_ok("for copy in $(seq 9); do cat train.src; echo; done > in");
  const std::string command = translate(
      "-src in -random_sampling_topk -1 -random_sampling_temp 3 -beam_size 2 -n_best 2 -seed 0 ");
  const std::string whole = run_ok(command).out;
  const auto lines = split_lines(whole);
  REQUIRE(lines.size() == 90);
  CHECK(lines[0] != lines[10]);
  CHECK(run_ok(command + "-part 1/2 -batch_size 3 && " + command + "-part 2/2").out == whole);

  const Outcome stopped = run("prlimit --fsize=1100 " + command + "-output out");
  REQUIRE((stopped.status == 1 && read_file("out").size() == 1100));
  const Outcome other = run(command + "-output out -resume -min_length 1");
  CHECK(other.status == 2);
  CHECK_THAT(other.err, ContainsSubstring("begun with another min_length"));
  run_ok(command + "-output out -resume -batch_size 5");
  CHECK(read_file("out") == whole);
  run_ok(command + "-output out -resume");
  CHECK(run(command + "-output out -resume -part 2/2").status == 2);
  write_file("other", "not a job's\n");
  CHECK(run(command + "-output other -resume").status == 2);
  CHECK(read_file("out") == whole);
}

TEST_CASE_METHOD(KeptRun, "a closed output ends the job quietly") {
  const Outcome outcome = run_ok("trap '' PIPE; yes 'Is it raining?' 2> /dev/null | (" +
                                 translate("; echo $? > status) | head -n 1"));
  CHECK(outcome.out == "Regnet es?\n");
  CHECK(std::stoi(read_file("status")) == 128 + SIGPIPE);
  CHECK_THAT(outcome.err, !ContainsSubstring("ERROR"));
}

TEST_CASE_METHOD(KeptRun, "jsonl, text and score_only agree on scores and alignments") {
  write_file("in", "Is it raining?\n\n\"\\\n");
  write_file("gold", "Regnet es?\nx\nDie Katze schläft.\n");
  const std::string command = translate("-src in -tgt gold -report_align ");
  const auto json = json_lines(run_ok(command + "-format jsonl -n_best 2").out);
  REQUIRE(json.size() == 3);
  CHECK((json[2]["line"] == 3 && json[1]["reference"].is_null()));
  const Json& best = json[0]["hypotheses"].at(0);
  CHECK((best["text"] == "Regnet es?" && json[0]["hypotheses"].size() == 2));
  CHECK(best["alignment"] == json[0]["reference"]["alignment"]);
  REQUIRE(best["alignment"].size() == best["tokens"].size());
  std::string pairs = " |||";
  for (const Json& pair : best["alignment"]) {
    CHECK(pair[0] < json[0]["source_tokens"].size());
    pairs += " " + pair[0].dump() + "-" + pair[1].dump();
  }
  CHECK(split_lines(run_ok(command + "-with_score").out)
            .at(0)
            .starts_with("Regnet es?" + pairs + '\t'));
  const auto scores = split_lines(run_ok(command + "-score_only").out);
  REQUIRE(scores.size() == 3);
  CHECK(scores[0].ends_with(pairs));
  CHECK(std::abs(std::stod(scores[0]) - best["score"].get<double>()) < 1e-5);
  CHECK(scores[1].starts_with("-inf"));
  CHECK(std::stod(scores[2]) < std::stod(scores[0]));
}

TEST_CASE_METHOD(KeptRun, "translations start with their lines of tgt, under the old name too") {
  write_file("starts", "Regnet\n\nZwei Hunde Ω\nEin\n");
  const auto lines = split_lines(
      run_ok(translate("-src train.src -tgt starts ") + GENERATE("-tgt_file_prefix", "-tgt_prefix"))
          .out);
  REQUIRE(lines.size() == 4);
  CHECK((lines[0].starts_with("Regnet") && lines[2].starts_with("Zwei Hunde Ω")));
  CHECK(lines[1] == "Zwei Hunde laufen heim.");
  CHECK(lines[3] == "Ein kleiner Vogel singt.");
}

}  // namespace
}  // namespace onmt::test
