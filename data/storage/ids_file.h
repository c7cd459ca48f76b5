#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "data/encoded_pairs.h"
#include "data/base/sides.h"
#include "data/storage/block_file.h"

// A shard's pairs after transforms, as ids, block for block. The file is disposable: a release may
// change its layout, and writes it anew.
namespace onmt {

// `drop_reason` is empty for a pair that the transforms keep.
using IdsVisitor = std::function<void(const EncodedPair& pair, std::string_view drop_reason)>;

void append_ids(std::string& block, const EncodedPair& pair, std::string_view drop_reason);

Path ids_path(const Path& shard);

// `fingerprint` stands for all that decides the ids, beside the shard.
BlockFileWriter create_ids_file(const BlockFileReader& shard, const std::string& fingerprint);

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
