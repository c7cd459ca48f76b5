#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "data/vocabulary.h"
#include "onmt/model/spec.h"
#include "onmt/ops/base/types.h"

// The token sequences that go through a model together, and the keys of their dropout.

namespace onmt {

// Token sequences end to end, one token a row, with no padding between them. Filler rows may follow
// the last; they take no part in attention or the loss.
struct Sequences {
  std::vector<TokenId> ids;
  std::vector<std::int32_t> positions;  // Of each row in its sequence.
  std::vector<ops::RowRange> ranges;    // Of each sequence.

  // The sequence is `first`, if there is one, and then `tokens`. It is not empty.
  void add(std::span<const TokenId> tokens, std::optional<TokenId> first = std::nullopt);
  // Adds filler until the number of rows is a multiple of this.
  void add_filler(std::size_t row_multiple);
};

// Gives the dropout for the rows of one Sequences at each site, which is a number for a place in a
// model that drops. The default drops nothing. It is a value whose copies any thread may use.
class SequenceDropout {
 public:
  SequenceDropout() = default;
  // One key per sequence. A token's masks depend on its sequence's key and its position alone.
  SequenceDropout(const Sequences& sequences, std::span<const std::uint64_t> keys,
                  DropoutRates rates);

  // The dropout for a matrix that is made of those rows. A negative index stands for filler.
  [[nodiscard]] SequenceDropout of_rows(std::span<const std::int32_t> rows) const;

  // The dropout for these rows and then the other's, which has the same rates.
  [[nodiscard]] SequenceDropout followed_by(const SequenceDropout& other) const;

  [[nodiscard]] bool has_any_rate() const {
    return rates_.residual > 0 || rates_.attention > 0 || rates_.activation > 0;
  }
  [[nodiscard]] ops::Dropout residual(std::uint32_t site) const {
    return at(rates_.residual, site);
  }
  [[nodiscard]] ops::Dropout attention(std::uint32_t site) const {
    return at(rates_.attention, site);
  }
  [[nodiscard]] ops::Dropout activation(std::uint32_t site) const {
    return at(rates_.activation, site);
  }
  // With a rate that the caller chooses. Outside training it drops nothing.
  [[nodiscard]] ops::Dropout with_rate(double rate, std::uint32_t site) const {
    return at(row_keys_ ? rate : 0, site);
  }

 private:
  [[nodiscard]] ops::Dropout at(double rate, std::uint32_t site) const {
    return {.rate = rate, .site = site, .row_keys = row_keys_};
  }

  DropoutRates rates_;
  std::shared_ptr<const ops::RowKeys> row_keys_;
};

}  // namespace onmt
