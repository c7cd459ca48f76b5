#pragma once

#include "onmt/ops/cuda/kernels/common.cuh"

// Attention without tensor cores, for fp32, position biases and heads of any width. A block takes
// one head of one sentence in tiles of 32 queries by 32 keys, so most sentences are a single tile.
// As in flash attention, the softmax is gathered across the tiles, and the backward pass computes
// the probabilities again.
//
// In every tile a thread owns two rows, 16 apart, and shares them with seven neighbouring lanes.
// Of a tile of scores it owns every eighth column, and of a tile of heads every eighth quad.
namespace onmt::ops::cuda {

inline constexpr int kTile = 32;
inline constexpr int kRowLanes = 8;
inline constexpr int kHeadQuads = Attend::kWidestHead / 4;

// The spare columns put a quarter warp's rows on different banks.
using HeadTile = Quad[kTile][kHeadQuads + 1];
using ScoreTile = float[kTile][kTile + kRowLanes];

// A thread's part of those tiles.
struct OwnScores {
  Quad rows[2];
};
struct OwnHeads {
  Quad rows[2][2];
};

#define ONMT_EACH_OF_TWO(index) ONMT_UNROLL for (int index = 0; index < 2; ++index)

ONMT_DEVICE int own_row(int index) {
  return (thread_index() / kRowLanes) + (index * kTile / 2);
}

// A column of scores, or a quad of a head.
ONMT_DEVICE int own_column(int index) {
  return (thread_index() % kRowLanes) + (index * kRowLanes);
}

// One head of one sentence. `index` counts through the heads of all groups, and then of the filler.
struct HeadOfGroup {
  int head, width;
  int first_query, queries, first_key, keys;
  bool is_filler;

  ONMT_DEVICE HeadOfGroup(const Attend& kernel, int index)
      : head(index % kernel.heads),
        width(kernel.output.columns / kernel.heads),
        is_filler(index / kernel.heads == kernel.group_count) {
    const std::int32_t* group =
        kernel.groups + (4 * ((index / kernel.heads) - (is_filler ? 1 : 0)));
    first_query = read<std::int32_t>(group);
    queries = read<std::int32_t>(group + 1);
    first_key = read<std::int32_t>(group + 2);
    keys = read<std::int32_t>(group + 3);
    if (!is_filler) return;
    first_query += queries;
    queries = kernel.output.rows - first_query;
    first_key += keys;
    keys = kernel.inputs.key.rows - first_key;
  }

  // This head's part of a matrix with a row for each query, or for each key.
  [[nodiscard]] ONMT_DEVICE Matrix of_queries(const Matrix& matrix) const {
    return matrix.of_rows(first_query, queries).of_columns(head * width, width);
  }
  [[nodiscard]] ONMT_DEVICE Matrix of_keys(const Matrix& matrix) const {
    return matrix.of_rows(first_key, keys).of_columns(head * width, width);
  }

