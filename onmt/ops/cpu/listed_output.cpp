#include "onmt/ops/cpu/listed_output.h"

#include <ATen/ops/tensor.h>

#include <algorithm>

#include "onmt/ops/cpu/backend.h"
#include "onmt/ops/cpu/kernels/kernels.h"
#include "onmt/ops/cpu/kernels/tensor_view.h"
#include "onmt/runtime/workspace.h"

namespace onmt::ops::cpu {

ListedOutput::ListedOutput(const Linear& layer, std::span<const std::int32_t> common)
    : layer_(layer),
      words_(layer.weight->packed->words()),
      common_tokens_(at::tensor(at::ArrayRef(common.data(), common.size()))),
      common_weight_(layer.weight->packed->select(words_, common_tokens_)) {
  if (layer.bias != nullptr) common_bias_ = layer.bias->value.index_select(0, common_tokens_);
}

void ListedOutput::best_tokens(const at::Tensor& hidden, std::span<const ListedRows> sentences,
                               std::span<const TokenRule> rules,
                               std::span<ScoredToken> best) const {
  std::ranges::fill(best, ScoredToken{});
  const at::Tensor input = hidden.contiguous();
  const at::Tensor carried = new_matrix(input.size(0), kCarriedFloats);
  common_weight_.apply_in_slices(
      input, view(common_bias_), kBlockColumns, [&](const Matrix& logits, std::size_t first) {
        find_best_tokens({.scores = logits,
                          .first_token = first,
                          .tokens = common_tokens_.const_data_ptr<std::int32_t>() + first,
                          .is_last = false,
                          .carried = view(carried)},
                         rules, best);
      });

  const auto prepared = layer_.weight->packed->prepare(input, view_of(layer_.bias), /*relu=*/false);
  const at::Tensor room = new_matrix(input.size(0), kBlockColumns);
  const auto* words = static_cast<const std::uint32_t*>(words_.const_data_ptr());
  const std::size_t places = best.size() / rules.size();
  const auto finish = [&](const ListedRows& sentence) {
    const RowRange rows = sentence.rows;
    // A sentence without tokens of its own gets one empty slice, which completes its softmax.
    for (std::size_t first = 0; first == 0 || first < sentence.tokens.size();
         first += kBlockColumns) {
      const std::size_t left = sentence.tokens.size() - first;
      const auto tokens = sentence.tokens.subspan(first, std::min(left, kBlockColumns));
      const Matrix logits = view(room).part(rows, {.count = tokens.size()});
      listed_gemm(logits, prepared.product, rows.begin, words, tokens);
      find_best_tokens({.scores = logits,
                        .first_token = static_cast<std::size_t>(common_weight_.outputs()) + first,
                        .tokens = tokens.data(),
                        .is_last = left <= kBlockColumns,
                        .carried = view(carried).of_rows(rows)},
                       rules.subspan(rows.begin, rows.count),
                       best.subspan(rows.begin * places, rows.count * places));
    }
  };
  parallel_for(sentences.size(), 2, [&](std::size_t begin, std::size_t end) {
    std::ranges::for_each(sentences.subspan(begin, end - begin), finish);
  });
}

}  // namespace onmt::ops::cpu
