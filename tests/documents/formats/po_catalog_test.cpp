#include "data/base/process.h"
#include "onmt/documents/formats/catalogs/plural_forms.h"
#include "tests/documents/formats/translators.h"

namespace onmt::test::formats {

TEST_CASE("a formula of Plural-Forms tells which form is that of 1") {
  const auto form_of_one = [](std::string_view value) {
    const auto forms = parse_plural_forms(value);
    return forms ? fmt::format("{} of {}", forms->form_of_one, forms->count) : "invalid";
  };
  CHECK(form_of_one(plural_forms_of("de-CH")) == "0 of 2");
  CHECK(form_of_one(plural_forms_of("ar")) == "1 of 6");
  CHECK(form_of_one(plural_forms_of("sr@latin")) == "0 of 3");
  CHECK(form_of_one(plural_forms_of("zh-Hans")) == "0 of 1");
  CHECK(plural_forms_of("pt_BR") == "nplurals=2; plural=(n > 1);");
  CHECK(form_of_one("nplurals=4; plural=!n ? 0 : 7 - n - 2 * 2 + 0 / 0") == "2 of 4");
  for (const char* value : {"nplurals=INTEGER; plural=EXPRESSION;", "nplurals=2; plural=(n;",
                            "nplurals=2; plural=2;", "nplurals=99999; plural=0;", ""})
    CHECK(form_of_one(value) == "invalid");
}

#ifdef ONMT_WITH_UNPACKERS
namespace {

constexpr std::string_view kPoTemplate = R"(#, fuzzy
msgid ""
msgstr ""
"Project-Id-Version: PACKAGE VERSION\n"
"POT-Creation-Date: 2024-05-06 07:08+0000\n"
"PO-Revision-Date: YEAR-MO-DA HO:MI+ZONE\n"
"Last-Translator: FULL NAME <EMAIL@ADDRESS>\n"
"Language-Team: LANGUAGE <LL@li.org>\n"
"Language: \n"
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

#, c-format
msgid "one file"
msgid_plural "%d files"
msgstr[0] ""
msgstr[1] ""
)";

// Empty if msgfmt neither fails nor warns.
std::string complaints_of_msgfmt(const std::string& catalog) {
  const ScratchFolder folder;
  write_file("a.po", catalog);
  ChildProcess msgfmt({ONMT_MSGFMT, "--check", "--use-fuzzy", "a.po"}, File::create("output"),
                      File::create("errors"));
  const int status = msgfmt.wait();
  return read_file("errors") + (status == 0 ? "" : "failed");
}

std::unique_ptr<Document> open_po(std::string_view text, const std::string& language,
                                  bool retranslates = false) {
  return open_document(DocumentFormat::po, {.bytes = std::string(text),
                                            .name = "file",
                                            .target_language = language,
                                            .retranslates = retranslates});
}

}  // namespace

TEST_CASE("a PO file gains fuzzy translations, and all else in it stays") {
  const std::string sample = read_sample("sample.po");
  const auto document = open_as(DocumentFormat::po, sample);
  CHECK(document->kept_translations == 1);
  REQUIRE(document->segments.size() == 5);
  CHECK(document->segments[0].format_languages == Tokens{"c"});
  CHECK(document->segments[0].place == "line 21");
  CHECK(document->segments[4].format_languages == Tokens{"python-brace"});
  CHECK(document->render() == sample);

  std::string expected = sample;
  for (const auto& [from, to] : std::vector<std::pair<const char*, const char*>>{
           {"#, c-f", "#, fuzzy, c-f"},
           {"#, python", "#, fuzzy, python"},
           {"#| msgid", "#, fuzzy\n#| msgid"},
           {"\\n\"\nmsgstr \"\"", "\\n\"\nmsgstr \"\\\"%s\\\\\\n\""},
           {"open.\"\nmsgstr \"\"", "open.\"\nmsgstr \"\"\n\"a\\n\"\n\"b\""},
           {"[0] \"\"", "[0] \"%(name)s: %(count)d\""},
           {"[1] \"\"", "[1] \"%(count)d: %(name)s\""},
           {"help.\"\nmsgstr \"\"", "help.\"\nmsgstr \"{url}\""}})
    expected = replace_all(expected, from, to);
  const Tokens answers{"\"%s\\\\\n", "a\nb", "%(name)s: %(count)d", "%(count)d: %(name)s",
                       "\\{url}"};
  for (const char* newline : {"\n", "\r\n"}) {
    CHECK(translate_with(DocumentFormat::po, replace_all(sample, "\n", newline),
                         answer_with(answers)) == replace_all(expected, "\n", newline));
  }
  CHECK(complaints_of_msgfmt(expected).empty());
}