  // The last query is at the last key.
  [[nodiscard]] ONMT_DEVICE int distance(int query, int key) const {
    return key - query - (keys - queries);
  }
  [[nodiscard]] ONMT_DEVICE float score(const Attend& kernel, float dot, int query, int key) const {
    return (dot * kernel.scale) + position_bias(kernel.biases, distance(query, key), head);
  }
  [[nodiscard]] ONMT_DEVICE bool sees(const Attend& kernel, int query, int key) const {
    return key < keys && (!kernel.is_causal || key <= query);
  }
  // A query past the last gets the last one's.
  [[nodiscard]] ONMT_DEVICE int row_of(int query) const {
    return first_query + (query < queries ? query : queries - 1);
  }
};

ONMT_DEVICE OwnHeads load_own(const Matrix& head, int first_row) {
  OwnHeads own{};
  ONMT_EACH_OF_TWO(i) {
    if (first_row + own_row(i) >= head.rows) continue;
    ONMT_EACH_OF_TWO(j) own.rows[i][j] = load_quad(head, first_row + own_row(i), 4 * own_column(j));
  }
  return own;
}

ONMT_DEVICE void store_own(const Matrix& head, int first_row, const OwnHeads& own) {
  ONMT_EACH_OF_TWO(i) {
    if (first_row + own_row(i) >= head.rows) continue;
    ONMT_EACH_OF_TWO(j) store_quad(head, first_row + own_row(i), 4 * own_column(j), own.rows[i][j]);
  }
}

ONMT_DEVICE void share_own(HeadTile& tile, const OwnHeads& own) {
  ONMT_EACH_OF_TWO(i) {
    ONMT_EACH_OF_TWO(j) tile[own_row(i)][own_column(j)] = own.rows[i][j];
  }
}

ONMT_DEVICE void write_zeros(const Matrix& head) {
  for (int first = 0; first < head.rows; first += kTile) store_own(head, first, {});
}

// The dot products of each row of `left` with each row of `right`.
ONMT_DEVICE OwnScores dot_rows(const HeadTile& left, const HeadTile& right, int width) {
  OwnScores dots{};
  for (int quad = 0; 4 * quad < width; ++quad) {
    const Quad rows[2] = {left[own_row(0)][quad], left[own_row(1)][quad]};
    ONMT_EACH_OF_FOUR(j) {
      const Quad other = right[own_column(j)][quad];
      ONMT_EACH_OF_TWO(i) {
        ONMT_EACH_OF_FOUR(k) dots.rows[i][j] += rows[i][k] * other[k];
      }
    }
  }
  return dots;
}

// sums += weights x heads, over the rows of `heads` that are before `count`.
template <bool kTransposesWeights>
ONMT_DEVICE void add_weighted(OwnHeads& sums, const ScoreTile& weights, const HeadTile& heads,
                              int count) {
  for (int row = 0; row < kTile && row < count; ++row) {
    const Quad quads[2] = {heads[row][own_column(0)], heads[row][own_column(1)]};
    ONMT_EACH_OF_TWO(i) {
      const float weight = kTransposesWeights ? weights[row][own_row(i)] : weights[own_row(i)][row];
      ONMT_EACH_OF_TWO(j) {
        ONMT_EACH_OF_FOUR(k) sums.rows[i][j][k] += weight * quads[j][k];
      }
    }
  }
}

ONMT_DEVICE void multiply(Quad (&row)[2], float factor) {
  ONMT_EACH_OF_TWO(j) {
    ONMT_EACH_OF_FOUR(k) row[j][k] *= factor;
  }
}

template <>
struct Shared<Attend> {
  HeadTile queries, keys, values;
  ScoreTile weights;
};

ONMT_DEVICE void attend_tile(const Attend& kernel, Shared<Attend>& shared, const HeadOfGroup& group,
                             int first_query) {
  share_own(shared.queries, load_own(group.of_queries(kernel.inputs.query), first_query));
  Denominator softmax[2] = {Denominator::empty(), Denominator::empty()};
  OwnHeads attended{};
  for (int first_key = 0; group.sees(kernel, first_query, first_key); first_key += kTile) {
    share_own(shared.keys, load_own(group.of_keys(kernel.inputs.key), first_key));
    share_own(shared.values, load_own(group.of_keys(kernel.inputs.value), first_key));
    barrier();
    OwnScores scores = dot_rows(shared.queries, shared.keys, group.width);
    ONMT_EACH_OF_TWO(i) {
      const int query = first_query + own_row(i);
      Quad& row = scores.rows[i];
      float largest = softmax[i].largest;
      ONMT_EACH_OF_FOUR(j) {
        const int key = first_key + own_column(j);
        row[j] =
            group.sees(kernel, query, key) ? group.score(kernel, row[j], query, key) : kImpossible;
        largest = fmaxf(largest, row[j]);
      }
      largest = join_lanes(largest, Larger{}, kRowLanes);
      float total = 0;
      ONMT_EACH_OF_FOUR(j) {
        row[j] = expf(row[j] - largest);
        total += row[j];
      }
      const float shrink = expf(softmax[i].largest - largest);
      softmax[i] = {largest, (softmax[i].total * shrink) + join_lanes(total, Plus{}, kRowLanes)};
      multiply(attended.rows[i], shrink);
      const RowMask mask(kernel.mask, group.row_of(query), group.head);
      ONMT_EACH_OF_FOUR(j) {
        shared.weights[own_row(i)][own_column(j)] = row[j] * mask.factor(first_key + own_column(j));
      }
    }
    // A row's weights are written and read within one warp.
    warp_barrier();
    add_weighted<false>(attended, shared.weights, shared.values, group.keys - first_key);
    barrier();
  }
  ONMT_EACH_OF_TWO(i) {
    multiply(attended.rows[i], 1 / softmax[i].total);
    const int query = first_query + own_row(i);
    if (kernel.log_totals.exists() && query < group.queries && own_column(0) == 0)
      store(kernel.log_totals, group.row_of(query), group.head, -softmax[i].log_probability(0));
  }
  store_own(group.of_queries(kernel.output), first_query, attended);
}

ONMT_DEVICE void run(const Attend& kernel, Shared<Attend>& shared) {
  const HeadOfGroup group(kernel, block_index());
  if (group.is_filler) return write_zeros(group.of_queries(kernel.output));
  for (int first = 0; first < group.queries; first += kTile)
    attend_tile(kernel, shared, group, first);
}

template <>
struct Shared<AttendBackward> {
  HeadTile queries, output_gradient, keys, values;
  ScoreTile weights, score_gradient;
};

// Fills all of `shared` but the keys and values, which it reads.
ONMT_DEVICE void differentiate_scores(const AttendBackward& kernel, Shared<AttendBackward>& shared,
                                      const HeadOfGroup& group, int first_query, int first_key) {
  // The mean of the probabilities' gradient under themselves is output . output_gradient.
  float mean[2] = {};
  {
    const OwnHeads gradient = load_own(group.of_queries(kernel.output_gradient), first_query);
    const OwnHeads output = load_own(group.of_queries(kernel.output), first_query);
    ONMT_EACH_OF_TWO(i) {
      ONMT_EACH_OF_TWO(j) {
        ONMT_EACH_OF_FOUR(k) mean[i] += gradient.rows[i][j][k] * output.rows[i][j][k];
      }
      mean[i] = join_lanes(mean[i], Plus{}, kRowLanes);
    }
    share_own(shared.output_gradient, gradient);
  }
  share_own(shared.queries, load_own(group.of_queries(kernel.inputs.query), first_query));
  barrier();
  const OwnScores scores = dot_rows(shared.queries, shared.keys, group.width);
  const OwnScores of_weights = dot_rows(shared.output_gradient, shared.values, group.width);
  ONMT_EACH_OF_TWO(i) {
    const int query = first_query + own_row(i);
    const float log_total = load(kernel.log_totals, group.row_of(query), group.head);
    const RowMask mask(kernel.mask, group.row_of(query), group.head);
    ONMT_EACH_OF_FOUR(j) {
      const int key = first_key + own_column(j);
      const float probability =
          query < group.queries && group.sees(kernel, query, key)
              ? expf(group.score(kernel, scores.rows[i][j], query, key) - log_total)
              : 0;
      const float kept = mask.factor(key);
      shared.weights[own_row(i)][own_column(j)] = probability * kept;
      shared.score_gradient[own_row(i)][own_column(j)] =
          probability * ((of_weights.rows[i][j] * kept) - mean[i]) * kernel.scale;
    }
  }
}

// A thread sums one diagonal of the tile, whose scores have the same distance.
ONMT_DEVICE void add_bias_gradient(const AttendBackward& kernel, const ScoreTile& score_gradient,
                                   const HeadOfGroup& group, int first_query, int first_key) {
  const int shift = thread_index() - (kTile - 1);
  if (!kernel.bias_gradient.exists() || shift >= kTile) return;
  float sum = 0;
  for (int row = shift < 0 ? -shift : 0; row < kTile && row + shift < kTile; ++row)
    sum += score_gradient[row][row + shift];
  if (sum == 0) return;
  const int bucket = bucket_of(kernel.biases, group.distance(first_query, first_key + shift));
  atomic_add(static_cast<float*>(kernel.bias_gradient.at(bucket, group.head)), sum / kernel.scale);
}

ONMT_DEVICE void run(const AttendBackward& kernel, Shared<AttendBackward>& shared) {
  const HeadOfGroup group(kernel, block_index());
  if (group.is_filler) {
    write_zeros(group.of_queries(kernel.gradients.query));
    write_zeros(group.of_keys(kernel.gradients.key));
    write_zeros(group.of_keys(kernel.gradients.value));
    return;
  }
  for (int first_key = 0; first_key < group.keys; first_key += kTile) {
    share_own(shared.keys, load_own(group.of_keys(kernel.inputs.key), first_key));
    share_own(shared.values, load_own(group.of_keys(kernel.inputs.value), first_key));
    OwnHeads of_keys{};
    OwnHeads of_values{};
    for (int first_query = kernel.is_causal ? first_key : 0; first_query < group.queries;
         first_query += kTile) {
      differentiate_scores(kernel, shared, group, first_query, first_key);
      barrier();
      add_bias_gradient(kernel, shared.score_gradient, group, first_query, first_key);
      const int queries = group.queries - first_query;
      add_weighted<true>(of_values, shared.weights, shared.output_gradient, queries);
      add_weighted<true>(of_keys, shared.score_gradient, shared.queries, queries);
      // The queries' gradient is summed over the tiles of keys in its place in memory.
      const Matrix sums = group.of_queries(kernel.gradients.query);
      OwnHeads of_queries = first_key == 0 ? OwnHeads{} : load_own(sums, first_query);
      add_weighted<false>(of_queries, shared.score_gradient, shared.keys, group.keys - first_key);
      store_own(sums, first_query, of_queries);
      barrier();
    }
    store_own(group.of_keys(kernel.gradients.key), first_key, of_keys);
    store_own(group.of_keys(kernel.gradients.value), first_key, of_values);
  }
}

}  // namespace onmt::ops::cuda
