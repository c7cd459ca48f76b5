#include <catch2/generators/catch_generators.hpp>

#include "tests/documents/formats/translators.h"

namespace onmt::test::formats {
namespace {

std::string sample_in(DocumentFormat format) {
  if (format == DocumentFormat::xliff) return read_sample("sample-2.xlf");
  return read_sample(format == DocumentFormat::markdown ? "sample.md"
                                                        : "sample." + name_of(format));
}

}  // namespace

TEST_CASE("however a document was saved, it gives the same text, and a copy gives its bytes") {
  using enum DocumentFormat;
  const DocumentFormat format = GENERATE(json, srt, vtt, html, markdown);
  const std::string clean = sample_in(format);
  for (const std::string& file :
       {clean, "\uFEFF" + clean, replace_all(clean, "\n", "\r\n"), replace_all(clean, "\n", "\r"),
        encoded_as("UTF-16", clean), encoded_as("UTF-16LE", clean),
        clean.substr(0, clean.size() - 1)}) {
    CHECK(spelled_sources(format, file) == spelled_sources(format, clean));
    CHECK(translate_with(format, file, copy_source) == file);
    CHECK(open_as(format, file)->render() == file);
  }
  CHECK(translate_with(format, replace_all(clean, "\n", "\r\n"), shout_source) ==
        replace_all(translate_with(format, clean, shout_source), "\n", "\r\n"));
}

TEST_CASE("a document in an encoding that it does not declare needs that encoding's name") {
  const std::string file = "[\n\"caf\xe9\"]";
  CHECK_THAT(refusal_of(DocumentFormat::json, file),
             ContainsSubstring("file, line 2: the text is not valid UTF-8; name the file's own"));
  CHECK(translate_with(*open_document(DocumentFormat::json, {.bytes = file, .encoding = "latin1"}),
                       shout_source) == "[\n\"CAFé\"]");
}

TEST_CASE("a document over the limit of size is refused") {
  CHECK_THAT(refusal_of(DocumentFormat::html, std::string(kMostDocumentBytes + 1, ' ')),
             ContainsSubstring("larger than the limit of 64 MiB"));
}

TEST_CASE("a document that is cut short anywhere is refused, or can be translated") {
  using enum DocumentFormat;
  const DocumentFormat format = GENERATE(json, srt, vtt, html, markdown, xliff);
  const std::string sample = sample_in(format);
  for (unsigned size = 0; size < sample.size(); ++size) {
    std::string result;
    const std::string error = error_of<DataError>(
        [&] { result = translate_with(format, sample.substr(0, size), hostile_translator(size)); });
    if (!error.starts_with("file")) CHECK_NOTHROW(open_as(format, result));
  }
}

}  // namespace onmt::test::formats