TEST_CASE("a PO file's translations are replaced only on request, and never mixed in language") {
  const std::string sample = read_sample("sample.po");
  CHECK_THAT(translate_with(*open_po(sample, "de", true), shout_source),
             ContainsSubstring("#, fuzzy\nmsgid \"Close\"\nmsgstr \"CLOSE\"\n"));
  CHECK_THAT(error_of([&] { open_po(sample, "fr"); }),
             ContainsSubstring("has translations into de, but tgt_lang is fr"));
}

TEST_CASE("a template gets a header and the plural forms of its target language") {
  const auto translated = [](const std::string& language) {
    const std::string catalog = translate_with(*open_po(kPoTemplate, language), copy_source);
    CHECK(complaints_of_msgfmt(catalog).empty());
    CHECK(catalog.starts_with("msgid \"\"\n"));
    return catalog.substr(catalog.find("msgstr[0]"));
  };
  CHECK(translated("de") == "msgstr[0] \"one file\"\nmsgstr[1] \"%d files\"\n");
  CHECK(translated("ja") == "msgstr[0] \"%d files\"\n");
  CHECK(translated("ar").starts_with("msgstr[0] \"%d files\"\nmsgstr[1] \"one file\"\nmsgstr[2]"));
  // The form of 1 is also that of 21.
  CHECK(translated("ru") ==
        "msgstr[0] \"%d files\"\nmsgstr[1] \"%d files\"\nmsgstr[2] \"%d files\"\n");
  for (const char* language :
       {"fr", "is", "cs", "pl", "lt", "lv", "ro", "ga", "sl", "cy", "gd", "mt"})
    translated(language);
  CHECK_THAT(error_of([] { open_po(kPoTemplate, ""); }), ContainsSubstring("set tgt_lang"));
  CHECK_THAT(error_of([] { open_po(kPoTemplate, "tlh"); }), ContainsSubstring("add that field"));
  CHECK(complaints_of_msgfmt(
            translate_with(DocumentFormat::po, "msgid \"é\" msgstr \"\"", copy_source))
            .empty());
}

TEST_CASE("a translation that gettext refuses is rejected, and its entry stays untranslated") {
  const std::string entries =
      "#, c-format\nmsgid \"%s\"\nmsgstr \"\"\n\nmsgid \"a\\n\"\nmsgstr \"\"\n";
  const auto document = open_as(DocumentFormat::po, entries + "msgid \"b\"\nmsgstr \"\"\n");
  CHECK_THAT(translate_with(*document, answer_with({"%d", "no line end", "B"})),
             ContainsSubstring(entries + "#, fuzzy\nmsgid \"b\"\nmsgstr \"B\""));
  CHECK(document->segments[0].is_target_rejected);
  CHECK(document->segments[1].is_target_rejected);
  CHECK_FALSE(document->segments[2].is_target_rejected);
}

TEST_CASE("a PO file in another encoding gives the same result, in UTF-8") {
  const std::string sample = read_sample("sample.po");
  const std::string expected = translate_with(DocumentFormat::po, sample, copy_source);
  for (const std::string& file :
       {encoded_as("ISO-8859-1", replace_all(sample, "UTF-8", "ISO-8859-1")),
        encoded_as("UTF-16", sample), "\uFEFF" + sample})
    CHECK(translate_with(DocumentFormat::po, file, copy_source) == expected);
}

TEST_CASE("a malformed PO file is refused with its line") {
  const std::string entry = "msgid \"a\"\nmsgstr \"\"\n";
  CHECK_THAT(refusal_of(DocumentFormat::po, entry + "mgsid \"b\"\n"),
             ContainsSubstring("file: line 3: keyword \"mgsid\" unknown"));
  CHECK_THAT(refusal_of(DocumentFormat::po, entry + entry), ContainsSubstring("duplicate message"));
  CHECK_THAT(refusal_of(DocumentFormat::po, entry + "domain \"d\"\n" + entry),
             ContainsSubstring("line 3: a file with domains"));
}

TEST_CASE("whatever the translations are, msgfmt accepts the PO file") {
  const std::string sample = read_sample("sample.po");
  for (unsigned seed = 0; seed < 25; ++seed) {
    const auto document = open_po(sample, "de", true);
    const std::string catalog = translate_with(*document, hostile_translator(seed));
    CHECK(complaints_of_msgfmt(catalog).empty());
    CHECK(open_po(catalog, "de", true)->segments.size() == document->segments.size());
  }
}
#endif

}  // namespace onmt::test::formats
