#include "onmt/preprocess/pair_selection.h"

#include <iterator>
#include <utility>
#include <vector>

#include "data/base/binary.h"
#include "data/base/checksum.h"
#include "data/storage/shard.h"

namespace onmt {
namespace {

constexpr std::size_t kChunkBytes = 1 << 20;
constexpr const char* kDamaged = "a scratch file is damaged";

// A set of numbers that is filled in any order and then asked in rising order. One range of them is
// in memory at a time.
class NumberSet {
 public:
  explicit NumberSet(const Path& folder) : ranges_(folder) {}

  void insert(std::uint64_t number) {
    std::string& unwritten = unwritten_[number / kRange];
    append_number(unwritten, static_cast<std::uint32_t>(number % kRange));
    if (unwritten.size() >= 1 << 16) ranges_.append(number / kRange, std::exchange(unwritten, ""));
  }

  bool contains(std::uint64_t number) {
    if (members_.empty() || number / kRange != range_) {
      range_ = number / kRange;
      members_.assign(kRange, false);
      const auto mark = [&](std::string_view chunk) {
        for (BinaryReader reader(chunk, kDamaged); !reader.at_end();) {
          members_.at(reader.number<std::uint32_t>()) = true;
        }
      };
      ranges_.for_each_chunk(range_, mark);
      mark(unwritten_[range_]);
    }
    return members_[number % kRange];
  }

 private:
  static constexpr std::uint64_t kRange = 1 << 24;

  SpillFile ranges_;
  std::map<std::uint64_t, std::string> unwritten_;
  std::uint64_t range_ = 0;
  std::vector<bool> members_;
};

PairKey key_of(const TextPair& pair, std::uint64_t seed) {
  const auto [high, low] = wide_checksum(pair.source, seed);
  PairKey key = wide_checksum(pair.target, high);
  key[1] ^= low;
  return key;
}

}  // namespace

void HeldOutPairs::offer(const TextPair& pair) {
  const PairKey key = key_of(pair, seed_);
  if (was_met_.size() == count_ && key > was_met_.rbegin()->first) return;
  was_met_.emplace(key, false);
  if (was_met_.size() > count_) was_met_.erase(std::prev(was_met_.end()));
}

std::optional<bool> HeldOutPairs::meet(const TextPair& pair) {
  const auto found = was_met_.find(key_of(pair, seed_));
  if (found == was_met_.end()) return std::nullopt;
  return !std::exchange(found->second, true);
}

PairSpool::PairSpool(const Path& folder, bool finds_duplicates) : folder_(folder), pairs_(folder) {
  if (finds_duplicates) keys_.emplace(folder);
}

void PairSpool::add(const TextPair& pair) {
  append_pair(unwritten_, pair, /*has_alignment=*/true);
  if (unwritten_.size() >= kChunkBytes) {
    pairs_.append(0, unwritten_);
    unwritten_.clear();
  }
  if (keys_) {
    const PairKey key = key_of(pair, 0);
    // A string holds 15 bytes without allocating.
    keys_->add(0, {reinterpret_cast<const char*>(key.data()), 15}, {.count = 1, .first = size_});
  }
  ++size_;
}

void PairSpool::replay(const std::function<void(const TextPair&, bool)>& visit) {
  NumberSet firsts(folder_);
  if (keys_) keys_->drain([&](std::string_view, KeyCount total) { firsts.insert(total.first); });
  std::uint64_t index = 0;
  const auto visit_chunk = [&](std::string_view chunk) {
    for (BinaryReader reader(chunk, kDamaged); !reader.at_end(); ++index) {
      visit({reader.number<std::uint64_t>(), reader.field(), reader.field(), reader.field()},
            keys_ && !firsts.contains(index));
    }
  };
  pairs_.for_each_chunk(0, visit_chunk);
  visit_chunk(unwritten_);
}

}  // namespace onmt
