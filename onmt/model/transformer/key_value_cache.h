#pragma once

#include <map>
#include <vector>

#include "onmt/model/decoding.h"

namespace onmt {

// Where one step of decoding writes and reads in the cache; the same in each layer.
struct CachedStep {
  std::vector<std::int32_t> new_rows;  // For each hypothesis's newest token.
  ops::CachedLayout self;
  ops::CachedLayout cross;
};

// A Transformer decoder's keys and values. Each source token has a row in every layer's table, and
// so has each token of a hypothesis. Hypotheses share the rows of their common start, and a row is
// free again when the last of them is dropped.
class KeyValueCache {
 public:
  // A table is [capacity, columns], with the type and device of `options`.
  KeyValueCache(std::size_t layers, std::int64_t columns, const at::TensorOptions& options,
                std::size_t heads);

  // Returns a row for each token of these new sentences.
  std::vector<std::int32_t> add_sources(const Sequences& source);

  // Gives each hypothesis a row for its token, and frees what none of them needs.
  const CachedStep& advance(const NextTokens& next);
  // Of the tokens of the last call.
  void write_positions(std::vector<std::int32_t>& positions) const;

  // Valid until the next call that takes rows.
  [[nodiscard]] const at::Tensor& table(std::size_t layer) const { return tables_[layer]; }

 private:
  // Of a hypothesis's row.
  struct Link {
    std::int32_t previous = kNoParent;
    std::int32_t holders = 0;  // Later rows, and live hypotheses that end here.
    std::size_t length = 0;    // Of the hypothesis up to here.
  };

  [[nodiscard]] Link& link(std::int32_t row) { return links_[static_cast<std::size_t>(row)]; }
  void make_room(std::size_t rows);
  std::int32_t take_row();
  void release(std::int32_t row);
  void lay_out_self();
  void lay_out_cross(const NextTokens& next);

  std::vector<at::Tensor> tables_;
  std::vector<Link> links_;
  std::vector<std::int32_t> free_rows_;
  std::map<std::int32_t, std::vector<std::int32_t>> sources_;  // Their rows, by sentence.
  std::int32_t sentences_added_ = 0;
  std::vector<std::int32_t> parent_rows_;
  CachedStep step_;
};

}  // namespace onmt
