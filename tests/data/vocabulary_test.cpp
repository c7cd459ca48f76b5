#include "data/vocabulary_file.h"
#include "tests/support/checks.h"

namespace onmt::test {
namespace {

BuiltVocabulary load(std::string_view text, const VocabularyLimits& limits = {},
                     const Tokens& reserved = {}) {
  write_file("vocab", text);
  return build_vocabulary(read_vocabulary_file("vocab", limits), reserved, limits);
}

TEST_CASE_METHOD(ScratchFolder,
                 "ids go to specials, reserved tokens, the file and fillers in turn") {
  const auto built =
      load("a\t9\n<2de>\t7\nb\t5\nc\t4\n", {.max_size = 7, .size_multiple = 4}, {"<2de>"});
  CHECK(built.vocabulary.tokens() ==
        Tokens{"<unk>", "<blank>", "<s>", "</s>", "<2de>", "a", "b", "averyunlikelytoken0"});
  CHECK(built.entries_left_out == 1);
}

TEST_CASE("a listed start token keeps its place beyond the limits, and text may still hold it") {
  const VocabularyList list{.entries = {{.token = "a"}, {.token = "b"}, {.token = "de"}}};
  const Vocabulary vocabulary =
      build_vocabulary(list, {}, {.max_size = 6}, {.start = "de"}).vocabulary;
  CHECK(vocabulary.tokens() == Tokens{"<unk>", "<blank>", "<s>", "</s>", "a", "de"});
  CHECK(vocabulary.specials().start == 5);
  CHECK(vocabulary.encode({"de", "<s>"}) == std::vector<TokenId>{5, 0});
}

TEST_CASE_METHOD(ScratchFolder, "the minimum frequency applies only to files with counts") {
  CHECK(load("a 9\r\nb 2", {.min_frequency = 3}).vocabulary.size() == 5);
  CHECK(load("a\r\nb", {.min_frequency = 3}).vocabulary.size() == 6);
}

TEST_CASE_METHOD(ScratchFolder,
                 "a special that the file lists keeps its place, even past the cap") {
  const Vocabulary vocabulary = load("<s>\na\nb\n<unk>\n", {.max_size = 5}).vocabulary;
  CHECK(vocabulary.tokens() == Tokens{"<blank>", "</s>", "<s>", "a", "<unk>"});
  CHECK(vocabulary.specials() == SpecialIds{.unknown = 4, .padding = 0, .start = 2, .end = 1});
}

TEST_CASE_METHOD(ScratchFolder, "text never becomes padding or the end of a sentence") {
  CHECK(load("a\n").vocabulary.encode({"a", "</s>", "<blank>", "<s>", "new"}) ==
        std::vector<TokenId>{4, 0, 0, 0, 0});
}

TEST_CASE_METHOD(ScratchFolder, "every token that can be written is read back") {
  const Tokens tokens{"\uFEFFa", "\u00a0", "\u3000", "12", "#", "\x1b", "-1", "a,1", "\u2028"};
  std::vector<VocabularyEntry> entries;
  for (const std::string& token : tokens) entries.push_back({.token = token, .count = 3});
  write_vocabulary_file("vocab", entries);
  Tokens read;
  for (const auto& entry : read_vocabulary_file("vocab").entries) read.push_back(entry.token);
  CHECK(read == tokens);
}

TEST_CASE_METHOD(ScratchFolder,
                 "SentencePiece's scores are no counts, and the default size is no cap") {
  const std::string text = "<unk>\t0\n<s>\t0\n</s>\t0\n<0x41>\t0\n▁the\t-3.2\ns\t-0\n";
  const VocabularyLimits limits{.max_size = 5, .min_frequency = 2, .size_is_default = true};
  CHECK(load(text, limits).vocabulary.tokens() ==
        Tokens{"<blank>", "<unk>", "<s>", "</s>", "<0x41>", "▁the", "s"});
  CHECK(load(text, {.max_size = 5}).entries_left_out == 2);
}

TEST_CASE_METHOD(ScratchFolder, "a long vocabulary is not held whole, and gives the same ids") {
  std::string text;
  for (int token = 0; token < 20000; ++token) {
    text += "w" + std::to_string(token) + (token % 2 == 0 ? "\t5\n" : "\t1\n");
  }
  const VocabularyLimits limits{.max_size = 3004, .min_frequency = 2};
  const BuiltVocabulary built = load(text + "</s>\t0\n", limits);
  CHECK(read_vocabulary_file("vocab", limits).entries.size() < 8000);
  CHECK(built.entries_left_out == 17000);
  CHECK(built.vocabulary.tokens().at(3002) == "w5998");
  CHECK(built.vocabulary.specials().end == 3003);
}

TEST_CASE_METHOD(ScratchFolder, "a malformed vocabulary is refused with its line") {
  CHECK_THAT(error_of([] { load("<unk>\t0\nthe\t3.2\n"); }), ContainsSubstring("vocab:2"));
  CHECK_THAT(error_of([] { load("a 1\nb\n"); }), ContainsSubstring("vocab:2"));
  CHECK_THAT(error_of([] { load("a\nb\na\n"); }),
             ContainsSubstring("vocab:3: 'a' is listed twice"));
  CHECK_THAT(error_of([] { load("the,12\ndog,3\n"); }), ContainsSubstring("comma or semicolon"));
  CHECK_THAT(error_of([] { load("the: 0\ndog: 1\ncat: 2\n"); }), ContainsSubstring("colons"));
  CHECK_THAT(error_of([] { load("<unk>\n"); }), ContainsSubstring("no ordinary token"));
}

}  // namespace
}  // namespace onmt::test
