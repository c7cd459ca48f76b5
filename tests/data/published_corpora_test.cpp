// JSON lines, WMT's markup and the tables that corpora are published in.

#include <catch2/generators/catch_generators.hpp>

#include "data/input/foreign_files.h"
#include "data/input/text_forms.h"
#include "data/input/tsv_columns.h"
#include "data/vocabulary_file.h"
#include "tests/support/checks.h"
#include "tests/support/pairs.h"

namespace onmt::test {
namespace {

Tokens clean_pairs() {
  return {"A & B <c>|A und B", "yes|ja \u00e4"};
}

ReadResult read_as(const CorpusFormat& format, const Tokens& texts, CorpusInput input = {}) {
  input.format = &format;
  for (const std::string& text : texts)
    write_file(input.files.emplace_back("file" + std::to_string(input.files.size())), text);
  return read_all(input);
}

std::string json_lines(const std::string& record) {
  const auto filled = [&](const char* source, const char* target) {
    return replace_all(replace_all(record, "$1", source), "$2", target) + '\n';
  };
  return filled("A & B <c>", R"(A\nund B)") + filled("yes", R"(ja \u00e4)");
}

TEST_CASE_METHOD(ScratchFolder, "JSON lines give the clean pairs in each usual layout") {
  const std::string text = json_lines(GENERATE(
      R"({"translation": {"de": "$2", "en": "$1"}})",
      R"({"id": 7, "translation": {"en": "$1", "de": "$2", "fr": "oui"}, "source": "web"})",
      R"({"target": "$2", "source": "$1", "source_lang": "en", "tags": ["a"]})",
      R"({"src_text": "$1", "tgt_text": "$2", "score": null})",
      R"({"English": "$1", "German": "$2"})",
      R"({"sentence_deu_Latn": "$2", "sentence_eng_Latn": "$1"})"));
  CAPTURE(text);
  for (const std::string& saved :
       {text, gzip(text), "\uFEFF" + replace_all(text, "\n", "\r\n") + "\r\n",
        encoded_as("UTF-16LE", "\uFEFF" + text)})
    CHECK(read_as(jsonl_format(), {saved}, {.languages = {"en", "de"}}).pairs == clean_pairs());
}

TEST_CASE_METHOD(ScratchFolder, "JSON fields can be named, and a direction is never guessed") {
  const std::string text = json_lines(R"({"translation": {"de": "$2", "en": "$1"}})");
  CHECK_THAT(error_of([&] { read_as(jsonl_format(), {text}); }),
             ContainsSubstring("set jsonl_fields") && ContainsSubstring("translation.de"));
  for (const Tokens& names : {Tokens{"en", "de"}, Tokens{"translation.en", "translation.de"}})
    CHECK(read_as(jsonl_format(), {text}, {.options = names}).pairs == clean_pairs());
  CHECK_THAT(error_of([&] { read_as(jsonl_format(), {"[\n" + text + "]"}); }),
             ContainsSubstring("jq -c"));

  const std::string flawed =
      text + "{\"translation\": \n{\"translation\": {\"en\": \"a\", \"de\": null}}\n";
  CorpusInput input{.languages = {"en", "de"}};
  CHECK_THAT(error_of([&] { read_as(jsonl_format(), {flawed}, input); }),
             ContainsSubstring("file0:3: the line is not a JSON object"));
  input.text.on_invalid = OnInvalid::skip;
  CHECK(read_as(jsonl_format(), {flawed}, input).totals.dropped ==
        DropCounts{{"empty", 1}, {"malformed_row", 1}});
}

TEST_CASE_METHOD(ScratchFolder, "WMT's SGML and XML give their segments") {
  const std::string source = GENERATE(
      "<srcset setid=\"t\" srclang=\"any\">\n<doc docid=\"1\">\n<p>\n<seg id=\"1\">A & B "
      "<c></seg>\n"
      "<seg id=\"2\">yes</seg>\n</p>\n</doc>\n</srcset>\n",
      "<?xml version=\"1.0\"?>\r\n<!DOCTYPE mteval SYSTEM "
      "\"x.dtd\">\r\n<mteval><srcset><doc><title>No</title>"
      "<seg id=\"1\"> A &amp;\r\nB &lt;c&gt; </seg><SEG "
      "id=2>y&#x65;s</SEG></doc></srcset></mteval>");
  CHECK(read_as(paired_format(), {source, "A und B\nja \u00e4\n"}).pairs == clean_pairs());
  CHECK_THAT(
      error_of([&] { read_as(paired_format(), {source.substr(0, source.find("A &") + 1), "a"}); }),
      ContainsSubstring("ends within a segment"));

  const std::string both = R"(<?xml version='1.0' encoding='utf-8'?>
<dataset id="test"><collection id="general">
  <doc origlang="en" id="a">
    <src lang="en"><p><seg id="1">A &amp; B &lt;c&gt;</seg></p></src>
    <ref lang="de" translator="A"><p><seg id="1">A und B</seg></p></ref>
    <ref lang="de" translator="B"><p><seg id="1">Anders</seg></p></ref>
    <hyp system="x"><p><seg id="1">Falsch</seg></p></hyp>
  </doc>
  <doc id="b" testsuite="terms"><src lang="en"><p><seg id="1">No reference</seg></p></src></doc>
  <doc id="c"><src><seg>yes</seg><seg id="2"/></src><ref><seg>ja &#228;</seg><seg>x</seg></ref></doc>
</collection></dataset>)";
  const ReadResult result = read_as(paired_format(), {both, both});
  CHECK(result.pairs == clean_pairs());
  CHECK(result.totals.dropped == DropCounts{{"empty", 1}});
  CHECK_THAT(result.findings, ContainsSubstring("WMT"));
}

TEST_CASE_METHOD(ScratchFolder, "codes, keys, boilerplate and decimal commas are no sentences") {
  const auto [header, row] = GENERATE(table<std::string, std::string>({
      {"number,fromLang,toLang,original,rendering\n", "$N,en,de,cat $L,Kater $L\n"},
      {"id,sourceLang,targetLang,pos,note,sourceString,targetString\n",
       "term_$N,en,de,noun,A term of the list,cat $L,Kater $L\n"},
      {"", "en\tde\twiki_$N\tcat $L\tKater $L\n"},
      {"eng\tceb\n", "cat $L\tKater $L\n"},
      {"deu_Latn\tTarget\tSource\n", "$N\tKater $L\tcat $L\n"},
      {"id;English;German;score\n", "$N;cat $L;Kater $L;0,5\n"},
  }));
  std::string text = header;
  Tokens pairs;
  for (char letter = 'a'; letter <= 'z'; ++letter) {
    text += replace_all(replace_all(row, "$N", std::to_string(letter)), "$L", {&letter, 1});
    pairs.push_back(std::string("cat ") + letter + "|Kater " + letter);
  }
  CAPTURE(header, row);
  CHECK(read_as(tsv_format(), {text}).pairs == pairs);
}

TEST_CASE_METHOD(ScratchFolder, "stated keys of a table win over what it seems to be") {
  const std::string text = "left\tright\nGerman\tFrench\nyes\tja\n";
  for (const TsvOptions& options :
       {TsvOptions{.has_header = true}, TsvOptions{.columns = {"left", "right"}}})
    CHECK(read_as(tsv_format(), {text}, {.options = options}).pairs ==
          Tokens{"German|French", "yes|ja"});
}

TEST_CASE_METHOD(ScratchFolder, "with on_invalid skip, an overlong line costs only its pair") {
  const std::string huge(kMaxLineBytes + 5, 'x');
  const auto unit = [](const std::string& source) {
    return R"(<tu><tuv xml:lang="en"><seg>)" + source +
           R"(</seg></tuv><tuv xml:lang="de"><seg>b</seg></tuv></tu>)";
  };
  const std::vector<std::pair<const CorpusFormat*, Tokens>> cases{
      {&paired_format(), {huge + "\na\n", "b\nb\n"}},
      {&tsv_format(), {huge + "\tb\na\tb\n"}},
      {&tmx_format(), {"<tmx>" + unit(huge) + unit("a") + "</tmx>"}},
      {&jsonl_format(),
       {R"({"en": ")" + huge + "\", \"de\": \"b\"}\n" + R"({"en": "a", "de": "b"})"}}};
  for (const auto& [format, texts] : cases) {
    CAPTURE(format->name);
    CorpusInput input{.languages = {"en", "de"}};
    CHECK_THAT(error_of([&] { read_as(*format, texts, input); }),
               ContainsSubstring("on_invalid to skip"));
    input.text.on_invalid = OnInvalid::skip;
    const ReadResult result = read_as(*format, texts, input);
    CHECK(result.pairs == Tokens{"a|b"});
    CHECK(result.totals.dropped == DropCounts{{"overlong_line", 1}});
  }
  write_file("one-line.json", huge);
  CHECK(read_text_file("one-line.json", 2 * kMaxLineBytes).size() == huge.size() + 1);
}

