// Shortlists, distillation and the student preset, as a user runs them.

#include <fmt/format.h>

#include <algorithm>
#include <catch2/generators/catch_generators.hpp>
#include <csignal>
#include <filesystem>

#include "data/base/text.h"
#include "tests/commands/workspace.h"

namespace onmt::test {
namespace {

constexpr const char* kStudentModel = R"(
transforms: [tokenize]
preset: student
hidden_size: 32
enc_layers: 1
dec_layers: 1
transformer_ff: 64
batch_size: 512
train_steps: 12
valid_steps: 6
model_dtype: fp32
threads: 1
seed: 1
)";

// A teacher in run/, whose translations are poor but varied, and student.yaml to distil it.
struct Classroom : Workspace {
  Classroom() {
    run_ok(train("-train_steps 60"));
    run_ok("head -n 300 a.src > c.src; head -n 300 a.tgt > c.tgt; head -n 30 valid.src > few.src");
    write_file("student.yaml", std::string(kStudentModel) + R"(
data:
  c: {path_src: c.src, path_tgt: c.tgt}
  mono: {path_txt: b.src}
valid_split: 20
teacher: run/model
teacher_options: {beam_size: 2, max_length: 12, min_length: 2}
save_model: student/model
)");
  }
};

constexpr const char* kDistil = "exec onmt-train -config student.yaml ";

// The one file of the teacher's folder whose name starts and ends so.
Path teachers_file(std::string_view start, std::string_view end) {
  Tokens names = list_files("student/model_data.teacher");
  std::erase_if(names,
                [&](const auto& name) { return !name.starts_with(start) || !name.ends_with(end); });
  REQUIRE(names.size() == 1);
  return Path("student/model_data.teacher") / names[0];
}

TEST_CASE_METHOD(Classroom,
                 "a student trains on its teacher's translations, and is released and compared") {
  const std::string log = run_ok(kDistil).err;
  const std::string teach =
      "onmt-translate -model run/model -precision int8 -beam_size 2 -max_length 12 -min_length 2 ";
  CHECK(read_file(teachers_file("mono.", ".tgt")) == run_ok(teach + "< b.src").out);
  CHECK(split_lines(read_file(teachers_file("c.", ".tgt"))).size() == 280);
  // Validation keeps the real translations.
  const std::vector<std::string> references = split_lines(read_file("c.tgt"));
  for (const std::string& line : split_lines(read_file(teachers_file("valid.", ".tgt"))))
    CHECK(std::ranges::count(references, line) > 0);

  // The plan's recipe names the translations and no teacher, and gives the same weights.
  run_ok("onmt-train -config student/model.plan.yaml -save_model plain/model");
  CHECK((tensor_bytes(checkpoint("plain", 12)) == tensor_bytes(checkpoint("student", 12))));

  const Json info =
      Json::parse(run_ok("onmt-model info -model student/model.int8.safetensors").out);
  CHECK(info.at("model").at("decoder_cell") == "ssru");
  CHECK(info.at("quantization") == "int8");
  CHECK(info.at("alignment") == Json{{"layer", 0}, {"heads", 1}});
  const std::string translate = "onmt-translate -model student/model.int8.safetensors < few.src ";
  CHECK_THAT(run_ok(translate).err, ContainsSubstring("int8 products") &&
                                        ContainsSubstring("beam_size 1") &&
                                        ContainsSubstring("uses the model's shortlist"));
  CHECK_THAT(run_ok(translate + "-fp32").err, ContainsSubstring("fp32 products"));

  for (const char* name : {"teacher", "student"}) {
    const std::string folder = "student/model.comparison/";
    const Json scores = Json::parse(
        run_ok(fmt::format("onmt-model score -hyp {0}{1}.txt -ref {0}reference.txt", folder, name))
            .out);
    CHECK_THAT(log, ContainsSubstring(fmt::format("{:8}{:7.2f}{:7.2f}", name,
                                                  scores.at("bleu").get<double>(),
                                                  scores.at("chrf").get<double>())));
  }
}

TEST_CASE_METHOD(Classroom,
                 "a distillation that is stopped in either stage ends as if it was not") {
  const std::string planned = "-learning_rate 0.005 -learn_subwords_size 350 ";
  run_ok(kDistil + planned + "-save_model whole/model -int8_share 0.75");
  const std::string command = kDistil + planned + "-int8_share 0.75 ";
  Process first(command);
  REQUIRE(first.await("Loaded run/model"));
  first.send(SIGTERM);
  CHECK(first.finish().status == 128 + SIGTERM);
  CHECK_THAT(run_ok(command + "-max_time 0.01s").err, ContainsSubstring("max_time"));
  // With the translations made, each invocation takes one step.
  Process second(command);
  REQUIRE(second.await("Planning"));
  second.send(SIGKILL);
  second.finish();
  for (int step = 0; step < 5; ++step) run_ok(command + "-max_time 0.01s");
  CHECK(!std::filesystem::exists("student/model.int8.safetensors"));
  CHECK_THAT(run_ok(command).err, ContainsSubstring("280 lines are in"));
  CHECK((tensor_bytes(checkpoint("student", 12)) == tensor_bytes(checkpoint("whole", 12))));

  run_ok(kDistil + planned + "-save_model unrounded/model -int8_share 0");
  CHECK((tensor_bytes(checkpoint("unrounded", 12)) != tensor_bytes(checkpoint("whole", 12))));
}

TEST_CASE_METHOD(Classroom, "a wrong recipe or a dry run has the teacher translate nothing") {
  const auto refusal = [](const std::string& flags) {
    const Outcome outcome = run(kDistil + flags);
    CHECK(outcome.status == 2);
    return outcome.err;
  };
  CHECK_THAT(refusal("-alignment_layer 5"), ContainsSubstring("alignment_layer is 5"));
  CHECK_THAT(refusal("-teacher nowhere"), ContainsSubstring("teacher: "));
  CHECK_THAT(refusal("-teacher_options '{beam: 4}'"), ContainsSubstring("'beam' is no option"));
  CHECK_THAT(refusal("-teacher_options '{beam_size: 0}'"), ContainsSubstring("beam_size"));
  CHECK_THAT(refusal("-teacher_options '{n_best: 2}'"), ContainsSubstring("cannot set n_best"));
  CHECK_THAT(run_ok(kDistil + std::string("-dry_run")).err,
             ContainsSubstring("A dry run translates nothing"));
  CHECK(!std::filesystem::exists("student/model_data.teacher"));
}

TEST_CASE_METHOD(Classroom, "the teacher stops with its parent, and at the end of the budget") {
  CHECK_THAT(run_ok(kDistil + std::string("-time_budget 0.01s")).err,
             ContainsSubstring("Stopped by max_time or time_budget"));
  // With so long a search, a teacher that lived on would still hold its output.
  const std::string slow = std::string(kDistil) +
                           "-teacher_options '{beam_size: 50, min_length: 240, "
                           "max_length_ratio: 0}' ";
  for (int attempt = 0; attempt < 2; ++attempt) {
    Process process(slow);
    REQUIRE(process.await("Loaded run/model"));
    process.send(SIGKILL);
    CHECK_THAT(process.finish().err, !ContainsSubstring("Translated"));
  }
}

TEST_CASE_METHOD(Classroom, "a distillation fits the memory that its training needs") {
  const std::string log = run_ok(kDistil + memory_limit(300) + " -skip_empty_level error").err;
  CHECK_THAT(log, ContainsSubstring("on the CPU in int8"));
}

TEST_CASE_METHOD(Workspace, "the teacher gets each corpus's tag, and a changed glossary counts") {
  write_file("teacher.yaml", std::string(kStudentModel) + R"(
data:
  b: {path_src: b.src, path_tgt: b.tgt, src_prefix: __b__, transforms: [prefix, tokenize]}
  c: {path_src: b.src, path_tgt: b.tgt, src_prefix: __c__, transforms: [prefix, tokenize]}
)");
  run_ok("onmt-train -config teacher.yaml -save_model run/model");
  const std::string options = "{max_length: 9, min_length: 3, fp32: true, glossary: terms.tsv}";
  const std::string distil =
      "onmt-train -config teacher.yaml -teacher run/model -save_model "
      "student/model -teacher_options '" +
      options + "'";
  const std::string word = split_tokens(split_lines(read_file("b.src"))[0])[0];
  write_file("terms.tsv", word + "\tone\n");
  run_ok(distil);
  const std::string teach =
      "onmt-translate -model run/model -max_length 9 -min_length 3 -glossary terms.tsv < b.src ";
  CHECK(read_file(teachers_file("b.", ".tgt")) == run_ok(teach + "-src_prefix __b__").out);
  CHECK(read_file(teachers_file("c.", ".tgt")) == run_ok(teach + "-src_prefix __c__").out);
  CHECK(read_file(teachers_file("b.", ".tgt")) != read_file(teachers_file("c.", ".tgt")));
  write_file("terms.tsv", word + "\ttwo\n");
  CHECK_THAT(run(distil).err, ContainsSubstring("lines go to"));
}

TEST_CASE_METHOD(
    Workspace,
    "a published teacher gets a corpus's language or instruction, also for the comparison") {
  const auto [folder, key, value] = GENERATE(table<std::string, std::string, std::string>(
      {{"import/marian-joint", "tgt_lang", "nl"},
       {"published/t5", "src_prefix", "say it again:"}}));
  std::filesystem::copy(source_dir() / "tests/fixtures" / folder, "teacher");
  write_file("student.yaml",
             fmt::format(R"({}
data:
  b: {{path_src: b.src, path_tgt: b.tgt, {}: '{}', transforms: [{}tokenize]}}
valid_split: 20
teacher: teacher
teacher_options: {{max_length: 6, min_length: 3}}
save_model: student/model
)",
                         kStudentModel, key, value, key == "src_prefix" ? "prefix, " : ""));
  run_ok(kDistil);
  const std::string plain =
      "onmt-translate -model teacher -precision auto -max_length 6 -min_length 3 -src ";
  const std::string option = fmt::format(" -{} '{}'", key, value);
  for (const auto& [source, target] :
       {std::pair(teachers_file("b.", ".src"), teachers_file("b.", ".tgt")),
        std::pair<Path, Path>("student/model.comparison/source.txt",
                              "student/model.comparison/teacher.txt")}) {
    const std::string command = plain + source.string();
    CHECK(read_file(target) == run_ok(command + option).out);
    CHECK(read_file(target) != run_ok(command).out);
  }
}

