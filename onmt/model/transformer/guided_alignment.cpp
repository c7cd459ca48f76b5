#include "onmt/model/transformer/guided_alignment.h"

#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "onmt/ops/base/record.h"
#include "onmt/ops/dispatch.h"
#include "onmt/runtime/device.h"

namespace onmt {
namespace {

constexpr double kLeastProbability = 1e-18;
constexpr std::int64_t kPieceRows = 32;

// A chunk takes some forty operators, so it is large where launching those is costly.
std::int64_t most_chunk_bytes(const ops::Footprint& footprint) {
  return footprint.joins_batches ? 64 << 20 : 2 << 20;
}

// Consecutive target tokens of one pair, with all its source tokens.
struct GuidedPiece {
  std::span<const TokenLink> links;
  std::int64_t first_token = 0;
  std::int64_t first_row = 0;
  std::int64_t rows = 0;
  std::int64_t first_key = 0;
  std::int64_t keys = 0;
};

// Some pieces, padded to one size.
struct ChunkShape {
  std::int64_t pieces = 0;
  std::int64_t rows = 0;
  std::int64_t keys = 0;

  [[nodiscard]] ChunkShape with(const GuidedPiece& piece) const {
    return {pieces + 1, std::max(rows, piece.rows), std::max(keys, piece.keys)};
  }
  // Two tensors of each head's scores and five of their means; and for each query and key an
  // index, and three copies of it or of its gradient.
  [[nodiscard]] std::int64_t bytes(std::int64_t heads, std::int64_t head_width) const {
    const std::int64_t numbers =
        (rows * keys * ((2 * heads) + 5)) + ((rows + keys) * ((3 * heads * head_width) + 4));
    return pieces * numbers * std::int64_t{sizeof(float)};
  }
};

class GuidedLoss {
 public:
  GuidedLoss(const at::Tensor& query, const at::Tensor& key_values,
             const ops::AttentionLayout& layout, const AlignmentGuide& guide)
      : query_(query.detach()),
        key_values_(key_values.detach()),
        heads_(guide.heads),
        head_width_(query.size(1) / static_cast<std::int64_t>(layout.heads)),
        score_scale_(layout.is_scaled ? 1 / std::sqrt(static_cast<double>(head_width_)) : 1),
        loss_scale_(guide.scale) {
    for (std::size_t pair = 0; pair < guide.links.size(); ++pair) {
      const ops::AttentionGroup& group = layout.groups[pair];
      std::int64_t linked = 0;
      for (const TokenLink& link : guide.links[pair])
        linked = std::max<std::int64_t>(linked, link.target_end);
      for (std::int64_t token = 0; token < linked; token += kPieceRows) {
        pieces_.push_back({.links = guide.links[pair],
                           .first_token = token,
                           .first_row = static_cast<std::int64_t>(group.queries.begin) + token,
                           .rows = std::min(kPieceRows, linked - token),
                           .first_key = static_cast<std::int64_t>(group.keys.begin),
                           .keys = static_cast<std::int64_t>(group.keys.count)});
      }
    }
  }

  // Returns the loss. If `gradients` are defined, it adds to those of the query and the keys.
  [[nodiscard]] ops::PendingSum run(const ops::Operands& gradients) const {
    const std::int64_t most_bytes = most_chunk_bytes(ops::backend_of(query_).footprint);
    ops::PendingSum loss;
    for (std::span<const GuidedPiece> rest = pieces_; !rest.empty();) {
      ChunkShape shape = ChunkShape().with(rest[0]);
      for (const GuidedPiece& next : rest.subspan(1)) {
        if (shape.with(next).bytes(heads_, head_width_) > most_bytes) break;
        shape = shape.with(next);
      }
      const auto count = static_cast<std::size_t>(shape.pieces);
      loss += run_chunk(describe(rest.first(count), shape), gradients);
      rest = rest.subspan(count);
    }
    return loss;
  }

  [[nodiscard]] at::Tensor zero_key_gradient() const { return at::zeros_like(key_values_); }

 private:
  // Padding repeats a piece's last row and key, whose gradients it leaves as they are.
  struct Chunk {
    ChunkShape shape;
    at::Tensor query_rows;  // [pieces * rows]
    at::Tensor key_rows;    // [pieces * keys]
    at::Tensor key_mask;    // [pieces, 1, 1, keys]: 0, or minus infinity for padding.
    at::Tensor wanted;      // [pieces, 1, rows, keys]; a row sums to 1, or to 0 without links.
  };

  [[nodiscard]] Chunk describe(std::span<const GuidedPiece> pieces, ChunkShape shape) const {
    std::vector<std::int32_t> query_rows;
    std::vector<std::int32_t> key_rows;
    const at::Tensor mask = at::zeros({shape.pieces, 1, 1, shape.keys}, at::kFloat);
    const at::Tensor linked = at::zeros({shape.pieces, 1, shape.rows, shape.keys}, at::kFloat);
    for (std::int64_t index = 0; const GuidedPiece& piece : pieces) {
      for (std::int64_t row = 0; row < shape.rows; ++row)
        query_rows.push_back(
            static_cast<std::int32_t>(piece.first_row + std::min(row, piece.rows - 1)));
      for (std::int64_t key = 0; key < shape.keys; ++key)
        key_rows.push_back(
            static_cast<std::int32_t>(piece.first_key + std::min(key, piece.keys - 1)));
      std::fill_n(mask.data_ptr<float>() + (index * shape.keys) + piece.keys,
                  shape.keys - piece.keys, -std::numeric_limits<float>::infinity());
      float* const matrix = linked.data_ptr<float>() + (index++ * shape.rows * shape.keys);
      for (const TokenLink& link : piece.links) {
        const std::int64_t end = std::min(link.target_end - piece.first_token, piece.rows);
        for (auto row = std::max<std::int64_t>(link.target_begin - piece.first_token, 0); row < end;
             ++row)
          std::fill_n(matrix + (row * shape.keys) + link.source_begin,
                      link.source_end - link.source_begin, 1.0F);
      }
    }
    const at::Device device = query_.device();
    const at::Tensor wanted = upload(linked, device);
    wanted.div_(wanted.sum(-1, /*keepdim=*/true).clamp_min_(1));
    return {.shape = shape,
            .query_rows = upload(query_rows, device),
            .key_rows = upload(key_rows, device),
            .key_mask = upload(mask, device),
            .wanted = wanted};
  }

