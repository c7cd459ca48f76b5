#include "data/line_reader.h"

#include <catch2/generators/catch_generators.hpp>

#include "data/text.h"
#include "tests/support/checks.h"

namespace onmt::test {
namespace {

using namespace std::string_literals;

Tokens lines_of(std::string_view bytes, OnInvalidUtf8 on_invalid = OnInvalidUtf8::fail) {
  write_file("text", bytes);
  LineReader reader(File::open("text"), on_invalid);
  Tokens lines;
  for (std::string line; reader.next(line);) lines.push_back(line);
  return lines;
}

TEST_CASE_METHOD(ScratchFolder, "line ends, a byte order mark and gzip do not change the lines") {
  const std::string bytes = GENERATE("a b\n\nü\n", "a b\n\nü", "a b\r\n\r\nü\r\n", "a b\r\rü\r",
                                     "\uFEFFa b\n\nü\n", "  a b \n \t\nü\n");
  CAPTURE(bytes);
  CHECK(lines_of(bytes) == Tokens{"a b", "", "ü"});
  CHECK(lines_of(gzip(bytes)) == Tokens{"a b", "", "ü"});
}

TEST_CASE_METHOD(ScratchFolder, "an empty file has no lines, and a lone line feed is one") {
  CHECK(lines_of("").empty());
  CHECK(lines_of("\uFEFF").empty());
  CHECK(lines_of("\n") == Tokens{""});
}

TEST_CASE_METHOD(ScratchFolder, "separators inside a line become spaces and never start a line") {
  CHECK(lines_of("a\rb\tc\0d\u0085e\u2028f\u2029g\u00a0h\nz\n"s) ==
        Tokens{"a b c d e f g\u00a0h", "z"});
}

TEST_CASE_METHOD(ScratchFolder, "lines survive the edges of buffers and of gzip members") {
  Tokens expected;
  std::string text;
  for (std::size_t line = 0; line < 3000; ++line) {
    text +=
        expected.emplace_back(std::to_string(line * line) + std::string(line % 211, 'x')) + '\n';
  }
  CHECK(lines_of(text) == expected);
  CHECK(lines_of(gzip(text.substr(0, 70001)) + gzip(text.substr(70001))) == expected);
}

TEST_CASE_METHOD(ScratchFolder, "a gzip file cut at any byte is an error") {
  const std::string packed = gzip("first line\nsecond line\n");
  for (std::size_t size = 2; size < packed.size(); ++size) {
    CHECK_THAT(error_of([&] { lines_of(packed.substr(0, size)); }), ContainsSubstring("cut short"));
  }
}

TEST_CASE_METHOD(ScratchFolder, "invalid UTF-8 is named by file and line, or replaced on request") {
  CHECK_THAT(error_of([] { lines_of("ok\ncaf\xe9\n"); }),
             ContainsSubstring("text:2: the line is not valid UTF-8"));
  CHECK(lines_of("caf\xe9 x\n", OnInvalidUtf8::replace) == Tokens{"caf\uFFFD x"});
}

TEST_CASE_METHOD(ScratchFolder, "formats that cannot be read are refused by name") {
  CHECK_THAT(error_of([] { lines_of("\xff\xfeh\0i\0"s); }), ContainsSubstring("UTF-16"));
  CHECK_THAT(error_of([] { lines_of("\x28\xb5\x2f\xfd...."); }), ContainsSubstring("zstd"));
}

TEST_CASE_METHOD(ScratchFolder, "a line may reach the limit but not pass it") {
  CHECK(lines_of(std::string(kMaxLineBytes, 'x')).size() == 1);
  CHECK_THAT(error_of([] { lines_of("a\n" + std::string(kMaxLineBytes + 1, 'x')); }),
             ContainsSubstring("text:2: the line is longer"));
}

}  // namespace
}  // namespace onmt::test