TEST_CASE_METHOD(Workspace, "a student's own tag does not reach a published teacher") {
  std::filesystem::copy(source_dir() / "tests/fixtures/import/marian-joint", "teacher");
  write_file("student.yaml", std::string(kStudentModel) +
                                 "data: {b: {path_src: b.src, path_tgt: b.tgt, tgt_lang: nl, "
                                 "src_prefix: __nl__, transforms: [prefix, tokenize]}}\n");
  CHECK_THAT(run_ok(kDistil + std::string("-save_model student/model -teacher teacher "
                                          "-teacher_options '{max_length: 6, min_length: 3}'"))
                 .err,
             ContainsSubstring("was not trained with the src_prefix '__nl__'"));
  CHECK(read_file(teachers_file("b.", ".tgt")) ==
        run_ok("onmt-translate -model teacher -precision auto -max_length 6 -min_length 3 "
               "-tgt_lang nl < b.src")
            .out);
}

TEST_CASE_METHOD(Workspace, "a prefix that is said to have no effect does not reach the teacher") {
  std::filesystem::copy(source_dir() / "tests/fixtures/published/t5", "teacher");
  write_file("student.yaml",
             std::string(kStudentModel) +
                 "data: {b: {path_src: b.src, path_tgt: b.tgt, src_prefix: 'say it again:'}}\n");
  CHECK_THAT(run_ok(kDistil + std::string("-save_model student/model -teacher teacher "
                                          "-teacher_options '{max_length: 6, min_length: 3}'"))
                 .err,
             ContainsSubstring("src_prefix has no effect"));
  CHECK(read_file(teachers_file("b.", ".tgt")) ==
        run_ok("onmt-translate -model teacher -precision auto -max_length 6 -min_length 3 < b.src")
            .out);
}

