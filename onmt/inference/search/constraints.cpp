#include "onmt/inference/search/constraints.h"

#include <algorithm>
#include <bit>

namespace onmt {
namespace {

std::uint64_t lowest_bit(std::uint64_t bits) {
  return bits & (~bits + 1);
}

}  // namespace

ConstraintTrie::ConstraintTrie(std::span<const Constraint> constraints) {
  for (const Constraint& constraint : constraints) {
    const std::uint64_t bit = std::uint64_t{1} << lengths_.size();
    all_ |= bit;
    if (constraint.is_unique) unique_ |= bit;
    if (constraint.is_ordered) ordered_ |= bit;
    lengths_.push_back(0);
    for (const std::vector<TokenId>& form : constraint.forms) {
      lengths_.back() = std::max(lengths_.back(), form.size());
      std::uint32_t node = 0;
      for (const TokenId token : form) {
        if (child_of(node, token) == 0) {
          nodes_[node].children.emplace_back(token, static_cast<std::uint32_t>(nodes_.size()));
          nodes_.push_back({.depth = nodes_[node].depth + 1});
        }
        node = child_of(node, token);
        nodes_[node].leads_to |= bit;
      }
      nodes_[node].completes |= bit;
    }
  }
}

std::uint32_t ConstraintTrie::child_of(std::uint32_t node, TokenId token) const {
  for (const auto& [own, child] : nodes_[node].children) {
    if (own == token) return child;
  }
  return 0;
}

std::uint64_t ConstraintTrie::open_constraints(std::uint64_t met) const {
  return (all_ & ~met & ~ordered_) | lowest_bit(ordered_ & ~met);
}

std::size_t ConstraintTrie::progress(State state) const {
  const Node& node = nodes_[state.node];
  std::size_t tokens = (node.leads_to & open_constraints(state.met)) != 0 ? node.depth : 0;
  for (std::uint64_t rest = state.met; rest != 0; rest &= rest - 1)
    tokens += lengths_[static_cast<std::size_t>(std::countr_zero(rest))];
  return tokens;
}

std::optional<ConstraintTrie::State> ConstraintTrie::after(State state, TokenId token) const {
  const std::uint64_t open = open_constraints(state.met);
  for (const std::uint32_t from : {state.node, 0U}) {
    const std::uint32_t child = child_of(from, token);
    const Node& node = nodes_[child];
    if ((node.completes & open) != 0)
      return State{.met = state.met | lowest_bit(node.completes & open)};
    if ((node.completes & unique_) != 0) return std::nullopt;
    if ((node.leads_to & (open | unique_)) != 0) return State{.met = state.met, .node = child};
  }
  return State{.met = state.met};
}

std::vector<std::size_t> choose_by_progress(std::span<const std::size_t> progress,
                                            std::size_t count) {
  std::vector<std::size_t> chosen;
  const std::size_t for_leaders = count - (count / 4);
  for (std::size_t index = 0; index < progress.size() && chosen.size() < for_leaders; ++index) {
    if (chosen.empty() || progress[index] > progress[chosen.back()]) chosen.push_back(index);
  }
  for (std::size_t index = 0; index < progress.size() && chosen.size() < count; ++index) {
    if (std::ranges::count(chosen, index) == 0) chosen.push_back(index);
  }
  std::ranges::sort(chosen);
  return chosen;
}

}  // namespace onmt