TEST_CASE_METHOD(ScratchFolder, "UTF-8 under another named encoding is seen wherever a read ends") {
  for (std::size_t ascii = (1 << 14) - 6; ascii < (1 << 14) + 2; ++ascii) {
    const std::string text = std::string(ascii, 'a') + "\u00e4 \u00f6\n";
    const Tokens pairs =
        read_as(paired_format(), {text, "b"}, {.text = {.encoding = "windows-1252"}}).pairs;
    CHECK(pairs.at(0).substr(ascii) == "\u00e4 \u00f6|b");
  }
}

TEST_CASE_METHOD(ScratchFolder, "a foreign file is refused by the name of its format") {
  using std::string_literals::operator""s;
  const auto zip_of = [](const std::string& member) {
    return "PK\x03\x04"s + std::string(22, '\0') + static_cast<char>(member.size()) + "\0\0\0"s +
           member;
  };
  const auto [bytes, name] = GENERATE_REF(table<std::string, std::string>({
      {"PAR1\x15\x04", "path_parquet"},
      {"\x80\x04\x95\x10", "pickle"},
      {zip_of("model/data.pkl"), "PyTorch"},
      {zip_of("Wemb.npy"), "Marian"},
      {zip_of("[Content_Types].xml"), "office"},
      {zip_of("train.en"), "corpus.zip/train.en"},
      {"\x06\0\0\0\x10\0TransformerSpec"s, "CTranslate2"},
      {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
      {"{\n  \"</s>\": 0,\n  \"a\": 1\n}\n", "JSON"},
  }));
  write_file("foreign", bytes);
  CHECK_THAT(error_of([] { read_vocabulary_file("foreign"); }), ContainsSubstring(name));
  CHECK_THAT(error_of([&] { read_as(tsv_format(), {bytes}); }), ContainsSubstring(name));
  CHECK(recognize_file("PAR1 is a protein.\n") == nullptr);
}

TEST_CASE("text in another form than sentences is recognised, and sentences are not") {
  const auto form_of = [](const Tokens& lines, std::string_view tokenizer = "tokenize") {
    FormSurvey survey;
    for (const std::string& line : lines) survey.add(line);
    const TextForm* form = survey.verdict(tokenizer);
    return std::string(form == nullptr ? "" : form->name);
  };
  CHECK(form_of({"\u2581A \u2581c at"}) == "SentencePiece's pieces");
  CHECK(form_of({"\u2581A \u2581c at"}, "").empty());
  CHECK(form_of({"A c@@ at", "yes"}) == "BPE's pieces");
  CHECK(form_of({"A cat \uFFED."}, "bpe").empty());
  CHECK(form_of({"A\uFFE8"
                 "DT cat\uFFE8"
                 "NN"},
                "") == "words with features");
  CHECK(form_of({"<xliff>", "<source>A cat</source>", "</xliff>"}) == "XML or SGML");
  CHECK(form_of({"#: main.c:3", "msgid \"A cat\"", "msgstr \"\"", ""}) == "a gettext catalogue");
  CHECK(form_of({"1", "00:00:01,000 --> 00:00:02,000", "A cat", ""}) == "subtitles");
  CHECK(form_of({R"({"en": "A cat"})"}) == "JSON");
  CHECK(form_of({"[", "{", R"("en": "A cat")", "}", "]"}) == "JSON");
  CHECK(form_of({"<2de> A cat", "<b>Yes</b>", "Go a --> b.", "{name} is here", "Mail a@b.de"})
            .empty());
}

TEST_CASE_METHOD(ScratchFolder, "ids and labels of a record are not taken for sentences") {
  const CorpusInput indonesian{.languages = {"en", "id"}};
  const std::string nested = json_lines(R"({"id": "0", "translation": {"en": "$1", "id": "$2"}})");
  CHECK(read_as(jsonl_format(), {nested}, indonesian).pairs == clean_pairs());
  CHECK(read_as(jsonl_format(), {nested}, {.options = Tokens{"en", "id"}}).pairs == clean_pairs());
  CHECK(read_as(jsonl_format(), {json_lines(R"({"id": 0, "source": "$1", "target": "$2"})")},
                indonesian)
            .pairs == clean_pairs());
  for (const char* unclear : {R"({"source": "wiki", "text": "$1", "translation": "$2"})",
                              R"({"source": "talks", "fr": "$1", "de": "$2"})",
                              R"({"src_lang": "de", "src_text": "$2", "tgt_text": "$1"})"}) {
    CHECK_THAT(error_of([&] {
                 read_as(jsonl_format(), {json_lines(unclear)}, {.languages = {"en", "de"}});
               }),
               ContainsSubstring("jsonl_fields"));
  }
}

TEST_CASE_METHOD(ScratchFolder, "first records without both fields count as empty") {
  const ReadResult result =
      read_as(jsonl_format(), {"{\"en\": \"alone\"}\n" + json_lines(R"({"en": "$1", "de": "$2"})")},
              {.languages = {"en", "de"}});
  CHECK(result.pairs == clean_pairs());
  CHECK(result.totals.dropped == DropCounts{{"empty", 1}});
}

TEST_CASE_METHOD(ScratchFolder, "test sets whose documents are in another order are refused") {
  const std::string first = R"(<doc docid="a"><seg><![CDATA[A &amp; B]]></seg></doc>)";
  const std::string second = R"(<doc docid="b"><seg>yes</seg></doc>)";
  const std::string source = "<srcset>" + first + second + "</srcset>";
  CHECK(read_as(paired_format(), {source, source}).pairs ==
        Tokens{"A &amp; B|A &amp; B", "yes|yes"});
  CHECK_THAT(error_of([&] {
               read_as(paired_format(), {source, "<refset>" + second + first + "</refset>"});
             }),
             ContainsSubstring("in another order"));
}

}  // namespace
}  // namespace onmt::test
