#include "data/storage/shard.h"
#include "data/base/checksum.h"
#include "data/base/text.h"
#include "data/storage/stored_corpus.h"
#include "tests/support/checks.h"
#include "tests/support/pairs.h"

namespace onmt::test {
namespace {

void write_shard(const std::vector<Pair>& pairs) {
  ShardWriter writer("shard");
  for (const auto& [line, source, target] : pairs) writer.add({line, source, target});
  writer.finish();
  writer.commit();
}

std::vector<Pair> read_shard() {
  const ShardReader reader("shard");
  std::vector<Pair> pairs;
  for (std::size_t block = 0; block < reader.file().blocks().size(); ++block) {
    for (const TextPair& pair : reader.read_block(block)) pairs.push_back(Pair::of(pair));
  }
  return pairs;
}

std::string little_endian(std::uint64_t value, int bytes) {
  std::string text;
  for (int byte = 0; byte < bytes; ++byte) text += static_cast<char>(value >> (8 * byte));
  return text;
}

std::string field(const std::string& text) {
  return little_endian(text.size(), 4) + text;
}

// A one-pair shard, put together as docs/shard-format.md says.
std::string documented_shard(const std::vector<std::pair<std::string, std::string>>& columns,
                             std::uint64_t version = 1) {
  std::string header = "ONMTSHRD" + little_endian(version, 4) + little_endian(columns.size(), 4);
  std::string block = little_endian(7, 8);
  for (const auto& [name, value] : columns) {
    header += field(name);
    block += field(value);
  }
  const std::string tail = little_endian(header.size(), 8) + little_endian(block.size(), 4) +
                           little_endian(1, 4) + little_endian(checksum(block), 8) +
                           little_endian(header.size(), 8) + little_endian(1, 8);
  return header + block + tail + little_endian(checksum(header + tail), 8);
}

TEST_CASE("the checksum is XXH3") {
  CHECK(to_hex(checksum("")) == "2d06800538d394c2");  // From xxHash's own test vectors.
}

TEST_CASE_METHOD(ScratchFolder, "a shard gives back its pairs and their line numbers") {
  std::vector<Pair> pairs;
  for (std::uint64_t line = 1; line <= 700; ++line) {
    pairs.push_back(
        {.line = 3 * line, .source = "ä" + std::to_string(line), .target = std::string(line, 'x')});
  }
  write_shard(pairs);
  CHECK(ShardReader("shard").file().blocks().size() == 3);
  CHECK(read_shard() == pairs);
}

TEST_CASE_METHOD(ScratchFolder, "a shard's bytes are those of the format's page") {
  write_shard({{.line = 7, .source = "yes", .target = "ja"}});
  CHECK(read_file("shard") == documented_shard({{"src", "yes"}, {"tgt", "ja"}}));
}

TEST_CASE_METHOD(ScratchFolder,
                 "a shard's columns are found by name, and a later version is refused") {
  write_file("shard", documented_shard({{"tgt", "ja"}, {"align", "0-0"}, {"src", "yes"}}));
  CHECK(read_shard() == std::vector<Pair>{{.line = 7, .source = "yes", .target = "ja"}});
  write_file("shard", documented_shard({{"src", "yes"}, {"tgt", "ja"}}, /*version=*/2));
  CHECK_THAT(error_of(read_shard), ContainsSubstring("shard format 2"));
}

TEST_CASE_METHOD(ScratchFolder, "any flipped bit or cut in a shard is detected") {
  write_shard({{.line = 1, .source = "one", .target = "eins"},
               {.line = 2, .source = "two", .target = "zwei"}});
  for (const std::string& damaged : damaged_copies(read_file("shard"))) {
    write_file("shard", damaged);
    CHECK_THROWS_AS(read_shard(), DataError);
  }
}

TEST_CASE_METHOD(ScratchFolder, "a shard that is not committed leaves no file") {
  {
    ShardWriter writer("shard");
    writer.add({1, "one", "eins"});
    writer.finish();
  }
  CHECK(list_files(".").empty());
}

TEST_CASE_METHOD(ScratchFolder, "an edited manifest is detected") {
  write_manifest("data", {.corpora = {{.name = "news", .pairs = 12}}});
  CHECK(read_manifest("data").corpora.at(0).pairs == 12);
  write_file("data.manifest.json", replace_all(read_file("data.manifest.json"), ": 12,", ": 13,"));
  CHECK_THAT(error_of([] { read_manifest("data"); }), ContainsSubstring("damaged"));
}

TEST_CASE("shards of format 1 open whole") {
  const Path prefix = source_dir() / "tests/fixtures/format-1/data";
  const StoredCorpus corpus(prefix, *read_manifest(prefix).find("train"));
  const auto sources = split_lines(read_file(prefix.parent_path() / "train.src"));
  const auto targets = split_lines(read_file(prefix.parent_path() / "train.tgt"));
  std::size_t seen = 0;
  for (std::size_t block = 0; block < corpus.blocks(); ++block) {
    for (const TextPair& pair : corpus.read_block(block)) {
      CHECK(pair ==
            TextPair{.line = seen + 1, .source = sources.at(seen), .target = targets.at(seen)});
      ++seen;
    }
  }
  CHECK(seen == sources.size());
}

}  // namespace
}  // namespace onmt::test
