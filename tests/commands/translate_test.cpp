#include "data/base/text.h"
#include "tests/commands/workspace.h"

namespace onmt::test {
namespace {

TEST_CASE_METHOD(
    Workspace,
    "the three commands learn to translate unseen sentences, from the checkpoint alone") {
  run_ok("onmt-preprocess -config recipe.yaml");
  run_ok(
      std::string(kTrain) +
      " -layers 2 -hidden_size 64 -dropout 0 -batch_size 512 -train_steps 700 -report_every 100");
  run_ok("mv run/model_step_700.safetensors alone && rm -r run");
  const auto references = split_lines(read_file("test.tgt"));
  const std::string translations = run_ok("onmt-translate -model alone < test.src").out;
  for (const std::string& output :
       {translations, run_ok("onmt-translate -model alone -beam_size 1 < test.src").out}) {
    const auto lines = split_lines(output);
    REQUIRE(lines.size() == references.size());
    std::size_t exact = 0;
    for (std::size_t line = 0; line < lines.size(); ++line)
      exact += lines[line] == references[line] ? 1U : 0U;
    CHECK(exact > references.size() * 9 / 10);
  }
  run_ok(
      "gzip test.src && onmt-translate -model alone -src test.src.gz -output new/out -batch_size "
      "1");
  CHECK(read_file("new/out") == translations);
}

TEST_CASE_METHOD(KeptRun,
                 "every input line gets exactly one output line, and a blank one stays blank") {
  const auto sources = split_lines(read_file("train.src"));
  const auto targets = split_lines(read_file("train.tgt"));
  std::string long_line;
  for (int word = 0; word < 3000; ++word) long_line += "cat ";
  write_file("in", "\n" + sources[2] + "\r\n \t\ncaf\xe9 \u2028 </s>\r🙂\n" + long_line + "\n" +
                       sources[0]);
  const Outcome outcome = run_ok("onmt-translate -model model < in");
  const auto lines = split_lines(outcome.out);
  REQUIRE(lines.size() == 6);
  CHECK(lines[0].empty());
  CHECK(lines[1] == targets[2]);
  CHECK(lines[2].empty());
  CHECK(lines[5] == targets[0]);
  CHECK(is_valid_utf8(outcome.out));
  CHECK_THAT(outcome.err, ContainsSubstring("1 lines were not valid UTF-8"));
  CHECK(run_ok("onmt-translate -model model < /dev/null").out.empty());
}

TEST_CASE_METHOD(KeptRun, "a line that cannot be read stays blank, or on request ends the job") {
  const std::string text = read_file("train.src");
  write_file("in", text + std::string(3 << 20, 'x') + "\n" + text + "\xff\n" + text);
  const Outcome outcome = run("onmt-translate -model model -src in -on_invalid error");
  CHECK(outcome.status == 1);
  CHECK(outcome.out == read_file("train.tgt") + '\n' + read_file("train.tgt"));
  CHECK_THAT(outcome.err,
             ContainsSubstring("in:5: the line is too long") && ContainsSubstring("in:10:"));
}

TEST_CASE_METHOD(KeptRun, "order holds across the windows of a long input") {
  const std::string repeat = "for copy in $(seq 1100); do cat train.$side; done";
  run_ok("side=src; " + repeat + " > in; side=tgt; " + repeat + " > expected");
  CHECK((run_ok("onmt-translate -model model -beam_size 1 -src in").out == read_file("expected")));
}

TEST_CASE_METHOD(KeptRun, "translations that are cut off are reported") {
  CHECK_THAT(run_ok("onmt-translate -model model -max_length 2 < train.src").err,
             ContainsSubstring("4 translations were cut off"));
}

TEST_CASE_METHOD(KeptRun, "a line written to an open pipe gets its answer") {
  Process process("exec onmt-translate -model model");
  process.write_input(split_lines(read_file("train.src"))[1] + '\n');
  CHECK(process.await(split_lines(read_file("train.tgt"))[1] + '\n'));
  CHECK(process.finish().status == 0);
}

TEST_CASE_METHOD(ScratchFolder, "prefixes choose among the languages of a multilingual model") {
  write_file("src", "one\ntwo\n");
  write_file("de", "eins\nzwei\n");
  write_file("fr", "un\ndeux\n");
  write_file("it", "uno\ndue\n");
  write_file("nl", "een\ntwee\n");
  write_file("recipe.yaml", R"(data:
  de: {path_src: src, path_tgt: de, src_prefix: <2de>}
  fr: {path_src: src, path_tgt: fr, src_prefix: <2fr>}
  it: {path_src: src, path_tgt: it, src_prefix: <any>, tgt_prefix: <it>}
  nl: {path_src: src, path_tgt: nl, src_prefix: <any>, tgt_prefix: <nl>}
transforms: [prefix, tokenize]
preset: transformer-tiny
seed: 1
)");
  run_ok(std::string(kTrain) +
         " -layers 1 -hidden_size 32 -dropout 0 -warmup_steps 20 -train_steps 150");
  CHECK(run_ok("onmt-translate -model model < src").out == "eins\nzwei\n");
  CHECK(run_ok("onmt-translate -model model -src_prefix '<2fr>' < src").out == "un\ndeux\n");
  CHECK(run("onmt-translate -model model -src_prefix '<2es>' < src").status == 2);
  CHECK(run_ok("onmt-translate -model model -src_prefix '<any>' -tgt_prefix '<it>' < src").out ==
        "uno\ndue\n");
  CHECK(run_ok("onmt-translate -model model -src_prefix '<any>' -tgt_prefix '<nl>' < src").out ==
        "een\ntwee\n");
}

TEST_CASE_METHOD(KeptRun, "n_best gives so many lines for each, and scores agree with gold ones") {
  const std::string reference = split_lines(read_file("train.tgt"))[0];
  const Outcome outcome = run_ok(
      "(head -n 1 train.src; echo) > in && (head -n 1 train.tgt; echo) > gold && onmt-translate "
      "-model model -src in -tgt gold -n_best 2 -with_score -length_penalty none -verbose");
  const auto lines = split_lines(outcome.out);
  REQUIRE(lines.size() == 4);
  REQUIRE(lines[0].starts_with(reference + '\t'));
  const auto score = [&](std::size_t line) {
    return std::stod(lines[line].substr(lines[line].find('\t')));
  };
  CHECK(score(1) < score(0));
  CHECK(lines[3] == "\t0");
  CHECK(std::abs(std::stod(outcome.err.substr(outcome.err.find("GOLD SCORE: ") + 12)) - score(0)) <
        2e-4);
  const Outcome unequal = run("onmt-translate -model model -src train.src -tgt gold");
  CHECK((unequal.status == 1 && unequal.out == read_file("train.tgt")));
  CHECK_THAT(unequal.err, ContainsSubstring("gold has 2 lines"));
}

}  // namespace
}  // namespace onmt::test
