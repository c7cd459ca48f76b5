#include <algorithm>

#include "data/base/json.h"
#include "onmt/preprocess/preprocess.h"
#include "tests/support/checks.h"
#include "tests/support/logged.h"
#include "tests/support/pairs.h"
#include "tests/support/recipes.h"
#include "transforms/pipeline.h"

namespace onmt::test {
namespace {

DataOptions options_of(std::string_view flags = "") {
  Recipe recipe =
      parse_yaml(Command::preprocess,
                 "data: {a: {path_src: a.src, path_tgt: a.tgt}}\nsave_data: out/d\n", flags);
  return data_options(recipe);
}

CorpusRecord record() {
  return read_manifest("out/d").corpora.at(0);
}

TEST_CASE_METHOD(ScratchFolder,
                 "pairs are split into shards of shard_size, with the longest noted") {
  write_numbered_corpus("a", 25);
  preprocess(options_of("-shard_size 10"));
  std::vector<std::uint64_t> sizes;
  for (const ShardRecord& shard : record().shards) sizes.push_back(shard.pairs);
  CHECK(sizes == std::vector<std::uint64_t>{10, 10, 5});
  CHECK(record().longest.at(0).line == 13);

  preprocess(options_of("-shard_size 0"));
  CHECK(list_files("out") == Words{"d.a.0.shard", "d.manifest.json", "d.preprocess.lock",
                                   "d.report.json", "d.vocab.src", "d.vocab.tgt"});
}

TEST_CASE_METHOD(ScratchFolder, "a pair with an empty side is dropped as a pair and counted") {
  write_file("a.src", "one\n\nthree\nfour\n");
  write_file("a.tgt", gzip("eins\nzwei\n \nvier\n"));
  const PreparedData data = prepare_new_run(options_of());
  CHECK(pairs_of(data.corpora[0].stored) ==
        std::vector<Pair>{{.line = 1, .source = "one", .target = "eins"},
                          {.line = 4, .source = "four", .target = "vier"}});
  CHECK(record().dropped.at("empty") == 2);
}

TEST_CASE_METHOD(ScratchFolder, "skip_empty_level says nothing, warns, or stops at the line") {
  write_file("a.src", "one\ntwo\n\n");
  write_file("a.tgt", "eins\n\ndrei\n");
  CHECK_THAT(log_of([] { preprocess(options_of("-save_data other -skip_empty_level silent")); }),
             !ContainsSubstring("is empty"));
  CHECK_THAT(
      log_of([] { preprocess(options_of()); }),
      ContainsSubstring("WARNING] a.tgt:2: the target is empty. Such pairs are dropped, 2 "));
  const auto refusal = [] {
    return error_of([] { prepare_new_run(options_of("-skip_empty_level error")); });
  };
  CHECK_THAT(refusal(), ContainsSubstring("a.tgt:2: the target is empty"));
  std::filesystem::remove("a.src");
  CHECK_THAT(refusal(), ContainsSubstring("corpus a had pairs with an empty side"));
  write_file("a.src", "one\n\n");
  write_file("a.tgt", "eins\nzwei\n");
  CHECK_THAT(refusal(), ContainsSubstring("a.src:2: the source is empty"));
}

TEST_CASE_METHOD(ScratchFolder, "counts, stored ids and the report follow truncation") {
  write_file("a.src", "a b c\nb\n");
  write_file("a.tgt", "x\ny\n");
  const auto stored_sources = [](const std::string& flags) {
    const PreparedData data = preprocess(options_of("-pretokenize " + flags));
    Tokens sources;
    data.corpora[0].ids.at(0).read(0, 0, 2, [&](const EncodedPair& pair, std::string_view) {
      sources.push_back(join_tokens(data.tokenization.vocabularies.source.decode(pair.source)));
    });
    return sources;
  };
  CHECK(stored_sources("-src_seq_length_trunc 2") == Tokens{"a b", "b"});
  CHECK(read_file("out/d.vocab.src") == "b\t2\na\t1\n");
  CHECK(Json::parse(read_file("out/d.report.json"))["corpora"][0]["survey"]["truncated"] == 1);
  CHECK(stored_sources("-src_seq_length_trunc 1") == Tokens{"a", "b"});
}

TEST_CASE_METHOD(
    ScratchFolder,
    "default_specials orders the first ids, and only the target needs the start token") {
  write_file("a.src", "a\n");
  write_file("a.tgt", "x\n");
  const auto [source, target] =
      preprocess(options_of("-default_specials <s> <sep> <blank> </s> <unk> -decoder_start_token "
                            "<go> -vocab_size_multiple 1"))
          .tokenization.vocabularies;
  CHECK(source.tokens() == Tokens{"<s>", "<blank>", "</s>", "<unk>", "<sep>", "a"});
  CHECK(target.tokens() == Tokens{"<s>", "<blank>", "</s>", "<unk>", "<sep>", "<go>", "x"});
  CHECK(target.specials() == SpecialIds{.unknown = 3, .padding = 1, .start = 5, .end = 2});
  CHECK(preprocess(options_of("-share_vocab -decoder_start_token </s>"))
            .tokenization.vocabularies.target.specials()
            .start == 3);
}

TEST_CASE_METHOD(ScratchFolder,
                 "unequal line counts give both files and counts, and harm no earlier shards") {
  write_numbered_corpus("a", 5);
  preprocess(options_of());
  const auto files = list_files("out");
  const std::string shard = read_file("out/d.a.0.shard");
  write_file("a.tgt", "x\ny\n");
  CHECK_THAT(error_of([] { preprocess(options_of()); }),
             ContainsSubstring("a.src has 5 lines but a.tgt has 2"));
  CHECK(list_files("out") == files);
  CHECK(read_file("out/d.a.0.shard") == shard);
}

TEST_CASE_METHOD(ScratchFolder,
                 "the vocabulary lists tokens by falling count, then by first appearance") {
  write_file("a.src", "b a </s>\nc a  c a\n");
  write_file("a.tgt", "z\nb y\n");
  preprocess(options_of());
  CHECK(read_file("out/d.vocab.src") == "a\t3\nc\t2\nb\t1\n");
  CHECK(read_file("out/d.vocab.tgt") == "z\t1\nb\t1\ny\t1\n");
  preprocess(options_of("-share_vocab -overwrite"));
  CHECK(read_file("out/d.vocab.src") == "a\t3\nb\t2\nc\t2\nz\t1\ny\t1\n");
  preprocess(options_of("-n_sample 1 -overwrite"));
  CHECK(read_file("out/d.vocab.src") == "b\t1\na\t1\n");
}

TEST_CASE_METHOD(ScratchFolder, "only onmt-preprocess with overwrite replaces a vocabulary") {
  write_numbered_corpus("a", 5);
  write_file("mine", "kept\n");
  preprocess(options_of("-src_vocab mine"));
  prepare_new_run(options_of("-src_vocab mine -overwrite"));
  CHECK(read_file("mine") == "kept\n");
  preprocess(options_of("-src_vocab mine -overwrite"));
  CHECK(read_file("mine").starts_with("w\t15\na\t5\n"));
}

TEST_CASE_METHOD(
    ScratchFolder,
    "shards are rebuilt when their text changes or they are damaged, and not otherwise") {
  write_numbered_corpus("a", 5);
  preprocess(options_of());
  const auto written = std::filesystem::last_write_time("out/d.a.0.shard");
  preprocess(options_of());
  CHECK((std::filesystem::last_write_time("out/d.a.0.shard") == written));

  write_numbered_corpus("a", 6);
  CHECK(prepare_new_run(options_of()).corpora[0].stored.pairs() == 6);

  const std::string shard = read_file("out/d.a.0.shard");
  write_file("out/d.a.0.shard", replace_all(shard, "s3", "s9"));
  preprocess(options_of());
  CHECK(read_file("out/d.a.0.shard") == shard);
}

TEST_CASE_METHOD(ScratchFolder, "a manifest from a later release is refused, and not rebuilt") {
  write_numbered_corpus("a", 5);
  preprocess(options_of());
  const std::string later = replace_all(read_file("out/d.manifest.json"), R"("format_version": 1)",
                                        R"("format_version": 2)");
  write_file("out/d.manifest.json", later);
  CHECK_THAT(error_of([] { preprocess(options_of()); }), ContainsSubstring("has format 2"));
  CHECK(read_file("out/d.manifest.json") == later);
}

TEST_CASE_METHOD(ScratchFolder, "shards can be moved and used without their text") {
  write_numbered_corpus("a", 5);
  const std::string digest = prepare_new_run(options_of()).corpora[0].stored.digest();
  std::filesystem::remove("a.src");
  std::filesystem::remove("a.tgt");
  std::filesystem::rename("out", "moved");
  CHECK(prepare_new_run(options_of("-save_data moved/d")).corpora[0].stored.digest() == digest);
}

TEST_CASE_METHOD(ScratchFolder,
                 "tokenize learns a model, and its vocabulary has every piece and spare ids") {
  write_numbered_corpus("a", 50);
  const PreparedData data =
      prepare_new_run(options_of("-transforms prefix tokenize -src_prefix <2de> -share_vocab"));
  const Vocabulary& vocabulary = data.tokenization.vocabularies.source;
  CHECK(vocabulary.tokens().at(4) == "<2de>");
  CHECK(vocabulary.tokens().at(5) == "<spare_0>");
  const auto ids =
      vocabulary.encode(Pipeline(data.corpora[0].options.pipeline).apply_to_source("Qué 🙂"));
  CHECK(std::ranges::count(ids, vocabulary.specials().unknown) == 0);
}

TEST_CASE_METHOD(ScratchFolder,
                 "learn_subwords writes the named model, which later runs use as given") {
  write_numbered_corpus("a", 50);
  preprocess(
      options_of("-transforms sentencepiece -learn_subwords -learn_subwords_size 290 "
                 "-src_subword_model sp.model"));
  const std::string model = read_file("sp.model");
  const PreparedData data =
      prepare_new_run(options_of("-transforms sentencepiece -src_subword_model sp.model"));
  CHECK(data.tokenization.subword_models.target->pieces().size() == 290 - 3);
  preprocess(options_of("-transforms tokenize -src_subword_model sp.model -overwrite"));
  CHECK(read_file("sp.model") == model);
}

TEST_CASE_METHOD(ScratchFolder,
                 "learn_subwords learns merges from both sides, and from onmt_tokenize's words") {
  write_file("a.src", "ab, ｟cd｠\n");
  write_file("a.tgt", "ab, ｟cd｠\n");
  preprocess(options_of(
      "-transforms bpe -learn_subwords -learn_subwords_size 5 -src_subword_model codes"));
  CHECK(read_file("codes") == "#version: 0.2\n｟ c\n｟c d\n｟cd ｠</w>\nb ,</w>\na b,</w>\n");
  preprocess(
      options_of("-transforms onmt_tokenize -learn_subwords -src_subword_type bpe "
                 "-src_onmttok_kwargs {\"mode\":\"aggressive\"} -overwrite"));
  CHECK(read_file("out/d.subwords.merges") == "#version: 0.2\na b</w>\n");

  write_file("a.tgt", "x\n");
  CHECK_THAT(error_of([] { preprocess(options_of("-transforms bpe -learn_subwords -overwrite")); }),
             ContainsSubstring("no merge to learn"));
}

TEST_CASE_METHOD(
    ScratchFolder,
    "flag-style preprocessing keeps training pairs of up to 50 words, and hands its options on") {
  std::string fifty;
  for (int word = 0; word < 50; ++word) fifty += "w ";
  write_file("s", fifty + "\n" + fifty + "w\n");
  write_file("t", "x\ny\n");
  Recipe flags = parse_flags(
      Command::preprocess,
      "-train_src s -train_tgt t -valid_src s -valid_tgt t -save_data out/d -share_vocab");
  preprocess(data_options(flags));
  CHECK(record().dropped.at("too_many_words") == 1);

  Recipe prefix = parse_flags(Command::train, "-data out/d");
  const PreparedData data = prepare_new_run(data_options(prefix));
  CHECK(data.corpora.at(0).stored.pairs() == 1);
  CHECK(data.corpora.at(1).stored.pairs() == 2);
  CHECK(data.tokenization.vocabularies.source == data.tokenization.vocabularies.target);
}

TEST_CASE_METHOD(ScratchFolder, "a corpus with nothing left is refused with the reason") {
  write_numbered_corpus("a", 5);
  CHECK_THAT(
      error_of([] { preprocess(options_of("-transforms filtertoolong -src_seq_length 1")); }),
      ContainsSubstring("no pair is left; dropped 5 by filtertoolong"));
  write_numbered_corpus("a", 0);
  CHECK_THAT(error_of([] { preprocess(options_of()); }),
             ContainsSubstring("a.src and a.tgt have 0 lines"));
}

}  // namespace
}  // namespace onmt::test
