#include "data/base/json.h"
#include "tests/documents/formats/translators.h"

namespace onmt::test::formats {

TEST_CASE("a JSON catalogue's strings are translated, and its keys and metadata are not") {
  CHECK(spelled_sources(DocumentFormat::json, read_sample("sample.json")) ==
        Tokens{"Hello, {name}!",
               "{count, plural, one {You have # message.} other {You have # messages.}}",
               "Open the file \"{{file}}\"",
               "The café is <b>closed</b> today.\nCome back tomorrow.", "Close the door.",
               "Open the window."});
  CHECK(translate_with(DocumentFormat::json,
                       R"({"@@locale":"en", "a\"[" :[1.0e1,"x\\" ],"a\"[": "y"})",
                       answer_with({"\"ü\\\\", "z"})) ==
        R"({"@@locale":"de", "a\"[" :[1.0e1,"\"ü\\" ],"a\"[": "z"})");
}

TEST_CASE("a description is metadata only if every entry of the JSON catalogue is a record") {
  const std::string record = R"("a": {"message": "Hi $U$", "description": "Greets",
                                      "placeholders": {"u": {"content": "$1"}}})";
  CHECK(spelled_sources(DocumentFormat::json, "{" + record + "}") == Tokens{"Hi $U$"});
  CHECK(spelled_sources(DocumentFormat::json,
                        R"({"a": {"message": "Oh", "description": "Why", "title": "Fault"}})") ==
        Tokens{"Oh", "Why", "Fault"});
}

TEST_CASE("a malformed or deeply nested JSON catalogue is refused with its line") {
  CHECK_THAT(refusal_of(DocumentFormat::json, "{\n\"a\": \"b\",\n}"),
             ContainsSubstring("file, line 3: not valid JSON: syntax error"));
  CHECK_THAT(refusal_of(DocumentFormat::json, ""), ContainsSubstring("line 1: not valid JSON"));
  CHECK_THAT(refusal_of(DocumentFormat::json, "\n" + repeated("[", 257)),
             ContainsSubstring("line 2: the nesting is deeper than the limit of 256"));
}

TEST_CASE("whatever the translations are, a JSON catalogue keeps its keys") {
  const std::string sample = read_sample("sample.json");
  const auto keys_of = [](const std::string& file) {
    Json flat = parse_json(file).flatten();
    for (Json& value : flat) value = value.type_name();
    return flat;
  };
  for (unsigned seed = 0; seed < 100; ++seed) {
    CHECK(keys_of(translate_with(DocumentFormat::json, sample, hostile_translator(seed))) ==
          keys_of(sample));
  }
}

}  // namespace onmt::test::formats