TEST_CASE_METHOD(Workspace, "a prefix whose transform comes from train_from reaches the teacher") {
  std::filesystem::copy(source_dir() / "tests/fixtures/published/t5", "teacher");
  write_file("student.yaml", R"(
data: {b: {path_src: b.src, path_tgt: b.tgt, src_prefix: 'say it again:'}}
preset: finetune
train_from: teacher
train_steps: 1
teacher: teacher
teacher_options: {max_length: 6, min_length: 3}
save_model: student/model
)");
  CHECK_THAT(run_ok(kDistil).err, !ContainsSubstring("src_prefix has no effect"));
  CHECK(read_file(teachers_file("b.", ".tgt")) ==
        run_ok("onmt-translate -model teacher -precision auto -max_length 6 -min_length 3 "
               "-src_prefix 'say it again:' < b.src")
            .out);
}

TEST_CASE_METHOD(Classroom, "a comparison that fails leaves a released student and a warning") {
  std::filesystem::create_directory("student");
  write_file("student/model.comparison", "This file is in the folder's way.");
  CHECK_THAT(run_ok(kDistil).err, ContainsSubstring("but there is no comparison"));
  run_ok("onmt-translate -model student/model.int8.safetensors < few.src");
}

TEST_CASE_METHOD(Classroom, "a line that the teacher cannot take is left out, with a warning") {
  write_file("b.src", read_file("b.src") + join_tokens(Tokens(300, "x")) + '\n');
  const std::string log =
      run_ok(kDistil +
             std::string("-teacher_options '{max_length: 9, min_length: 2, on_long_line: refuse}'"))
          .err;
  CHECK_THAT(log,
             ContainsSubstring("got no translation") && ContainsSubstring("on the CPU in int8"));
  const std::vector<std::string> lines = split_lines(read_file(teachers_file("mono.", ".tgt")));
  REQUIRE(lines.size() == 101);
  CHECK(std::ranges::count(lines, "") == 1);

  const Outcome most = run(kDistil + std::string("-save_model other/model -teacher_options "
                                                 "'{max_input_length: 2, on_long_line: refuse}'"));
  CHECK(most.status == 1);
  CHECK_THAT(most.err, ContainsSubstring("remove the cause"));
}

