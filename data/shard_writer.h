#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "data/atomic_file.h"
#include "data/shard_format.h"

namespace onmt {

// Writes one shard, holding one block and the index in memory.
class ShardWriter {
 public:
  explicit ShardWriter(const Path& path);

  // Neither side may be longer than kMaxLineBytes.
  void add(std::uint64_t line, std::string_view source, std::string_view target);

  [[nodiscard]] std::uint64_t pairs() const { return pairs_; }

  // Completes the file under its temporary name and returns the digest of its content.
  std::uint64_t finish();
  // Gives a finished shard its name. Without this call it is removed.
  void commit() { file_.commit(); }

 private:
  void write_block();

  AtomicFile file_;
  std::string header_;
  std::string block_;
  std::string index_;
  std::uint32_t block_pairs_ = 0;
  std::uint64_t pairs_ = 0;
  std::uint64_t offset_ = 0;
};

}  // namespace onmt
