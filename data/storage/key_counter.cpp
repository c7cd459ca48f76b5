#include "data/storage/key_counter.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "data/base/binary.h"
#include "data/base/checksum.h"
#include "data/base/random.h"

namespace onmt {
namespace {

constexpr std::size_t kParts = 256;
constexpr std::size_t kMeanKeyBytes = 24;  // A table of longer keys is spilled sooner.
// So that even the longest keys fit a few at a time, and dividing them comes to an end.
constexpr std::size_t kFewestKeys = 4;

}  // namespace

void SpillFile::append(std::size_t part, std::string_view chunk) {
  if (chunk.empty()) return;
  const std::scoped_lock lock(mutex_);
  if (!file_) file_ = File::nameless(folder_);
  file_->write(chunk);
  chunks_.resize(std::max(chunks_.size(), part + 1));
  chunks_[part].push_back({.offset = size_, .bytes = chunk.size()});
  size_ += chunk.size();
}

void SpillFile::for_each_chunk(std::size_t part,
                               const std::function<void(std::string_view)>& visit) const {
  if (!file_ || part >= chunks_.size()) return;
  for (const auto& [offset, bytes] : chunks_[part]) visit(file_->read_at(offset, bytes));
}

// Aligned, so that workers share no cache line.
struct alignas(64) KeyCounter::Table {
  absl::flat_hash_map<std::string, KeyCount> counts;
  std::size_t key_bytes = 0;
};

KeyCounter::KeyCounter(Path folder, std::size_t workers, std::size_t keys_in_memory)
    : folder_(std::move(folder)),
      keys_in_memory_(keys_in_memory),
      keys_per_table_(keys_in_memory / workers),
      tables_(workers),
      spilled_(folder_) {}

KeyCounter::~KeyCounter() = default;

void KeyCounter::add(std::size_t worker, std::string_view key, KeyCount occurrences) {
  Table& table = tables_[worker];
  const auto [entry, is_new] = table.counts.try_emplace(key, occurrences);
  if (!is_new) {
    entry->second.count += occurrences.count;
    entry->second.first = std::min(entry->second.first, occurrences.first);
    return;
  }
  table.key_bytes += key.size();
  const std::size_t keys = table.counts.size();
  if (keys > kFewestKeys && std::max(keys, table.key_bytes / kMeanKeyBytes) >= keys_per_table_) {
    spill(table);
  }
}

void KeyCounter::spill(Table& table) {
  std::array<std::string, kParts> parts;
  for (const auto& [key, total] : table.counts) {
    std::string& part = parts[derive_key(checksum(key), {depth_}) % kParts];
    append_field(part, key);
    append_number(part, total.count);
    append_number(part, total.first);
  }
  // Unlike clear, this keeps the table's memory.
  table.counts.erase(table.counts.begin(), table.counts.end());
  table.key_bytes = 0;
  for (std::size_t part = 0; part < kParts; ++part) spilled_.append(part, parts[part]);
}

// NOLINTNEXTLINE(misc-no-recursion): each level divides the keys by kParts.
void KeyCounter::drain(const std::function<void(std::string_view, KeyCount)>& visit) {
  for (; tables_.size() > 1; tables_.pop_back()) {
    for (const auto& [key, total] : tables_.back().counts) add(0, key, total);
  }
  if (spilled_.parts() > 0) spill(tables_[0]);
  for (const auto& [key, total] : tables_[0].counts) visit(key, total);
  tables_.clear();
  for (std::size_t part = 0; part < spilled_.parts(); ++part) {
    KeyCounter of_part(folder_, 1, keys_in_memory_);
    of_part.depth_ = depth_ + 1;
    spilled_.for_each_chunk(part, [&](std::string_view chunk) {
      for (BinaryReader reader(chunk, "a scratch file is damaged"); !reader.at_end();) {
        const std::string_view key = reader.field();
        of_part.add(0, key, {reader.number<std::uint64_t>(), reader.number<std::uint64_t>()});
      }
    });
    of_part.drain(visit);
  }
}

}  // namespace onmt
