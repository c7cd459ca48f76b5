#include "onmt/inference/engine/alignment.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

namespace onmt {
namespace {

std::size_t most_attended(const AttentionMatrix& attention, std::size_t token) {
  const std::span<const float> row = attention.row(token);
  return static_cast<std::size_t>(std::ranges::max_element(row) - row.begin());
}

}  // namespace

std::vector<AttentionMatrix> of_first_columns(std::span<const AttentionMatrix> views,
                                              std::size_t columns) {
  std::vector<AttentionMatrix> narrowed;
  for (const AttentionMatrix& view : views) {
    AttentionMatrix& kept = narrowed.emplace_back(AttentionMatrix{.columns = columns});
    for (std::size_t token = 0; token * view.columns < view.weights.size(); ++token)
      std::ranges::copy(view.row(token).first(columns), std::back_inserter(kept.weights));
  }
  return narrowed;
}

Tokens replace_unknown(const Tokens& tokens, std::string_view unknown,
                       const AttentionMatrix& attention, std::span<const std::string> source,
                       const PhraseTable& table) {
  Tokens replaced;
  for (std::size_t index = 0; index < tokens.size(); ++index) {
    if (tokens[index] != unknown) {
      replaced.push_back(tokens[index]);
      continue;
    }
    const std::string& original = source[most_attended(attention, index)];
    if (const auto entry = table.find(original); entry != table.end()) {
      replaced.insert(replaced.end(), entry->second.begin(), entry->second.end());
    } else {
      replaced.push_back(original);
    }
  }
  return replaced;
}

std::vector<std::pair<std::size_t, std::size_t>> align(const AttentionMatrix& attention) {
  std::vector<std::pair<std::size_t, std::size_t>> pairs;
  for (std::size_t token = 0; token * attention.columns < attention.weights.size(); ++token)
    pairs.emplace_back(most_attended(attention, token), token);
  std::ranges::sort(pairs);
  return pairs;
}

void tabulate_attention(const AttentionMatrix& attention, std::span<const std::string> source,
                        const Tokens& target, std::vector<std::string>& lines) {
  lines.emplace_back(10, ' ');
  for (const std::string& token : source) lines.back() += fmt::format(" {:>10.10}", token);
  for (std::size_t token = 0; token < target.size(); ++token) {
    lines.push_back(fmt::format("{:>10.10}", target[token]));
    const std::size_t starred = most_attended(attention, token);
    for (std::size_t column = 0; const float weight : attention.row(token))
      lines.back() += fmt::format(" {}{:.7f}", column++ == starred ? '*' : ' ', weight);
  }
}

bool has_loop(std::span<const std::string> tokens) {
  constexpr std::size_t kLongestPeriod = 20;
  for (std::size_t period = 1; period <= kLongestPeriod && 3 * period <= tokens.size(); ++period) {
    const std::size_t needed = std::max<std::size_t>(3 * period, 8) - period;
    std::size_t repeated = 0;
    for (std::size_t index = period; index < tokens.size(); ++index) {
      repeated = tokens[index] == tokens[index - period] ? repeated + 1 : 0;
      if (repeated == needed) return true;
    }
  }
  return false;
}

}  // namespace onmt