  [[nodiscard]] at::Tensor guided_columns(const at::Tensor& matrix) const {
    return matrix.narrow(1, 0, heads_ * head_width_);
  }

  [[nodiscard]] ops::PendingSum run_chunk(const Chunk& chunk,
                                          const ops::Operands& gradients) const {
    // Returns [pieces, heads, rows or keys, head width] in fp32.
    const auto gather = [&](const at::Tensor& matrix, const at::Tensor& rows) {
      const at::Tensor taken = guided_columns(matrix).index_select(0, rows).to(at::kFloat);
      return taken.view({chunk.shape.pieces, -1, heads_, head_width_}).transpose(1, 2).contiguous();
    };
    const auto scatter = [&](const at::Tensor& part, const at::Tensor& rows,
                             const at::Tensor& into) {
      guided_columns(into).index_add_(
          0, rows, part.transpose(1, 2).reshape({rows.size(0), -1}).to(into.scalar_type()));
    };
    const at::Tensor queries = gather(query_, chunk.query_rows);
    const at::Tensor keys = gather(key_values_, chunk.key_rows);
    // [pieces, heads, rows, keys]
    const at::Tensor probabilities =
        queries.matmul(keys.transpose(2, 3)).mul_(score_scale_).add_(chunk.key_mask).softmax(-1);
    const at::Tensor mean = probabilities.mean(1, /*keepdim=*/true).clamp_min_(kLeastProbability);
    ops::PendingSum loss(mean.log().mul_(chunk.wanted).sum().to(at::kDouble).neg_());
    if (!gradients[0].defined()) return loss;

    // A head's probability times the loss's derivative by it, and then that of the softmax.
    const at::Tensor weighed =
        probabilities.mul(chunk.wanted.div(mean).mul_(mean.gt(kLeastProbability)));
    const at::Tensor of_scores =
        weighed.addcmul_(probabilities, weighed.sum(-1, /*keepdim=*/true), -1)
            .mul_(-loss_scale_ * score_scale_ / static_cast<double>(heads_));
    scatter(of_scores.matmul(keys), chunk.query_rows, gradients[0]);
    scatter(of_scores.transpose(2, 3).matmul(queries), chunk.key_rows, gradients[1]);
    return loss;
  }

  at::Tensor query_;
  at::Tensor key_values_;
  std::int64_t heads_;
  std::int64_t head_width_;
  double score_scale_;
  double loss_scale_;
  std::vector<GuidedPiece> pieces_;  // They point into the guide.
};

}  // namespace

std::int64_t AlignmentGuide::linked_tokens() const {
  std::int64_t tokens = 0;
  for (std::vector<TokenLink> of_pair : links) {
    std::ranges::sort(of_pair, {}, &TokenLink::target_begin);
    for (std::int32_t counted = 0; const TokenLink& link : of_pair) {
      tokens += std::max(link.target_end - std::max(link.target_begin, counted), 0);
      counted = std::max(counted, link.target_end);
    }
  }
  return tokens;
}

at::Tensor guide_attention(const at::Tensor& query, const at::Tensor& key_values,
                           const ops::AttentionLayout& layout,
                           const std::shared_ptr<AlignmentGuide>& guide) {
  GuidedLoss loss(query, key_values, layout, *guide);
  if (guide->scale == 0) {
    guide->loss = loss.run({});
    return query;
  }
  return ops::record(query, {query, key_values}, /*trains_parameters=*/false,
                     [guide, guided = std::move(loss)](const at::Tensor& gradient) {
                       ops::Operands gradients{gradient.clone(), guided.zero_key_gradient()};
                       guide->loss = guided.run(gradients);
                       return gradients;
                     });
}

std::uint64_t guide_scratch_bytes(const PassMemory& pass, const MicroBatchShape& shape) {
  const auto longest = static_cast<std::int64_t>(shape.longest_target);
  const auto bytes_of = [&](std::int64_t pieces) {
    return ChunkShape{pieces, std::min(longest, kPieceRows),
                      static_cast<std::int64_t>(shape.longest_source)}
        .bytes(pass.guided_heads, pass.model.head_width());
  };
  const auto all = static_cast<std::int64_t>(shape.pairs + (shape.target_rows / kPieceRows));
  const std::int64_t chunk =
      std::max(bytes_of(1), std::min(bytes_of(all), most_chunk_bytes(pass.footprint)));
  return static_cast<std::uint64_t>(chunk + (chunk / 8));  // The allocator rounds up.
}

}  // namespace onmt
