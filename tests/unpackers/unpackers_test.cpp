// tests/fixtures/parquet is written by pyarrow; see scripts/oracles/parquet.py.

#include <catch2/generators/catch_generators.hpp>

#include "tests/commands/workspace.h"

namespace onmt::test {
namespace {

Outcome dump_corpus(const std::string& keys) {
  write_file("r.yaml", "data: {c: {" + keys + "}}\n");
  return run("onmt-preprocess -config r.yaml -dump c");
}

TEST_CASE_METHOD(ScratchFolder, "a member of an archive is read as the file itself") {
  const auto [flags, name] =
      GENERATE(table<std::string, std::string>({{"cf a.zip --format=zip", "a.zip"},
                                                {"czf a.tgz", "a.tgz"},
                                                {"cjf a.tar.bz2", "a.tar.bz2"}}));
  std::filesystem::create_directory("de-en");
  write_file("de-en/t.en.gz", gzip("a cat\nyes\n"));
  write_file("de-en/t.de", "ein Kater\r\nja\r\n");
  run_ok(ONMT_CMAKE " -E tar " + flags + " de-en && rm -r de-en");
  const auto keys = [&](const char* target) {
    return "path_src: " + name + "/de-en/t.en.gz, path_tgt: " + name + target;
  };
  CHECK(dump_corpus(keys("/de-en/t.de")).out == "a cat\tein Kater\nyes\tja\n");
  CHECK_THAT(dump_corpus(keys("/de-en/t.de")).err, !ContainsSubstring("reading"));
  CHECK_THAT(dump_corpus(keys("/t.de")).err,
             ContainsSubstring("no such file") && ContainsSubstring("de-en/t.de"));
  std::filesystem::resize_file(name, 70);
  const Outcome damaged = dump_corpus(keys("/de-en/t.de"));
  CHECK(damaged.status == 2);
  CHECK_THAT(damaged.err, ContainsSubstring("damaged"));
}

TEST_CASE_METHOD(ScratchFolder, "Parquet files give the clean pairs, and damage is named") {
  std::filesystem::copy(source_dir() / "tests/fixtures/parquet", ".");
  const std::string clean = "a \"cat\" \\ here\tein K\u00e4ter\nyes\tja\n";
  const Outcome nested = dump_corpus("path_parquet: nested.parquet, src_lang: en, tgt_lang: de");
  CHECK(nested.out == clean);
  CHECK_THAT(nested.err, ContainsSubstring("nested.parquet, row 2: the target is empty"));
  CHECK(dump_corpus("path_parquet: flat.parquet, parquet_fields: [left, right]").out == clean);
  CHECK_THAT(dump_corpus("path_parquet: flat.parquet").err,
             ContainsSubstring("[left, note, right]"));
  std::filesystem::resize_file("flat.parquet", 200);
  const Outcome damaged = dump_corpus("path_parquet: flat.parquet");
  CHECK(damaged.status == 2);
  CHECK_THAT(damaged.err, ContainsSubstring("cannot read flat.parquet"));
}

TEST_CASE_METHOD(ScratchFolder, "a wrong checksum and a doubled member of a tar file are refused") {
  write_file("t", "a\tb\n");
  run_ok("tar cf a.tar ./t");
  std::string packed = gzip(read_file("a.tar"));
  write_file("a.tgz", packed);
  CHECK(dump_corpus("path_tsv: a.tgz/./t").out == "a\tb\n");
  ++packed[packed.size() - 8];
  write_file("a.tgz", packed);
  CHECK_THAT(dump_corpus("path_tsv: a.tgz/t").err, ContainsSubstring("damaged"));
  run_ok("tar rf a.tar t");
  CHECK_THAT(dump_corpus("path_tsv: a.tar/t").err, ContainsSubstring("two files of that name"));
}

}  // namespace
}  // namespace onmt::test
