#include "onmt/model/sequences.h"

#include <utility>

#include "data/base/random.h"

namespace onmt {

void Sequences::add(std::span<const TokenId> tokens, std::optional<TokenId> first) {
  const std::size_t begin = ids.size();
  if (first) ids.push_back(*first);
  ids.insert(ids.end(), tokens.begin(), tokens.end());
  for (std::int32_t position = 0; positions.size() < ids.size(); ++position)
    positions.push_back(position);
  ranges.push_back({.begin = begin, .count = ids.size() - begin});
}

void Sequences::add_filler(std::size_t row_multiple) {
  const std::size_t rows = (ids.size() + row_multiple - 1) / row_multiple * row_multiple;
  ids.resize(rows, 0);
  positions.resize(rows, 0);
}

SequenceDropout::SequenceDropout(const Sequences& sequences, std::span<const std::uint64_t> keys,
                                 DropoutRates rates)
    : rates_(rates) {
  std::vector<std::uint32_t> row_keys(sequences.ids.size(), 0);
  for (std::size_t sequence = 0; sequence < keys.size(); ++sequence) {
    Random random(keys[sequence]);
    const ops::RowRange rows = sequences.ranges[sequence];
    for (std::size_t row = rows.begin; row < rows.end(); ++row) {
      row_keys[row] = static_cast<std::uint32_t>(random.next());
    }
  }
  row_keys_ = std::make_shared<const ops::RowKeys>(std::move(row_keys));
}

SequenceDropout SequenceDropout::followed_by(const SequenceDropout& other) const {
  if (!row_keys_) return *this;
  std::vector<std::uint32_t> keys = row_keys_->values;
  keys.insert(keys.end(), other.row_keys_->values.begin(), other.row_keys_->values.end());
  SequenceDropout both = *this;
  both.row_keys_ = std::make_shared<const ops::RowKeys>(std::move(keys));
  return both;
}

SequenceDropout SequenceDropout::of_rows(std::span<const std::int32_t> rows) const {
  if (!row_keys_) return *this;
  std::vector<std::uint32_t> keys;
  keys.reserve(rows.size());
  for (const std::int32_t row : rows)
    keys.push_back(row < 0 ? 0 : row_keys_->values[static_cast<std::size_t>(row)]);
  SequenceDropout part = *this;
  part.row_keys_ = std::make_shared<const ops::RowKeys>(std::move(keys));
  return part;
}

}  // namespace onmt
