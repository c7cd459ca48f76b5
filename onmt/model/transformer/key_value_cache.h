#pragma once

#include <map>
#include <vector>

#include "onmt/model/model.h"

// The keys and values that a Transformer's decoder keeps from one step of a search to the next.

namespace onmt {

// Where one step of decoding writes and reads in the cache; the same in each layer.
struct CachedStep {
  std::vector<std::int32_t> new_rows;       // For each hypothesis's newest token.
  std::vector<std::int32_t> previous_rows;  // For the token before that, or kNoParent.
  ops::CachedLayout self;      // It has no groups for an SSRU, which reads only the previous rows.
  ops::CachedLayout windowed;  // The same with only the keys within the window, if there is one.
  ops::CachedLayout cross;
};

// Each source token has a row in every layer's table, and so has each token of a hypothesis.
// Hypotheses share the rows of their common prefix, so nothing moves when a beam is reordered, and
// a row is free again when the last of them is dropped. One Decoding owns it, on one thread.
class KeyValueCache {
 public:
  // A table is [capacity, columns], with the type and device of `options`. `self` has no groups;
  // the other fields of both layouts are taken from it.
  KeyValueCache(std::size_t layers, std::int64_t columns, const at::TensorOptions& options,
                const ops::AttentionLayout& self, std::size_t window = 0,
                DecoderCell cell = DecoderCell::attention);

  // Returns a row for each token of these new sentences.
  std::vector<std::int32_t> add_sources(const Sequences& source);

  // A language model calls this instead. Each sentence's hypotheses will continue from the token
  // before its last. Sentences share rows as far as each starts like the one before it, and those
  // tokens are not returned. For the others, it returns the rows and adds them to `unread`.
  std::vector<std::int32_t> add_prompts(const Sequences& prompts, Sequences& unread);
  // The step for some of those rows. It replaces the last one, but moves no hypothesis.
  const CachedStep& step_for(std::span<const std::int32_t> rows);
  // Gives each hypothesis a row for its token, and frees what none of them needs.
  const CachedStep& advance(const NextTokens& next);
  // Writes the position of each token that the last call of advance was given.
  void write_positions(std::vector<std::int32_t>& positions) const;

  // Valid until the next call that takes rows.
  [[nodiscard]] const at::Tensor& table(std::size_t layer) const { return tables_[layer]; }

 private:
  // Chains the row of a hypothesis's token to that of the token before it.
  struct Link {
    std::int32_t previous = kNoParent;
    std::int32_t holders = 0;  // Later rows, and live hypotheses that end here.
    std::size_t length = 0;    // Of the hypothesis up to here.
  };

  [[nodiscard]] Link& link(std::int32_t row) { return links_[static_cast<std::size_t>(row)]; }
  void make_room(std::size_t rows);
  std::int32_t take_row();
  // Takes a row with one holder. The caller has counted it among the holders of `previous`.
  std::int32_t take_row_after(std::int32_t previous);
  void hold(std::int32_t row);
  // Drops one holder of the row, and frees it and its ancestors as far as they have none left.
  void release(std::int32_t row);
  void lay_out_cross(const NextTokens& next);

  std::vector<at::Tensor> tables_;
  std::vector<Link> links_;
  std::vector<std::int32_t> free_rows_;
  std::map<std::int32_t, std::vector<std::int32_t>> sources_;  // Each sentence's rows.
  // The row that each sentence with a prompt continues from, which it holds until it starts.
  std::map<std::int32_t, std::int32_t> prompt_ends_;
  std::vector<TokenId> last_prompt_;  // The cache holds its rows, for the next one to share.
  std::vector<std::int32_t> last_prompt_rows_;
  std::size_t window_;
  DecoderCell cell_;
  std::int32_t sentences_added_ = 0;
  std::vector<std::int32_t> newest_rows_;  // Of the live hypotheses.
  std::vector<std::int32_t> parent_rows_;  // A member so that a step allocates nothing.
  CachedStep step_;
};

}  // namespace onmt
