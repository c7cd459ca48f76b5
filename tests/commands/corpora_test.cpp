#include <csignal>

#include "data/base/text.h"
#include "tests/commands/workspace.h"

namespace onmt::test {
namespace {

constexpr const char* kPreprocess = "onmt-preprocess -config r.yaml";

void write_recipe(const std::string& corpus) {
  write_file("r.yaml", "\uFEFFsave_data: out/d\r\ndata:\r\n  a: {" + corpus + "}\r\n");
}

TEST_CASE_METHOD(ScratchFolder,
                 "a corpus comes from standard input or named pipes, and is dumped") {
  write_recipe("path_tsv: '-'");
  CHECK(run_ok(std::string("printf 'one\\teins\\n' | gzip | ") + kPreprocess + " -dump a").out ==
        "one\teins\n");
  const Outcome again =
      run_ok(std::string("printf 'two  2\\tzwei\\n' | ") + kPreprocess + " -dump_samples");
  CHECK(again.out == "a\t1\ttwo 2\tzwei\n");
  CHECK(read_file("out/sample/a.sample.tgt") == "zwei\n");

  // One writer, which opens the target first and writes nothing until both are open.
  write_recipe("path_src: s, path_tgt: t");
  CHECK(run_ok(std::string("mkfifo s t; (echo ja >&3; echo yes >&4) 3>t 4>s & ") + kPreprocess +
               " -dump a")
            .out == "yes\tja\n");
}

TEST_CASE_METHOD(ScratchFolder, "a writer may fill one pipe before it writes to the other") {
  write_recipe("path_src: s, path_tgt: t");
  const Outcome outcome =
      run_ok(std::string("mkfifo s t; (seq 100000 >t; seq 100000 >s) & timeout 60 ") + kPreprocess +
             " -dump a");
  CHECK(outcome.out.ends_with("\n100000\t100000\n"));
}

TEST_CASE_METHOD(ScratchFolder, "stray carriage returns, and a corpus's idle keys, get a warning") {
  write_file("t", "a\rb\rc\n");
  write_file("r.yaml", R"(save_data: d
data:
  a: {path_src: t, path_tgt: t, transforms: [prefix], src_prefix: <a>}
  b: {path_src: t, path_tgt: t, src_prefix: <b>}
)");
  CHECK_THAT(run_ok(kPreprocess).err, ContainsSubstring("Corpus a: 4 carriage returns") &&
                                          ContainsSubstring("data.b.src_prefix has no effect") &&
                                          !ContainsSubstring("data.a.src"));
}

TEST_CASE_METHOD(ScratchFolder, "a killed preprocessing leaves nothing that looks complete") {
  write_recipe("path_tsv: '-'");
  Process process(std::string("exec ") + kPreprocess + " -shard_size 5000");
  // Far more than a pipe holds, so shards have been finished when this returns.
  for (int line = 0; line < 60000; ++line) process.write_input("some words\tmore words\n");
  process.send(SIGKILL);
  process.finish();
  const Tokens files = list_files("out");
  REQUIRE(files.size() > 3);
  for (const std::string& file : files) CHECK((file.ends_with(".tmp") || file.ends_with(".lock")));

  run_ok(std::string("printf 'one\\teins\\n' | ") + kPreprocess);
  for (const std::string& file : list_files("out")) CHECK_FALSE(file.ends_with(".tmp"));
}

TEST_CASE_METHOD(Workspace, "train_epochs and single_pass end a run, and the log gives the mix") {
  run_ok(
      "for side in src tgt; do head -n 500 train.$side > a.$side; head -n 40 valid.$side > "
      "b.$side; done");
  write_file("mix.yaml", R"(data:
  a: {path_src: a.src, path_tgt: a.tgt}
  b: {path_src: b.src, path_tgt: b.tgt}
preset: transformer-tiny
layers: 1
hidden_size: 16
transformer_ff: 16
batch_type: sents
batch_size: 50
accum_count: 3
bucket_size: 500
)");
  const Outcome first = run_ok("onmt-train -config mix.yaml -save_model m -train_epochs 1");
  CHECK_THAT(first.err,
             ContainsSubstring("WARNING] Corpus b: 50.0% of the pairs drawn, and 12.50 passes"));
  CHECK(read_events("m", "end").back()["step"] == 7);
  const Outcome second =
      run_ok("onmt-train -config mix.yaml -save_model m -train_epochs 2 -batch_size 40");
  CHECK_THAT(second.err,
             ContainsSubstring("Corpus a: trained on 1000 pairs, 50.0% of all, in 2.00 passes"));
  CHECK(read_events("m", "end").back()["reason"] == "train_epochs");

  CHECK_THAT(run("onmt-train -config mix.yaml -save_model m -single_pass").err,
             ContainsSubstring("single_pass is set"));
  const Outcome once =
      run_ok("onmt-train -config mix.yaml -save_model s -single_pass -train_steps 1");
  CHECK_THAT(once.err, ContainsSubstring("Corpus a: trained on 500 pairs") &&
                           ContainsSubstring("Corpus b: trained on 40 pairs") &&
                           ContainsSubstring("train_steps has no effect"));
}

TEST_CASE_METHOD(Workspace,
                 "with random transforms a resumed run is exact, and translation needs no file") {
  std::filesystem::copy(source_dir() / "tests/fixtures/transforms/merges.txt", "merges.txt");
  const std::string flags =
      "-transforms normalize uppercase bpe switchout tokendrop tokenmask clean -avg_tok_min 0 "
      "-src_tgt_ratio 9 -src_subword_model merges.txt -src_subword_alpha 0.2 -bucket_size 200 ";
  run_ok(train(flags + "-save_model whole/m -train_steps 12"));
  run_ok(train(flags + "-save_model cut/m -train_steps 5"));
  std::filesystem::remove("merges.txt");
  run_ok(train(flags + "-save_model cut/m -train_steps 12"));
  CHECK((tensor_bytes("cut/m_step_12.safetensors") == tensor_bytes("whole/m_step_12.safetensors")));
  const Outcome translated =
      run_ok("head -n 3 test.src | onmt-translate -model cut/m -max_length 9");
  CHECK(split_lines(translated.out).size() == 3);
  CHECK_THAT(translated.out, !ContainsSubstring("@@"));
}

TEST_CASE_METHOD(ScratchFolder,
                 "translate reads any encoding, and on_invalid decides about bad bytes") {
  const Path run_folder = source_dir() / "tests/fixtures/format-1";
  const std::string translate = "onmt-translate -src in -model " + (run_folder / "model").string();
  const Tokens sources = split_lines(read_file(run_folder / "train.src"));
  const Tokens targets = split_lines(read_file(run_folder / "train.tgt"));
  write_file("in", xz(encoded_as("UTF-16LE", "\uFEFF" + sources[0] + "\r\n" + sources[1])));
  CHECK(split_lines(run_ok(translate).out) == Tokens{targets[0], targets[1]});
  write_file("in", sources[0] + "\ncaf\xe9\n" + sources[1]);
  CHECK(split_lines(run_ok(translate + " -on_invalid skip").out) ==
        Tokens{targets[0], "", targets[1]});
  const Outcome stopped = run(translate + " -on_invalid error");
  CHECK(stopped.status == 1);
  CHECK(stopped.out == targets[0] + '\n');
  CHECK_THAT(stopped.err, ContainsSubstring("in:2: the line is not valid UTF-8"));
}

}  // namespace
}  // namespace onmt::test