TEST_CASE_METHOD(Workspace, "a suffix that the teacher writes is not added a second time") {
  write_file("student.yaml", std::string(kStudentModel) +
                                 "data: {b: {path_src: b.src, path_tgt: b.tgt, tgt_suffix: __e__, "
                                 "transforms: [tokenize, suffix]}}\n");
  run_ok(kDistil + std::string("-save_model run/model"));
  const Outcome outcome =
      run(kDistil + std::string("-save_model student/model -teacher run/model"));
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.err, ContainsSubstring("remove tgt_suffix"));
}

TEST_CASE_METHOD(KeptRun,
                 "the kept student of format 1 still translates, and its checkpoint trains on") {
  std::filesystem::copy(source_dir() / "tests/fixtures/student-1", "student");
  const Outcome released =
      run_ok("onmt-translate -model student/model.int8.safetensors < train.src");
  CHECK(released.out == read_file("train.tgt"));
  CHECK_THAT(released.err,
             ContainsSubstring("int8 products") && ContainsSubstring("uses the model's shortlist"));
  run_ok(
      "onmt-train -config student/recipe.yaml -train_from student/model_step_300.safetensors "
      "-save_model new/model -train_steps 301");
  CHECK(run_ok("onmt-translate -model new/model < train.src").out == read_file("train.tgt"));
}

