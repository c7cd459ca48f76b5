#include "data/word_tables.h"
#include "tests/support/checks.h"

namespace onmt::test {
namespace {

std::vector<float> table_from(std::string_view text) {
  write_file("vectors", text);
  std::vector<float> table(12);
  read_word_vectors("vectors", std::nullopt, Vocabulary(split_tokens("<unk> <blank> <s> </s> a 7")),
                    table);
  return table;
}

TEST_CASE_METHOD(ScratchFolder, "word vectors fill the rows of their tokens") {
  const std::vector<float> expected{0, 0, 0, 0, 0, 0, 5, 6, 1, -0.25, 3, 4};
  const std::string vectors = "x 9 9\na 1 -2.5e-1 \r\na . . 8 8\n  7 8\n7 3 4\n</s> 5 6\na 9 9\n";
  CHECK(table_from(vectors) == expected);
  CHECK(table_from(gzip("7 2\n" + vectors)) == expected);
}

TEST_CASE_METHOD(ScratchFolder, "word vectors that cannot be right are refused") {
  const auto error = [](const char* text) { return error_of([&] { table_from(text); }); };
  CHECK_THAT(error("a 1 2 3\n"), ContainsSubstring("vectors:1: a word has 3 numbers"));
  CHECK_THAT(error("x 1 2\na 1"), ContainsSubstring("vectors:2: a word has 1 numbers"));
  CHECK_THAT(error("a 1 1e99\n"), ContainsSubstring("'1e99' is not a finite number"));
  CHECK_THAT(error("x 1 2\n"), ContainsSubstring("none of the vocabulary's tokens"));
}

}  // namespace
}  // namespace onmt::test
