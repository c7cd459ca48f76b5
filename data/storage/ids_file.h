#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "data/base/sides.h"
#include "data/batching.h"
#include "data/storage/block_file.h"

// Stores a shard's pairs as ids after the transforms, with the same blocks as the shard. The file
// is a cache: a release may change its layout, and then writes it again.
namespace onmt {

// `drop_reason` is empty for a pair that the transforms keep.
using IdsVisitor = std::function<void(const EncodedPair& pair, std::string_view drop_reason)>;

void append_ids(std::string& block, const EncodedPair& pair, std::string_view drop_reason);

Path ids_path(const Path& shard);

// `fingerprint` identifies everything but the shard that the ids depend on: the transforms, the
// vocabularies and the release.
BlockFileWriter create_ids_file(const BlockFileReader& shard, const std::string& fingerprint);

// Reads the ids of one shard. Threads may share it.
class IdsReader {
 public:
  // Throws DataError or IoError if the file is missing, damaged, or made from something else.
  IdsReader(const BlockFileReader& shard, const std::string& fingerprint,
            BothSides<TokenId> vocabulary_sizes);

  // Visits the pairs from `begin` to before `end`. Safe from several threads.
  void read(std::size_t block, std::uint32_t begin, std::uint32_t end,
            const IdsVisitor& visit) const;

 private:
  BlockFileReader file_;
  BothSides<TokenId> vocabulary_sizes_;
};

}  // namespace onmt
