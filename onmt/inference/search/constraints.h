#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "onmt/inference/search/hypothesis.h"

// Lexically constrained search: how far a hypothesis has come with the phrases that it must have,
// and which hypotheses are worth keeping.
namespace onmt {

// A trie of all forms of a job's constraints. It keeps no reference to them.
class ConstraintTrie {
 public:
  struct State {
    std::uint64_t met = 0;   // A bit for each constraint.
    std::uint32_t node = 0;  // The start of a form that the hypothesis ends in; 0 is none.
  };

  // At most kMostConstraints.
  explicit ConstraintTrie(std::span<const Constraint> constraints);

  [[nodiscard]] bool has_all(State state) const { return state.met == all_; }
  // The number of tokens that are done. A constraint that is met counts as its longest form.
  [[nodiscard]] std::size_t progress(State state) const;
  [[nodiscard]] std::size_t full_progress() const { return progress({.met = all_}); }

  // Nothing if the token would complete a unique constraint a second time, or out of its turn.
  [[nodiscard]] std::optional<State> after(State state, TokenId token) const;
  // Visits each token that goes on with a form that has been begun, or else that begins one.
  template <class Visit>
  void for_each_helpful_token(State state, const Visit& visit) const {
    const std::uint64_t open = open_constraints(state.met);
    const Node& from = nodes_[(nodes_[state.node].leads_to & open) != 0 ? state.node : 0];
    for (const auto& [token, child] : from.children) {
      if ((nodes_[child].leads_to & open) != 0) visit(token);
    }
  }

 private:
  struct Node {
    std::vector<std::pair<TokenId, std::uint32_t>> children;
    std::size_t depth = 0;
    std::uint64_t leads_to = 0;   // The constraints with a form that passes or ends here.
    std::uint64_t completes = 0;  // Those with one that ends here.
  };

  // 0 if there is none.
  [[nodiscard]] std::uint32_t child_of(std::uint32_t node, TokenId token) const;
  // Those that may be met next.
  [[nodiscard]] std::uint64_t open_constraints(std::uint64_t met) const;

  std::vector<Node> nodes_{1};
  std::vector<std::size_t> lengths_;
  std::uint64_t all_ = 0;
  std::uint64_t unique_ = 0;
  std::uint64_t ordered_ = 0;
};

// Takes the progress of each candidate, from the likeliest to the least likely, and returns the
// indices of the `count` to keep, in rising order. Those that have come further than every likelier
// one get most places. So a phrase that costs probability stays in the beam, but only at the best
// position that has been found for it.
std::vector<std::size_t> choose_by_progress(std::span<const std::size_t> progress,
                                            std::size_t count);

}  // namespace onmt
