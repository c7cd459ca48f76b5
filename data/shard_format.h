#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// What the shard writer and reader share. docs/shard-format.md gives the bytes.
namespace onmt {

inline constexpr std::string_view kShardMagic = "ONMTSHRD";
inline constexpr std::uint32_t kShardVersion = 1;
inline constexpr std::string_view kSourceColumn = "src";
inline constexpr std::string_view kTargetColumn = "tgt";

struct TextPair {
  std::uint64_t line = 0;  // In the original files, from 1.
  std::string source;
  std::string target;

  bool operator==(const TextPair&) const = default;
};

// One entry of a shard's index.
struct BlockEntry {
  std::uint64_t offset = 0;
  std::uint32_t bytes = 0;
  std::uint32_t pairs = 0;
  std::uint64_t checksum = 0;
};

inline constexpr std::size_t kBlockEntryBytes = 24;
inline constexpr std::size_t kShardFooterBytes = 24;

}  // namespace onmt
