#include <sys/stat.h>

#include <catch2/generators/catch_generators.hpp>

#include "data/base/text.h"
#include "data/input/line_reader.h"
#include "tests/support/checks.h"

namespace onmt::test {
namespace {

using std::string_literals::operator""s;

Tokens lines_of(std::string_view bytes, const TextFormat& format = {}) {
  write_file("text", bytes);
  LineReader reader(File::open("text"), format);
  Tokens lines;
  for (std::string_view line; reader.next(line);) lines.emplace_back(line);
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

TEST_CASE_METHOD(ScratchFolder, "lines survive the edges of buffers and of joined archives") {
  Tokens expected;
  std::string text;
  for (std::size_t line = 0; line < 3000; ++line) {
    text +=
        expected.emplace_back(std::to_string(line * line) + std::string(line % 211, 'x')) + '\n';
  }
  CHECK(lines_of(text) == expected);
  for (const auto pack : {gzip, zstd, xz}) {
    CHECK((lines_of(pack(text.substr(0, 70001)) + pack(text.substr(70001))) == expected));
  }
}

TEST_CASE_METHOD(ScratchFolder, "an archive cut at any byte is an error") {
  const auto [pack, signature_bytes] =
      GENERATE(std::pair(&gzip, 2U), std::pair(&zstd, 4U), std::pair(&xz, 6U));
  const std::string packed = pack("first line\nsecond line\n");
  for (std::size_t size = signature_bytes; size < packed.size(); ++size) {
    CHECK_THAT(error_of([&] { lines_of(packed.substr(0, size)); }), ContainsSubstring("cut short"));
  }
}

TEST_CASE_METHOD(ScratchFolder, "invalid UTF-8 is named by file and line, or replaced on request") {
  CHECK_THAT(error_of([] { lines_of("ok\ncaf\xe9\n"); }),
             ContainsSubstring("text:2: the line is not valid UTF-8"));
  CHECK(lines_of("caf\xe9 x\n", {.on_invalid = OnInvalid::replace}) == Tokens{"caf\uFFFD x"});
}

TEST_CASE_METHOD(ScratchFolder, "formats that cannot be read are refused by name") {
  CHECK_THAT(error_of([] { lines_of("PK\x03\x04...."); }), ContainsSubstring("zip"));
  CHECK_THAT(error_of([] { lines_of("BZh61AY&SY.."); }), ContainsSubstring("bzip2"));
  CHECK_THAT(error_of([] { lines_of(gzip(std::string(257, 'x') + "ustar\0"s)); }),
             ContainsSubstring("tar archive"));
  CHECK_THAT(error_of([] { lines_of("\x28\xb5\x2f\xfd\x00\xa8..."s); }),
             ContainsSubstring("limit of 128 MiB"));
}

TEST_CASE_METHOD(ScratchFolder, "another encoding is refused with advice, and read once named") {
  const auto [encoding, sentence] = GENERATE(table<const char*, std::string>(
      {{"windows-1252", "Der Bär läuft über die Straße, und die Kinder sehen ihm zu."},
       {"windows-1251", "Медведь идёт через дорогу, и дети смотрят на него из окна."},
       {"Shift_JIS", "くまが道をわたっていて、子どもたちがそれを見ています。"}}));
  std::string text = "plain\n";
  for (int line = 0; line < 10; ++line) text += sentence + '\n';
  const std::string bytes = encoded_as(encoding, text);
  CHECK_THAT(error_of([&] { lines_of(bytes); }),
             ContainsSubstring("text:2:") && ContainsSubstring("own with encoding"));
  CHECK(lines_of(bytes, {.encoding = encoding}).back() == sentence);
  // The other file of a corpus may have been converted already.
  CHECK(lines_of(text, {.encoding = encoding}).back() == sentence);
}

TEST_CASE_METHOD(ScratchFolder, "UTF-8 stays UTF-8 under another name, and UTF-16 needs no mark") {
  CHECK(lines_of(std::string(100000, '\n') + "Grüße\n", {.encoding = "latin1"}).back() == "Grüße");
  for (const std::string line : {"สวัสดีครับวันนี้อากาศดีมาก", "नमस्ते दुनिया", "Привет, мир"}) {
    CHECK(lines_of(encoded_as("UTF-16LE", line + '\n')) == Tokens{line});
  }
}

TEST_CASE_METHOD(ScratchFolder, "broken UTF-16 is an error with its line") {
  const std::string start = encoded_as("UTF-16LE", "\uFEFFone\nt");
  for (const std::string& rest : {"\x00\xd8w\0\n\0"s, "w"s}) {
    CHECK_THAT(error_of([&] { lines_of(start + rest); }),
               ContainsSubstring("text:2: the line is not valid UTF-16LE"));
  }
}

// Each read would hang if the reader waited for more than has been written.
TEST_CASE_METHOD(ScratchFolder, "a line on a pipe is read as soon as its end has come") {
  const auto [first, second] =
      GENERATE(table<std::string, std::string>({{"a\n", "b\rc\n"},
                                                {"a\r", "b c\r"},
                                                {"a\r", "\nb\rc\r\n"},
                                                {"\xff\xfe\x61\0\n\0"s, "b\0 \0c\0\n\0"s}}));
  REQUIRE(::mkfifo("pipe", 0600) == 0);
  File input = File::open("pipe");
  File output = File::append("pipe");
  output.write(first);
  LineReader reader(std::move(input));
  std::string_view line;
  REQUIRE(reader.next(line));
  CHECK(line == "a");
  CHECK_FALSE(reader.is_ready());
  output.write(second.substr(0, 2));
  CHECK_FALSE(reader.is_ready());
  output.write(second.substr(2));
  REQUIRE(reader.next(line));
  CHECK(line == "b c");
}

TEST_CASE_METHOD(ScratchFolder, "a line may reach the limit but not pass it") {
  CHECK(lines_of(std::string(kMaxLineBytes, 'x')).size() == 1);
  CHECK_THAT(error_of([] { lines_of("a\n" + std::string(kMaxLineBytes + 1, 'x')); }),
             ContainsSubstring("text:2: the line is longer"));
}

}  // namespace
}  // namespace onmt::test
