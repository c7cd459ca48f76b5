// Corpora that flags name, and training on their prefix.

#include <fmt/format.h>

#include <map>

#include "onmt/preprocess/preprocess.h"
#include "tests/support/checks.h"
#include "tests/support/logged.h"
#include "tests/support/recipes.h"

namespace onmt::test {
namespace {

PreparedData preprocess_flags(const std::string& flags) {
  Recipe recipe = parse_flags(Command::preprocess, "-save_data out/d " + flags);
  return preprocess(data_options(recipe));
}

PreparedData open_prefix(const std::string& flags = "") {
  Recipe recipe = parse_flags(Command::train, "-data out/d " + flags);
  return prepare_new_run(data_options(recipe));
}

// Each corpus as "name:pairs*weight".
std::string summary(const PreparedData& data) {
  Tokens corpora;
  for (const Corpus& corpus : data.corpora) {
    corpora.push_back(
        fmt::format("{}:{}*{}", corpus.options.name, corpus.stored.pairs(), corpus.options.weight));
  }
  return join_tokens(corpora);
}

std::map<std::string, std::string> written_files() {
  std::map<std::string, std::string> files;
  for (const std::string& name : list_files("out")) files[name] = read_file("out/" + name);
  return files;
}

class TwoCorpora : public ScratchFolder {
 public:
  TwoCorpora() {
    write_numbered_corpus("a", 5);
    write_numbered_corpus("b", 7);
    preprocess_both();
  }

  static void preprocess_both() {
    preprocess_flags(
        "-train_src a.src b.src -train_tgt a.tgt b.tgt -train_ids news valid -valid_src a.src "
        "-valid_tgt a.tgt");
  }
};

TEST_CASE_METHOD(TwoCorpora,
                 "data_ids selects and data_weights mixes, and neither changes a file") {
  const auto files = written_files();
  CHECK(summary(open_prefix()) == "train_news:5*1 train_valid:7*1 valid:5*1");
  CHECK(summary(open_prefix("-data_ids valid")) == "train_valid:7*1 valid:5*1");
  CHECK(summary(open_prefix("-data_ids valid news -data_weights 3 2")) ==
        "train_valid:7*3 train_news:5*2 valid:5*1");
  CHECK(written_files() == files);
}

TEST_CASE_METHOD(TwoCorpora, "data_weights follows train_ids even after one corpus is rebuilt") {
  write_numbered_corpus("a", 6);
  preprocess_both();
  CHECK(summary(open_prefix("-data_weights 3 0")) == "train_news:6*3 train_valid:7*0 valid:6*1");
}

TEST_CASE_METHOD(TwoCorpora, "a selection that does not fit the shards is refused") {
  const auto refusal = [](const std::string& flags) {
    return error_of([&] { open_prefix(flags); });
  };
  CHECK_THAT(refusal("-data_ids web"),
             ContainsSubstring("no corpus 'web'; it was made with the train_ids news valid"));
  CHECK_THAT(refusal("-data_ids news news"), ContainsSubstring("data_ids lists 'news' twice"));
  CHECK_THAT(refusal("-data_weights 2"), ContainsSubstring("has 1 for 2"));
  CHECK_THAT(refusal("-data_weights 0 0"),
             ContainsSubstring("data_weights needs a weight above 0"));
}

TEST_CASE_METHOD(ScratchFolder, "the word limit spares validation unless filter_valid is set") {
  write_file("s", "a b\na b c\n");
  write_file("t", "x\ny\n");
  const std::string flags = "-train_src s -train_tgt t -valid_src s -valid_tgt t -src_seq_length 2";
  CHECK(summary(preprocess_flags(flags)) == "train:1*1 valid:2*1");
  CHECK(summary(preprocess_flags(flags + " -filter_valid")) == "train:1*1 valid:1*1");
}

TEST_CASE_METHOD(ScratchFolder, "flag-style truncation comes before the word limit") {
  write_file("s", "a b\nc d e f\n");
  write_file("t", "x\ny\n");
  const std::string flags = "-train_src s -train_tgt t -src_seq_length 2 -overwrite ";
  CHECK(summary(preprocess_flags(flags + "-src_seq_length_trunc 3")) == "train:1*1");
  CHECK(summary(preprocess_flags(flags + "-src_seq_length_trunc 2")) == "train:2*1");
  CHECK(read_file("out/d.vocab.src") == "a\t1\nb\t1\nc\t1\nd\t1\n");
  CHECK_THAT(log_of([] { open_prefix(); }), ContainsSubstring("1 of 2 pairs are cut"));
}

}  // namespace
}  // namespace onmt::test