TEST_CASE_METHOD(Workspace, "a student needs neither a teacher nor validation") {
  write_file("student.yaml", std::string(kStudentModel) +
                                 "data: {b: {path_src: b.src, path_tgt: b.tgt}}\nsave_model: s/m");
  run_ok(kDistil + memory_limit(300));
  CHECK(split_lines(run_ok("onmt-translate -model s/m.int8.safetensors < b.src").out).size() ==
        100);
}

TEST_CASE_METHOD(Classroom, "a shortlist is stored in a model, used, turned off and exported") {
  const bool has_targets = GENERATE(true, false);
  run_ok("onmt-model release -model run/model -output small -quantization int8");
  run_ok(
      fmt::format("onmt-model shortlist -model small -src c.src b.src {} -output listed "
                  "-shortlist_frequent 0 -shortlist_candidates 2",
                  has_targets ? "-tgt c.tgt b.tgt" : "-translate_options '{max_length: 9}'"));
  const auto translate = [](const std::string& flags) {
    return run_ok("onmt-translate -precision int8 -tokenized -with_score -max_length 9 " + flags +
                  " < pieces")
        .out;
  };
  const Tokens known = metadata("listed", "vocabulary").at("src").at("tokens");
  const Tokens source{known.at(known.size() / 2), known.at(10), known.at(11)};
  write_file("pieces", join_tokens(source) + '\n');
  CHECK(translate("-model listed -shortlist false") == translate("-model small"));
  const std::string listed = translate("-model listed");
  CHECK(listed != translate("-model small"));

  run_ok("onmt-model release -model listed -output ct2 -format ctranslate2");
  Tokens allowed;
  for (const std::string& line : split_lines(read_file("ct2/vmap.txt"))) {
    const std::size_t tab = line.find('\t');
    if (tab == 0 || std::ranges::count(source, line.substr(0, tab)) > 0)
      append_tokens(line.substr(tab + 1), allowed);
  }
  // Beside two specials and two candidates for each, there are only pieces of the source tokens.
  const auto spells_source = [&](const std::string& token) {
    return join_tokens(source).find(replace_all(token, "▁", "")) != std::string::npos;
  };
  CHECK(std::ssize(allowed) - std::ranges::count_if(allowed, spells_source) <=
        2 + (2 * std::ssize(source)));
  for (const std::string& token : split_tokens(listed.substr(0, listed.find('\t'))))
    CHECK(std::ranges::count(allowed, token) > 0);

  CHECK_THAT(run_ok("onmt-model trim -model listed -src c.src -tgt c.tgt -output trimmed").err,
             ContainsSubstring("shortlist is left out"));
}

TEST_CASE_METHOD(Classroom, "onmt-model shortlist refuses what it cannot use, and writes nothing") {
  const auto refusal = [](const std::string& flags) {
    const Outcome outcome = run("onmt-model shortlist -model run/model " + flags);
    CHECK(outcome.status == 2);
    CHECK(!std::filesystem::exists("listed"));
    return outcome.err;
  };
  write_file("blank", "\n\n");
  CHECK_THAT(refusal("-output listed"), ContainsSubstring("-src is missing"));
  CHECK_THAT(refusal("-output listed -src c.src b.src -tgt c.tgt"),
             ContainsSubstring("one for each"));
  CHECK_THAT(refusal("-output listed -src c.src -tgt b.tgt"), ContainsSubstring("b.tgt"));
  CHECK_THAT(refusal("-output listed -src blank -tgt blank"), ContainsSubstring("no pair"));
  CHECK_THAT(refusal("-output c.tgt -src c.src -tgt c.tgt"), ContainsSubstring("also an input"));
}

}  // namespace
}  // namespace onmt::test
