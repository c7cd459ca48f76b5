// Input that onmt-translate must read in another way, or say something about.

#include <fmt/format.h>

#include "data/base/text.h"
#include "tests/commands/workspace.h"

namespace onmt::test {
namespace {

constexpr const char* kTranslateKept = "onmt-translate -model model ";

// One field of each line that -format jsonl gives, as text.
std::string tokens_at(const std::string& output, const char* pointer) {
  std::string text;
  for (const std::string& line : split_lines(output))
    text += join_tokens(parse_json(line).at(Json::json_pointer(pointer)).get<Tokens>()) + '\n';
  return text;
}

TEST_CASE_METHOD(KeptRun,
                 "pieces are translated into pieces with tokenized, and named without it") {
  const std::string plain = run_ok(std::string(kTranslateKept) + "-format jsonl < train.src").out;
  // The model's prefix is added to tokenized text too.
  const Tokens prefix =
      metadata("model_step_300.safetensors", "pipeline").value("src_prefix", Tokens());
  const std::string pieces = tokens_at(plain, "/source_tokens");
  write_file("pieces",
             prefix.empty() ? pieces : replace_all(pieces, join_tokens(prefix) + ' ', ""));
  const Outcome taken = run_ok(std::string(kTranslateKept) + "-tokenized -format jsonl < pieces");
  CHECK(tokens_at(taken.out, "/source_tokens") == pieces);
  CHECK(tokens_at(taken.out, "/hypotheses/0/tokens") == tokens_at(plain, "/hypotheses/0/tokens"));
  CHECK_THAT(run_ok(std::string(kTranslateKept) + "-tokenized < pieces").out,
             ContainsSubstring("\u2581"));
  CHECK_THAT(taken.err, !ContainsSubstring("WARNING"));
  CHECK_THAT(run_ok(std::string(kTranslateKept) + "< pieces").err,
             ContainsSubstring("add -tokenized"));
}

TEST_CASE_METHOD(KeptRun,
                 "split_sentences translates each sentence alone, and its lack is noticed") {
  write_file("apart", "The cat sleeps.\nA dog runs!\nWhy not?\n");
  const std::string apart =
      join_tokens(split_lines(run_ok(std::string(kTranslateKept) + "< apart").out));
  const std::string joined = std::string("paste -s -d ' ' apart | ") + kTranslateKept;
  const Outcome split = run_ok(joined + "-split_sentences");
  CHECK(split.out == apart + '\n');
  CHECK_THAT(split.err, !ContainsSubstring("the line is long"));
  CHECK_THAT(
      run_ok(joined + "-max_length 3").err,
      ContainsSubstring("1 lines have several sentences") && ContainsSubstring("-split_sentences"));
  CHECK_THAT(run(joined + "-split_sentences -src_lang German").err,
             ContainsSubstring("a language's code"));
}

TEST_CASE_METHOD(KeptRun, "a WMT test set is translated and scored by its segments") {
  run_ok(
      R"(for side in src tgt; do { echo '<srcset><doc>'; sed 's|.*|<seg id="1">&</seg>|' train.$side; echo '</doc></srcset>'; } > $side.sgm; done)");
  CHECK(run_ok(std::string(kTranslateKept) + "-src src.sgm").out == read_file("train.tgt"));
  CHECK(run_ok("onmt-model score -hyp src.sgm -ref tgt.sgm").out ==
        run_ok("onmt-model score -hyp train.src -ref train.tgt").out);
}

TEST_CASE_METHOD(KeptRun, "resume checks an input that is redirected or piped") {
  run_ok("for n in 1 2 3 4 5 6; do cat train.src; done > monday && tac monday > tuesday");
  const std::string command = std::string(kTranslateKept) + "-output out -resume";
  const std::string whole = run_ok(std::string(kTranslateKept) + "< monday").out;
  run_ok("head -n 12 monday | " + command);
  const std::string begun = read_file("out");
  for (const std::string& other : {command + " < tuesday", "cat tuesday | " + command}) {
    const Outcome refused = run(other);
    CHECK(refused.status == 2);
    CHECK_THAT(refused.err, ContainsSubstring("begun with another input"));
    CHECK(read_file("out") == begun);
  }
  CHECK_THAT(run_ok(command + " < monday").err, ContainsSubstring("after the 12 lines"));
  CHECK(read_file("out") == whole);
  // As if the last results had not reached the disk.
  run_ok("head -n 14 out > part && mv part out && " + command + " < monday");
  CHECK(read_file("out") == whole);
}

TEST_CASE_METHOD(KeptRun, "a job that the first release began is resumed") {
  std::filesystem::copy(source_dir() / "tests/fixtures/job-1", ".");
  // That release took these spellings of two defaults, and stored nothing for them.
  const Outcome outcome =
      run_ok(std::string(kTranslateKept) +
             "-src train.src -output out -resume -beam_size 2 -ratio -0.0 -stepwise_penalty False");
  CHECK_THAT(outcome.err, ContainsSubstring("after the 1 lines") && !ContainsSubstring("WARNING"));
  CHECK(read_file("out") == read_file("train.tgt"));
}

TEST_CASE_METHOD(KeptRun, "foreign models and idle options are named") {
  run_ok(
      "mkdir hub ct2 && touch hub/config.json ct2/config.json ct2/model.bin && echo 'a ||| b' > "
      "table");
  std::filesystem::copy(source_dir() / "tests/fixtures/import/opennmt-py/rnn_step_2.pt", "old.pt");
  for (const auto& [model, advice] : {std::pair{"hub", "config.json is not valid JSON"},
                                      {"ct2", "CTranslate2"},
                                      {"old.pt", "holds no weights"}})
    CHECK_THAT(run(fmt::format("onmt-translate -model {} < train.src", model)).err,
               ContainsSubstring(advice));
  CHECK_THAT(
      run_ok(std::string(kTranslateKept) + "-replace_unk -phrase_table table < train.src").err,
      ContainsSubstring("phrase_table has next to no effect"));
}

TEST_CASE_METHOD(KeptRun, "a hypothesis in subwords and a word list given as merges are named") {
  run_ok("sed 's/^/\u2581/' train.tgt > pieces");
  CHECK_THAT(run_ok("onmt-model score -hyp pieces -ref train.tgt").err,
             ContainsSubstring("pieces looks like SentencePiece's"));
  const auto log_for = [](const std::string& options) {
    write_file("r.yaml",
               "data: {c: {path_src: pieces, path_tgt: pieces}}\nsave_data: new/d\n" + options);
    return run("onmt-preprocess -config r.yaml -overwrite").err;
  };
  const std::string bpe = "transforms: [bpe]\nsrc_subword_model: m\ntgt_subword_model: m\n";
  write_file("m", "cat Katze\ndog Hund\nyes ja\n");
  CHECK_THAT(log_for(bpe), ContainsSubstring("a list of word pairs"));
  write_file("m", "#version: 0.2\n\u0120 t\n");
  CHECK_THAT(log_for(bpe), ContainsSubstring("byte-level"));
  const std::string words = "transforms: [onmt_tokenize]\n";
  CHECK_THAT(log_for(words), ContainsSubstring("kept") && !ContainsSubstring("cut twice"));
  CHECK_THAT(log_for(words + "src_onmttok_kwargs: {mode: aggressive}"),
             ContainsSubstring("cut twice"));
}

}  // namespace
}  // namespace onmt::test
