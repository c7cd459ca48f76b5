// Corpus formats, removing duplicates, holding out pairs, and the report.

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "data/base/json.h"
#include "onmt/preprocess/preprocess.h"
#include "tests/support/checks.h"
#include "tests/support/logged.h"
#include "tests/support/pairs.h"
#include "tests/support/recipes.h"

namespace onmt::test {
namespace {

PreparedData prepare(const std::string& corpora, std::string_view flags = "") {
  Recipe recipe =
      parse_yaml(Command::preprocess, "save_data: out/d\ndata: {" + corpora + "}\n", flags);
  return preprocess(data_options(recipe));
}

Json report() {
  return Json::parse(read_file("out/d.report.json"));
}

// Rows 0 to `distinct`, over and over.
void write_table(const Path& path, int rows, int distinct) {
  std::string text;
  for (int row = 0; row < rows; ++row) text += fmt::format("s {0}\tt {0}\n", row % distinct);
  write_file(path, text);
}

std::set<std::string> sources_of(const Corpus& corpus) {
  std::set<std::string> sources;
  for (const Pair& pair : pairs_of(corpus.stored)) sources.insert(pair.source);
  return sources;
}

TEST_CASE_METHOD(ScratchFolder, "dedupe keeps the first of equal pairs, and other translations") {
  write_file("a", "a b\tc\na\tb c\na b\tc \na b\td\na\tb c\n");
  CHECK(pairs_of(prepare("a: {path_tsv: a}", "-dedupe").corpora[0].stored) ==
        std::vector<Pair>{{1, "a b", "c"}, {2, "a", "b c"}, {4, "a b", "d"}});
  CHECK(report()["corpora"][0]["dropped"] == Json{{"duplicate", 2}});
  CHECK(prepare("a: {path_tsv: a, dedupe: false}", "-dedupe").corpora[0].stored.pairs() == 5);
}

TEST_CASE_METHOD(ScratchFolder, "dedupe is exact for more pairs than it holds in memory") {
  write_table("a", 600000, 500000);
  const PreparedData data = prepare("a: {path_tsv: a}", "-dedupe -n_sample 10");
  const StoredCorpus& stored = data.corpora[0].stored;
  CHECK(stored.pairs() == 500000);
  CHECK(stored.read_block(stored.blocks() - 1).pairs.back().line == 500000);
}

TEST_CASE_METHOD(ScratchFolder,
                 "valid_split holds out seeded pairs, and their copies in all corpora") {
  write_table("a", 300, 100);
  write_table("b", 200, 200);
  const std::string corpora = "a: {path_tsv: a}, b: {path_tsv: b}";
  const PreparedData data = prepare(corpora, "-valid_split 10");
  const std::set<std::string> held_out = sources_of(data.corpora.at(2));
  CHECK(held_out.size() == 10);
  CHECK(data.corpora[2].stored.pairs() == 10);
  CHECK(data.corpora[0].stored.pairs() == 270);
  CHECK(data.corpora[1].stored.pairs() == 190);
  CHECK(report()["validation_overlap"]["same_source"] == 0);

  // Only the second corpus is read again.
  write_table("b", 400, 200);
  std::filesystem::rename("a", "gone");
  CHECK(prepare(corpora, "-valid_split 10").corpora[1].stored.pairs() == 380);
  std::filesystem::rename("gone", "a");

  CHECK(sources_of(prepare(corpora, "-valid_split 10 -dedupe").corpora[2]) == held_out);
  CHECK(sources_of(prepare(corpora, "-valid_split 10 -valid_split_seed 1").corpora[2]) != held_out);
  CHECK(report()["validation_overlap"]["same_source"] == 0);
  CHECK(prepare(corpora).corpora[1].stored.pairs() == 400);
  CHECK_THAT(error_of([&] { prepare(corpora, "-valid_split 90"); }),
             ContainsSubstring("leaves 30"));
  CHECK_THAT(error_of([] { prepare("a: {path_tsv: a}, valid: {path_tsv: b}", "-valid_split 5"); }),
             ContainsSubstring("not both"));
}

TEST_CASE_METHOD(ScratchFolder, "the report counts drops, lengths, coverage and overlap") {
  const std::string nine = "n n n n n n n n n";
  write_file("a", "a b\tx\na c\tx\n\tlost\nd\ty y\nbad \xff\tz\n" + nine + "\tx\n");
  write_file("v", "a c\tx\na b\tother\nnew b\tx\n");
  prepare("a: {path_tsv: a}, valid: {path_tsv: v}",
          "-on_invalid skip -transforms filtertoolong -src_seq_length 8 -n_sample 1");
  const Json all = report();
  const Json& training = all["corpora"][0];
  CHECK(training["pairs_read"] == 6);
  CHECK(training["pairs_stored"] == 4);
  CHECK(training["dropped"] == Json{{"empty", 1}, {"invalid_text", 1}});
  CHECK(training["survey"]["kept"] == 3);
  CHECK(training["survey"]["filtertoolong_share"] == 0.25);
  const Json& source = training["survey"]["src"];
  CHECK(source["length_percentiles"]["50"] == 2);
  CHECK(source["length_percentiles"]["100"] == 9);
  CHECK(source["histogram"] ==
        Json::parse(R"([{"max_length": 8, "pairs": 3}, {"max_length": 16, "pairs": 1}])"));
  // Only a and b were counted, and all of the text is measured against them.
  CHECK(source["coverage"] == 3.0 / 5);
  CHECK(all["corpora"][1]["survey"]["src"]["coverage"] == 4.0 / 6);
  CHECK(all["validation_overlap"] ==
        Json{{"checked", 3}, {"same_pair", 1}, {"same_source", 2}, {"lines", {1}}});
}

TEST_CASE_METHOD(ScratchFolder, "no file depends on the number of threads") {
  write_numbered_corpus("a", 9000);
  const auto files = [](int threads) {
    std::filesystem::remove_all("out");
    prepare("a: {path_src: a.src, path_tgt: a.tgt}",
            fmt::format("-pretokenize -num_threads {}", threads));
    return read_file("out/d.vocab.src") + read_file("out/d.report.json") +
           read_file("out/d.a.0.shard.ids");
  };
  CHECK((files(1) == files(3)));
}

TEST_CASE_METHOD(ScratchFolder, "a change in how a corpus is read is noticed") {
  write_file("a", "caf\xe9\tx\none\ty\n");
  const auto first = [](const std::string& keys) {
    return pairs_of(prepare("a: {path_tsv: a, " + keys + "}").corpora[0].stored).at(0).source;
  };
  CHECK(first("on_invalid: skip") == "one");
  CHECK(first("on_invalid: replace") == "caf\uFFFD");
  CHECK(first("encoding: latin1") == "café");
  CHECK(first("encoding: latin1, tsv_columns: [2, 1]") == "x");
}

// The expected values are those that release 0.1.0 writes. Others would make its shards stale.
TEST_CASE_METHOD(ScratchFolder, "the manifest stores each format's options as it always has") {
  write_file("a", "en;de\nyes;ja\n");
  write_file("m",
             "<tmx><tu><tuv lang='en'><seg>yes</seg></tuv><tuv lang='de'><seg>ja</seg></tuv></tu>"
             "</tmx>");
  const PreparedData data = prepare(
      "p: {path_src: a, path_tgt: a}, m: {path_tmx: m}, "
      "t: {path_tsv: a, tsv_columns: [de, 1], tsv_header: yes, tsv_quotes: no, "
      "tsv_delimiter: semicolon, on_invalid: skip}",
      "-src_lang en -tgt_lang de");
  using Stored = std::map<std::string, std::string>;
  CHECK(data.corpora.at(0).record.options == Stored{{"shard_size", "1000000"}});
  CHECK(
      data.corpora.at(1).record.options ==
      Stored{{"format", "tmx"}, {"shard_size", "1000000"}, {"src_lang", "en"}, {"tgt_lang", "de"}});
  CHECK(data.corpora.at(2).record.options == Stored{{"format", "tsv"},
                                                    {"on_invalid", "skip"},
                                                    {"shard_size", "1000000"},
                                                    {"src_lang", "en"},
                                                    {"tgt_lang", "de"},
                                                    {"tsv_columns", "de\t1"},
                                                    {"tsv_delimiter", ";"},
                                                    {"tsv_header", "true"},
                                                    {"tsv_quotes", "false"}});
}

TEST_CASE_METHOD(ScratchFolder, "a corpus names all files of exactly one format") {
  const auto refusal = [](const std::string& keys) {
    return error_of([&] { prepare("a: {" + keys + "}"); });
  };
  const auto names_all =
      ContainsSubstring("needs just one of: path_src with path_tgt; path_tsv; path_tmx");
  CHECK_THAT(refusal("weight: 1"), names_all);
  CHECK_THAT(refusal("path_tgt: a, path_tsv: a"), names_all);
  CHECK_THAT(refusal("path_tgt: a"), ContainsSubstring("needs both path_src and path_tgt"));
  CHECK_THAT(refusal("path_tmx: a"), ContainsSubstring("path_tmx needs src_lang and tgt_lang"));
  CHECK_THAT(refusal("path_tsv: a, tsv_columns: [1]"), ContainsSubstring("takes two columns"));
}

TEST_CASE_METHOD(ScratchFolder, "an option of another format gets a warning") {
  write_file("a", "yes\n");
  CHECK_THAT(log_of([] { prepare("a: {path_src: a, path_tgt: a, tsv_header: no, src_lang: en}"); }),
             ContainsSubstring("data.a.tsv_header has no effect: it is for path_tsv") &&
                 ContainsSubstring("data.a.src_lang has no effect: only path_jsonl, path_mo, "
                                   "path_parquet, path_po, path_tmx, path_tsv, path_xliff, "
                                   "normalize and published models use it"));
}

TEST_CASE_METHOD(ScratchFolder,
                 "a SentencePiece model serves as a vocabulary, and is never overwritten") {
  write_table("a", 5, 5);
  const std::string model = read_file(source_dir() / "tests/fixtures/transforms/unigram.model");
  const std::string scores = "<unk>\t0\n▁the\t-3.2\n";
  write_file("sp.model", model);
  write_file("sp.vocab", scores);
  const Vocabularies loaded =
      prepare("a: {path_tsv: a}", "-src_vocab sp.model -tgt_vocab sp.vocab -overwrite")
          .tokenization.vocabularies;
  CHECK(loaded.source.size() > 100);
  CHECK(std::ranges::count(loaded.source.tokens(), "▁") == 1);
  CHECK(loaded.target.id_of("▁the") == 4);
  CHECK((read_file("sp.model") == model));
  CHECK(read_file("sp.vocab") == scores);
}

}  // namespace
}  // namespace onmt::test
