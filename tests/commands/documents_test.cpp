#include <fmt/format.h>

#include <algorithm>
#include <catch2/generators/catch_generators.hpp>
#include <regex>

#include "data/base/paths.h"
#include "data/base/text.h"
#include "tests/commands/workspace.h"

namespace onmt::test {
namespace {

// The kept runs know three sentences, and the published and language models have random weights.
struct DocumentFolder : KeptRun {
  DocumentFolder() {
    for (const char* folder :
         {"fixtures/published", "fixtures/language-models", "documents/samples"})
      std::filesystem::copy(source_dir() / "tests" / folder, ".",
                            std::filesystem::copy_options::recursive);
  }
};

std::string translating(const std::string& flags, const std::string& model = "model") {
  return fmt::format("onmt-translate -threads 1 -max_length 24 -model {} {}", model, flags);
}

Tokens sorted_matches(const std::string& text, const char* pattern) {
  const std::regex expression(pattern);
  Tokens found(std::sregex_token_iterator(text.begin(), text.end(), expression), {});
  std::ranges::sort(found);
  return found;
}

TEST_CASE("with any kind of model, each format comes out valid and with its structure") {
  const DocumentFolder folder;
  const std::string model = GENERATE("model", "rnn/model", "t5", "bart", "qwen2");
  CAPTURE(model);
  const auto translated = [&](const std::string& format, const std::string& file) {
    run_ok(translating(
        fmt::format("-input_format {} -tgt_lang de -src {} -output out -random_sampling_topk -1 "
                    "-random_sampling_temp 9 -seed 1 -beam_size 1",
                    format, file),
        model));
    std::string output = read_file("out");
    CHECK(output != read_file(file));
    CHECK_FALSE((path_exists("out.segments") || path_exists("out.segments.job")));
    return output;
  };
  for (const char* file : {"sample-1.2.xlf", "sample-2.xlf"}) {
    translated("xliff", file);
    run_ok(ONMT_XMLLINT " --noout out");
  }
  CHECK(parse_json(translated("json", "sample.json")).flatten().size() ==
        parse_json(read_file("sample.json")).flatten().size());
  for (const std::string format : {"srt", "vtt"}) {
    const char* structure = ".*-->.*|\n\n";
    CHECK(sorted_matches(translated(format, "sample." + format), structure) ==
          sorted_matches(read_file("sample." + format), structure));
  }
#ifdef ONMT_WITH_UNPACKERS
  translated("po", "sample.po");
  run_ok(ONMT_MSGFMT " --check --use-fuzzy -o /dev/null out");
  std::filesystem::copy(build_dir() / "tests/sample.docx", ".");
  translated("docx", "sample.docx");
  run_ok(ONMT_BSDTAR " -xOf out word/document.xml | " ONMT_XMLLINT " --noout -");
#endif
  const char* tags = "</?[a-z]\\w*";
  CHECK(sorted_matches(translated("html", "sample.html"), tags) ==
        sorted_matches(read_file("sample.html"), tags));
  translated("markdown", "sample.md");
  const std::string render = ONMT_CMARK " --unsafe -e table -e strikethrough -e footnotes ";
  CHECK(sorted_matches(run_ok(render + "out").out, tags) ==
        sorted_matches(run_ok(render + "sample.md").out, tags));
}

TEST_CASE("protected lines keep their spaces and placeholders, and the report counts the flags") {
  const DocumentFolder folder;
  write_file("in", "  The cat sleeps.\t%s\n\nTwo dogs run home at 5.\nIs {name} raining?\n");
  const Outcome outcome = run_ok(translating("-protect -src in -report report.json"));
  const Tokens lines = split_lines(outcome.out);
  REQUIRE(lines.size() == 4);
  CHECK(lines[0] == "  Die Katze schläft.\t%s");
  CHECK(lines[1].empty());
  CHECK(sorted_matches(lines[3], "\\{name\\}").size() == 1);
  const Json report = parse_json(read_file("report.json"));
  CHECK(report["segments"] == 4);
  CHECK(report["flagged_segments"][0] == Json{{"place", "line 3"},
                                              {"reasons", {"numbers_differ"}},
                                              {"source", "Two dogs run home at 5."}});
  CHECK_THAT(outcome.err, ContainsSubstring("flagged numbers_differ, the first at line 3"));
  CHECK(split_lines(run_ok(translating("-src in")).out)[0].starts_with("Die"));
}

TEST_CASE("the search puts a glossary's term in, and the memory answers before the model") {
  const DocumentFolder folder;
  write_file("in", "The cat sleeps.\nIs it raining?\n");
  write_file("terms.tsv", "cat\tHunde\n");
  write_file("memory.tmx", R"(<tmx version="1.4"><header srclang="en"/><body><tu>
      <tuv xml:lang="en"><seg>Is it raining?</seg></tuv><tuv xml:lang="de"><seg>Ist es nass?</seg></tuv></tu></body></tmx>)");
  const Tokens lines = split_lines(
      run_ok(translating("-src in -glossary terms.tsv -memory memory.tmx -report report.json"))
          .out);
  CHECK_THAT(lines.at(0), ContainsSubstring("Hunde"));
  CHECK(lines.at(1) == "Ist es nass?");
  const Json report = parse_json(read_file("report.json"));
  CHECK((report["terms"] == 1 && report["memory_matches"] == 1 &&
         report["reasons"]["term_inserted"] == 0));
}

TEST_CASE("a document that was stopped goes on from its last whole segment") {
  const DocumentFolder folder;
  write_file(
      "in.html",
      "<p>The <b>cat</b> sleeps.</p><p>Is it <i>raining</i> at 5?</p><p>Two dogs run home.</p>");
  const std::string command =
      translating("-input_format html -src in.html -output out -resume -report report.json");
  run_ok(command);
  const std::string whole = read_file("out");
  const std::string report = read_file("report.json");
  const std::string journal = read_file("out.segments");
  remove_file("out");
  write_file("out.segments", replace_all(journal.substr(0, journal.size() - 9), "Katze", "Mieze"));
  run_ok(command);
  CHECK(read_file("out") == replace_all(whole, "Katze", "Mieze"));
  CHECK(read_file("out") != whole);
  CHECK(read_file("report.json") == report);
  write_file("out.segments", "{}\n");
  CHECK_THAT(run(command).err, ContainsSubstring("out.segments:1 is damaged"));
  write_file("in.html", "<p>Other</p>");
  CHECK_THAT(run(command).err, ContainsSubstring("begun with another"));
}

TEST_CASE("a malformed document or a clash of options leaves the output as it was") {
  const DocumentFolder folder;
  write_file("bad.json", "{\"a\": \"b\",\n\"c\" 1}");
  write_file("out", "earlier");
  const auto [flags, message] = GENERATE(table<std::string, std::string>(
      {{"-input_format json -src bad.json", "bad.json, line 2"},
       {"-input_format json -src sample.json -n_best 2", "n_best is for plain lines"},
       {"-protect -src sample.json -report sample.json", "is also an input or the output"},
       {"-src sample.json -report report.json", "report needs protect or input_format"},
       {"-src sample.json -glossary none.tsv", "none.tsv"},
       {"-input_format json -src sample.json -resume", "out.segments is missing"}}));
  const Outcome outcome = run(translating(flags + " -output out"));
  CHECK(outcome.status != 0);
  CHECK_THAT(outcome.err, ContainsSubstring(message));
  CHECK(read_file("out") == "earlier");
  CHECK_FALSE(path_exists("out.segments"));
}

TEST_CASE("a segment that is too long stays as it is, and the others are translated") {
  const DocumentFolder folder;
  const std::string huge(300000, 'a');
  write_file("in.json", Json{huge, "The cat sleeps."}.dump());
  const Outcome outcome = run(translating("-input_format json -src in.json"));
  CHECK(outcome.status == 1);
  CHECK(parse_json(outcome.out) == Json{huge, "Die Katze schläft."});
  CHECK_THAT(outcome.err, ContainsSubstring("1 segments are over 256 KiB"));
}

TEST_CASE(
    "a large document is translated within the memory limit, or refused before it is passed") {
  const DocumentFolder folder;
  const std::size_t paragraphs = GENERATE(20000U, 1500000U);
  std::string page;
  for (std::size_t index = 0; index < paragraphs; ++index)
    page += "<p>The <b>cat</b> sleeps.</p>\n";
  write_file("in.html", page);
  const Outcome outcome =
      run(translating("-input_format html -src in.html -output out" + memory_limit(300)));
  CHECK(outcome.peak_bytes < (300U << 20U) + library_surplus());
  if (paragraphs == 20000) {
    CHECK(sorted_matches(read_file("out"), "Katze").size() == paragraphs);
  } else {
    CHECK_THAT(outcome.err, ContainsSubstring("in.html does not fit in"));
  }
}

}  // namespace
}  // namespace onmt::test
