#include "onmt/preprocess/dump.h"

#include "data/base/atomic_file.h"
#include "data/base/paths.h"
#include "onmt/log/log.h"
#include "onmt/preprocess/pair_encoder.h"
#include "onmt/preprocess/shards.h"

namespace onmt {
namespace {

constexpr std::uint64_t kPrintedSamples = 10;
constexpr std::uint64_t kWrittenSamples = 1000;

void dump_samples_of(const Corpus& corpus, const Vocabularies& vocabularies, std::uint64_t wanted,
                     const Path& prefix, File& output) {
  PairEncoder encoder(corpus.options.pipeline, vocabularies);
  BothSides<AtomicFile> files{AtomicFile(with_suffix(prefix, ".src")),
                              AtomicFile(with_suffix(prefix, ".tgt"))};
  std::uint64_t dumped = 0;
  const auto dump = [&](const EncodedPair& pair, std::string_view drop_reason) {
    if (!drop_reason.empty() || dumped == wanted) return;
    const std::string source = join_tokens(vocabularies.source.decode(pair.source));
    const std::string target = join_tokens(vocabularies.target.decode(pair.target));
    files.source.write(source + '\n');
    files.target.write(target + '\n');
    if (++dumped > kPrintedSamples) return;
    output.write(fmt::format("{}\t{}\t{}\t{}\n", log::printable(corpus.options.name), pair.line,
                             source, target));
  };
  for (std::size_t block = 0; block < corpus.stored.blocks() && dumped < wanted; ++block) {
    encoder.encode(corpus.stored.read_block(block).pairs,
                   corpus.training_key(/*seed=*/0, /*pass=*/0), dump);
  }
  for (const Side side : kSides) files[side].commit();
  log::info("Wrote {} pairs to {}.src and .tgt", dumped, prefix.string());
}

}  // namespace

void dump_pairs(const StoredCorpus& corpus, File& output) {
  for (std::size_t block = 0; block < corpus.blocks(); ++block) {
    std::string text;
    for (const TextPair& pair : corpus.read_block(block)) {
      text.append(pair.source).append("\t").append(pair.target).append("\n");
    }
    output.write(text);
  }
}

void dump_samples(const DataOptions& data, const std::vector<Corpus>& corpora,
                  const Vocabularies& vocabularies, File& output) {
  const File lock = lock_save_data(data);
  const std::uint64_t sample_pairs = data.vocabulary.sample_pairs;
  for (const Corpus& corpus : corpora) {
    const Path prefix =
        folder_of(data.save_data) / "sample" / (file_name_part(corpus.options.name) + ".sample");
    require_writable_folder(prefix, "dump_samples");
    dump_samples_of(corpus, vocabularies, sample_pairs > 0 ? sample_pairs : kWrittenSamples, prefix,
                    output);
  }
}

}  // namespace onmt
