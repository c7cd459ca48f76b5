#include <catch2/generators/catch_generators.hpp>

#include "data/base/word_links.h"
#include "tests/support/checks.h"
#include "tests/support/pairs.h"

namespace onmt::test {
namespace {

// The alignments of three pairs, of which the second is dropped.
Tokens read_alignments(std::string_view text) {
  write_file("source", "a b\n\nc\n");
  write_file("target", "x y z\nw\nv\n");
  write_file("links", text);
  CorpusInput input{.files = {"source", "target"}};
  input.add_alignments("links");
  const auto reader = open_pairs(input);
  Tokens alignments;
  for (TextPair pair; reader->next(pair);) alignments.emplace_back(pair.alignment);
  return alignments;
}

TEST_CASE_METHOD(ScratchFolder, "alignments stay with their pairs when others are dropped") {
  CHECK(read_alignments("1-2\t0-0\r\n5-5\r\n0-0\r\n\r\n") == Tokens{"1-2 0-0", "0-0"});
  CHECK(read_alignments("\n\n\n") == Tokens{"", ""});
  CHECK(parse_word_links("1-2 0-3 1-2") == std::vector<WordLink>{{0, 3}, {1, 2}});
}

TEST_CASE_METHOD(ScratchFolder, "alignments that do not fit their corpus are refused") {
  const auto [text, message] = GENERATE(table<std::string, std::string>({
      {"0-0\n\n", "links has 2 lines, and the corpus has more"},
      {"\n\n\n0-0\n", "links:4: the corpus has ended"},
      {"2-0\n\n\n", "links:1: the link 2-0 is outside the pair, which has 2 and 3 words"},
      {"\n\n0-1\n", "links:3: the link 0-1 is outside"},
      {"0p1\n\n\n", "links:1: '0p1' is no link"},
      {"-1-0\n\n\n", "'-1-0' is no link"},
      {"0-99999999999\n\n\n", "is no link"},
  }));
  CHECK_THAT(error_of([&] { read_alignments(text); }), ContainsSubstring(message));
}

}  // namespace
}  // namespace onmt::test
