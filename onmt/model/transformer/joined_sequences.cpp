#include "onmt/model/transformer/joined_sequences.h"

#include <algorithm>

#include "onmt/ops/base/record.h"
#include "onmt/runtime/device.h"

namespace onmt {
namespace {

// Each prompt keeps its last token to itself, because that row predicts the answer.
std::size_t common_start(const Sequences& prompts) {
  const auto tokens_of = [&](ops::RowRange prompt) {
    return std::span(prompts.ids).subspan(prompt.begin, prompt.count - 1);
  };
  std::span<const TokenId> common = tokens_of(prompts.ranges[0]);
  for (const ops::RowRange prompt : prompts.ranges)
    common = {common.begin(), std::ranges::mismatch(common, tokens_of(prompt)).in1};
  return prompts.ranges.size() > 1 ? common.size() : 0;
}

// For each of the layers' rows, its row in the whole sequences.
std::vector<std::int32_t> own_rows(std::span<const ops::RowRange> whole, std::size_t shared,
                                   std::size_t rows) {
  std::vector<std::int32_t> own;
  for (const ops::RowRange sequence : whole) {
    for (std::size_t row = sequence.begin + (own.empty() ? 0 : shared); row < sequence.end(); ++row)
      own.push_back(static_cast<std::int32_t>(row));
  }
  own.resize(rows, ops::RowSelection::kGap);
  return own;
}

}  // namespace

SharedStart::SharedStart(std::span<const ops::RowRange> whole, std::size_t length, std::size_t rows,
                         at::Device device)
    : length_(static_cast<std::int64_t>(length)),
      to_own_rows_(own_rows(whole, length, rows), static_cast<std::int64_t>(whole.back().end()),
                   device) {
  std::vector<std::int32_t> sources;
  std::vector<std::int32_t> copies;
  auto next = static_cast<std::int32_t>(length);
  for (const ops::RowRange sequence : whole) {
    for (std::int32_t position = 0; std::cmp_less(position, sequence.count); ++position) {
      if (position < length_) copies.push_back(static_cast<std::int32_t>(sources.size()));
      sources.push_back(position < length_ ? position : next++);
    }
  }
  sources_ = upload(sources, device);
  copies_ = upload(copies, device);
}

at::Tensor SharedStart::expand(const at::Tensor& rows) const {
  // Autograd's own backward function would add the copies in bf16, and on a GPU in any order.
  return ops::record(rows.detach().index_select(0, sources_), {rows}, /*trains_parameters=*/false,
                     [*this](const at::Tensor& gradient) -> ops::Operands {
                       const at::Tensor own = contract(gradient);
                       own.narrow(0, 0, length_)
                           .copy_(gradient.index_select(0, copies_)
                                      .unflatten(0, {-1, length_})
                                      .sum(0, /*keepdim=*/false, at::kFloat));
                       return {own};
                     });
}

JoinedSequences::JoinedSequences(const Pass& pass, bool may_share, std::size_t row_multiple,
                                 at::Device device) {
  const std::size_t start = may_share ? common_start(pass.source) : 0;
  // Each row's place among those of the source, followed by those of the target.
  std::vector<std::int32_t> origins;
  const auto add = [&](TokenId token, std::size_t position, std::size_t origin) {
    rows.ids.push_back(token);
    rows.positions.push_back(static_cast<std::int32_t>(position));
    origins.push_back(static_cast<std::int32_t>(origin));
  };
  for (std::size_t pair = 0; pair < pass.source.ranges.size(); ++pair) {
    const ops::RowRange prompt = pass.source.ranges[pair];
    const ops::RowRange answer = pass.target.ranges[pair];
    for (std::size_t at = pair == 0 ? 0 : start; at < prompt.count; ++at)
      add(pass.source.ids[prompt.begin + at], at, prompt.begin + at);
    // The prompt's last token takes the place of the target's start token.
    for (std::size_t at = 0; at < answer.count; ++at) {
      const std::size_t row = answer.begin + at;
      if (at > 0) add(pass.target.ids[row], prompt.count + at - 1, pass.source.ids.size() + row);
      predicting.push_back(static_cast<std::int32_t>(rows.ids.size() - 1));
    }
    rows.ranges.push_back({.begin = pair == 0 ? 0 : rows.ranges.back().end(),
                           .count = prompt.count + answer.count - 1});
  }
  rows.add_filler(row_multiple);
  origins.resize(rows.ids.size(), -1);
  predicting.resize(pass.target.ids.size(), ops::RowSelection::kGap);
  dropout = pass.dropout.source.followed_by(pass.dropout.target).of_rows(origins);
  if (start > 0) shared.emplace(rows.ranges, start, rows.ids.size(), device);
}

}  // namespace onmt
