#pragma once

#include "onmt/ops/cuda/kernels/attention.cuh"

// Attention in 16 bits on tensor cores. A warp takes 16 rows of one head of one sentence, and goes
// through the rows of the other side 16 at a time. All stays in registers, so warps share nothing.
//
// A product may take its depth in any order that both factors agree on. So a lane loads 16
// neighbouring bytes of a row, and hands the tensor cores those as if they were the columns that
// multiply_add asks of it. Lane 4g + t holds rows g and g + 8, and of each 32 columns those from 8t
// on.
namespace onmt::ops::cuda {

inline constexpr int kStrip = AttendOnTensorCores::kRows;

struct alignas(16) EightElements {
  std::uint32_t pairs[4];
};

// A lane's part of 16 rows of a head, by its two rows and by the two runs of 32 columns.
struct Strip {
  EightElements parts[2][2];
};
// The same in fp32, as multiply_add leaves it: by run, by pair of columns, and then by row and
// column.
struct StripSums {
  Quad parts[2][4];
};
// A lane's part of the products of two strips' rows.
struct StripScores {
  Quad halves[2];

  // For its row `own`, below 2, and for `other` of the other strip's rows, below 4.
  constexpr float& at(int own, int other) { return halves[other / 2][(2 * own) + (other % 2)]; }
};

ONMT_DEVICE int strip_row(int own) {
  return (lane_index() / 4) + (8 * own);
}
ONMT_DEVICE int other_strip_row(int other) {
  return (other / 2 * 8) + (2 * (lane_index() % 4)) + (other % 2);
}
ONMT_DEVICE int strip_column(int run) {
  return (32 * run) + (8 * (lane_index() % 4));
}

// What lies outside the head reads as 0.
ONMT_DEVICE Strip load_strip(const Matrix& head, int first_row) {
  Strip strip{};
  ONMT_EACH_OF_TWO(own) {
    ONMT_EACH_OF_TWO(run) {
      const int row = first_row + strip_row(own);
      if (row < head.rows && strip_column(run) < head.columns)
        strip.parts[own][run] = read<EightElements>(head.at(row, strip_column(run)));
    }
  }
  return strip;
}

// The arithmetic on strips, for one type and one width of the heads.
template <Type kType>
class StripMath {
 public:
  ONMT_DEVICE explicit StripMath(int width) : width_(width) {}

  ONMT_DEVICE static void store(const Matrix& head, int first_row, const StripSums& sums) {
    ONMT_EACH_OF_TWO(own) {
      ONMT_EACH_OF_TWO(run) {
        const int row = first_row + strip_row(own);
        if (row >= head.rows || strip_column(run) >= head.columns) continue;
        EightElements stored{};
        ONMT_EACH_OF_FOUR(pair) stored.pairs[pair] = pair_of(sums.parts[run][pair], own);
        write(head.at(row, strip_column(run)), stored);
      }
    }
  }

  [[nodiscard]] ONMT_DEVICE StripScores dot_rows(const Strip& own, const Strip& other) const {
    StripScores scores{};
    ONMT_EACH_OF_TWO(run) {
      if (32 * run >= width_) continue;
      ONMT_EACH_OF_TWO(step) {
        const int first = 2 * step;
        const std::uint32_t left[4] = {
            own.parts[0][run].pairs[first], own.parts[1][run].pairs[first],
            own.parts[0][run].pairs[first + 1], own.parts[1][run].pairs[first + 1]};
        ONMT_EACH_OF_TWO(half) {
          const EightElements& right = other.parts[half][run];
          multiply_add(scores.halves[half].values, left,
                       {right.pairs[first], right.pairs[first + 1]}, kType);
        }
      }
    }
    return scores;
  }

  // sums += weights x other.
  ONMT_DEVICE void add_weighted(StripSums& sums, const StripScores& weights,
                                const Strip& other) const {
    const std::uint32_t left[4] = {pair_of(weights.halves[0], 0), pair_of(weights.halves[0], 1),
                                   pair_of(weights.halves[1], 0), pair_of(weights.halves[1], 1)};
    ONMT_EACH_OF_TWO(run) {
      if (32 * run >= width_) continue;
      ONMT_EACH_OF_FOUR(pair) {
        multiply_add(sums.parts[run][pair].values, left,
                     {transposed(other.parts[0][run].pairs[pair]),
                      transposed(other.parts[1][run].pairs[pair])},
                     kType);
      }
    }
  }

  // The dot product of this lane's row `own` in the two strips.
  ONMT_DEVICE static float dot_own_row(const Strip& left, const Strip& right, int own) {
    const auto element = [own](const Strip& strip, int run, int pair, int which) {
      return widen(static_cast<std::uint16_t>(strip.parts[own][run].pairs[pair] >> (16 * which)),
                   kType);
    };
    float sum = 0;
    ONMT_EACH_OF_TWO(run) {
      ONMT_EACH_OF_FOUR(pair) {
        ONMT_EACH_OF_TWO(which) {
          sum += element(left, run, pair, which) * element(right, run, pair, which);
        }
      }
    }
    return join_lanes(sum, Plus{}, 4);
  }

 private:
  ONMT_DEVICE static std::uint32_t pair_of(const Quad& quad, int own) {
    return narrow(quad[2 * own], kType) |
           (static_cast<std::uint32_t>(narrow(quad[(2 * own) + 1], kType)) << 16U);
  }

  int width_;
};

ONMT_DEVICE void scale_row(StripSums& sums, int own, float factor) {
  ONMT_EACH_OF_TWO(run) {
    ONMT_EACH_OF_FOUR(pair) {
      ONMT_EACH_OF_TWO(which) sums.parts[run][pair][(2 * own) + which] *= factor;
    }
  }
}

// Filler rows may be more than the longest sentence, so each of `strips` warps takes several
// strips.
template <Type kType>
ONMT_DEVICE void zero_strips(const Matrix& head, int strip, int strips) {
  for (int first = kStrip * strip; first < head.rows; first += kStrip * strips)
    StripMath<kType>::store(head, first, {});
}

template <Type kType>
ONMT_DEVICE void attend_strip(const AttendOnTensorCores& kernel, const HeadOfGroup& group,
                              int strip) {
  const int first_query = kStrip * strip;
  if (group.is_filler)
    return zero_strips<kType>(group.of_queries(kernel.output), strip, kernel.query_strips);
  if (first_query >= group.queries) return;
  const StripMath<kType> math(group.width);
  const Strip queries = load_strip(group.of_queries(kernel.inputs.query), first_query);
  const RowMask masks[2] = {{kernel.mask, group.row_of(first_query + strip_row(0)), group.head},
                            {kernel.mask, group.row_of(first_query + strip_row(1)), group.head}};
  Denominator softmax[2] = {Denominator::empty(), Denominator::empty()};
  StripSums attended{};
  for (int first_key = 0; group.sees(kernel, first_query, first_key); first_key += kStrip) {
    const Strip values = load_strip(group.of_keys(kernel.inputs.value), first_key);
    StripScores scores =
        math.dot_rows(queries, load_strip(group.of_keys(kernel.inputs.key), first_key));
    ONMT_EACH_OF_TWO(own) {
      float largest = softmax[own].largest;
      ONMT_EACH_OF_FOUR(other) {
        float& score = scores.at(own, other);
        score = group.sees(kernel, first_query + strip_row(own), first_key + other_strip_row(other))
                    ? score * kernel.scale
                    : kImpossible;
        largest = fmaxf(largest, score);
      }
      largest = join_lanes(largest, Larger{}, 4);
      const float shrink = quick_exp(softmax[own].largest - largest);
      // The total is this lane's own until the end.
      softmax[own] = {largest, softmax[own].total * shrink};
      scale_row(attended, own, shrink);
      ONMT_EACH_OF_FOUR(other) {
        const float term = quick_exp(scores.at(own, other) - largest);
        softmax[own].total += term;
        scores.at(own, other) = term * masks[own].factor(first_key + other_strip_row(other));
      }
    }
    math.add_weighted(attended, scores, values);
  }
  ONMT_EACH_OF_TWO(own) {
    softmax[own].total = join_lanes(softmax[own].total, Plus{}, 4);
    scale_row(attended, own, 1 / softmax[own].total);
    const int query = first_query + strip_row(own);
    if (kernel.log_totals.exists() && query < group.queries && lane_index() % 4 == 0)
      store(kernel.log_totals, group.row_of(query), group.head, -softmax[own].log_probability(0));
  }
  math.store(group.of_queries(kernel.output), first_query, attended);
}

// The backward pass for a strip of queries, or with kOwnsKeys for one of keys and their values. The
// two kinds of warp each compute the probabilities, so that no gradient has two writers.
template <Type kType, bool kOwnsKeys>
class StripGradient {
 public:
  ONMT_DEVICE StripGradient(const AttendOnTensorCoresBackward& kernel, const HeadOfGroup& group)
      : kernel_(kernel), group_(group), math_(group.width) {}

  ONMT_DEVICE void run(int strip) {
    const Matrix results = kOwnsKeys ? group_.of_keys(kernel_.gradients.key)
                                     : group_.of_queries(kernel_.gradients.query);
    const Matrix value_results = group_.of_keys(kernel_.gradients.value);
    const int first = kStrip * strip;
    if (group_.is_filler) {
      zero_strips<kType>(results, strip, kOwnsKeys ? kernel_.key_strips : kernel_.query_strips);
      if (kOwnsKeys) zero_strips<kType>(value_results, strip, kernel_.key_strips);
      return;
    }
    if (first >= results.rows) return;
    const Rows own = load_rows<kOwnsKeys>(first);
    StripSums sums{};
    StripSums value_sums{};
    const int end = kOwnsKeys ? group_.queries : (kernel_.is_causal ? first + 1 : group_.keys);
    for (int other_first = kOwnsKeys && kernel_.is_causal ? first : 0; other_first < end;
         other_first += kStrip) {
      const Rows other = load_rows<!kOwnsKeys>(other_first);
      StripScores weights = math_.dot_rows(own.scored, other.scored);
      StripScores of_scores = math_.dot_rows(own.mixed, other.mixed);
      differentiate(weights, of_scores, own, other);
      math_.add_weighted(sums, of_scores, other.scored);
      if (kOwnsKeys) math_.add_weighted(value_sums, weights, other.mixed);
    }
    math_.store(results, first, sums);
    if (kOwnsKeys) math_.store(value_results, first, value_sums);
  }

 private:
  // Keys and values, or queries and the gradient of their output.
  struct Rows {
    int first;
    Strip scored, mixed;
    // For queries: the mean of the probabilities' gradient under themselves, which is output .
    // output_gradient.
    float means[2];
  };

  template <bool kAreKeys>
  [[nodiscard]] ONMT_DEVICE Rows load_rows(int first) const {
    if (kAreKeys) {
      return {first, load_strip(group_.of_keys(kernel_.inputs.key), first),
              load_strip(group_.of_keys(kernel_.inputs.value), first)};
    }
    Rows rows{first, load_strip(group_.of_queries(kernel_.inputs.query), first),
              load_strip(group_.of_queries(kernel_.output_gradient), first)};
    const Strip output = load_strip(group_.of_queries(kernel_.output), first);
    ONMT_EACH_OF_TWO(own) rows.means[own] = math_.dot_own_row(output, rows.mixed, own);
    return rows;
  }

  // Turns the scores into the weights after dropout, and the weights' gradient into the scores'.
  ONMT_DEVICE void differentiate(StripScores& scores, StripScores& gradients, const Rows& own,
                                 const Rows& other) const {
    ONMT_UNROLL for (int i = 0; i < (kOwnsKeys ? 4 : 2); ++i) {
      const int query = kOwnsKeys ? other.first + other_strip_row(i) : own.first + strip_row(i);
      const float mean =
          kOwnsKeys ? of_other_lane(other.means[i / 2], lane_index() ^ (other_strip_row(i) % 8 * 4))
                    : own.means[i % 2];
      const float log_total = read<float>(kernel_.log_totals.at(group_.row_of(query), group_.head));
      const RowMask mask(kernel_.mask, group_.row_of(query), group_.head);
      ONMT_UNROLL for (int j = 0; j < (kOwnsKeys ? 2 : 4); ++j) {
        const int key = kOwnsKeys ? own.first + strip_row(j) : other.first + other_strip_row(j);
        float& score = kOwnsKeys ? scores.at(j, i) : scores.at(i, j);
        float& gradient = kOwnsKeys ? gradients.at(j, i) : gradients.at(i, j);
        const float probability = query < group_.queries && group_.sees(kernel_, query, key)
                                      ? quick_exp((score * kernel_.scale) - log_total)
                                      : 0;
        const float kept = mask.factor(key);
        score = probability * kept;
        gradient = probability * ((gradient * kept) - mean) * kernel_.scale;
      }
    }
  }

  const AttendOnTensorCoresBackward& kernel_;
  const HeadOfGroup& group_;
  StripMath<kType> math_;
};

// This warp's strip, and the number of its head among those of all groups.
struct StripTask {
  int strip, head;

  ONMT_DEVICE StripTask(const Attend& kernel, int strips) {
    const int warp = (block_index() * (Attend::kThreads / kWarp)) + (thread_index() / kWarp);
    strip = warp / kernel.heads % strips;
    head = (warp / kernel.heads / strips * kernel.heads) + (warp % kernel.heads);
  }
  [[nodiscard]] ONMT_DEVICE bool exists(const Attend& kernel) const {
    return head < (kernel.group_count + 1) * kernel.heads;
  }
};

ONMT_DEVICE void run(const AttendOnTensorCores& kernel, Shared<AttendOnTensorCores>& /*shared*/) {
  const StripTask task(kernel, kernel.query_strips);
  if (!task.exists(kernel)) return;
  const HeadOfGroup group(kernel, task.head);
  if (kernel.output.type == Type::bf16) {
    attend_strip<Type::bf16>(kernel, group, task.strip);
  } else {
    attend_strip<Type::fp16>(kernel, group, task.strip);
  }
}

template <Type kType>
ONMT_DEVICE void differentiate_strip(const AttendOnTensorCoresBackward& kernel,
                                     const HeadOfGroup& group, int strip) {
  if (strip < kernel.key_strips) {
    StripGradient<kType, true>(kernel, group).run(strip);
  } else {
    StripGradient<kType, false>(kernel, group).run(strip - kernel.key_strips);
  }
}

ONMT_DEVICE void run(const AttendOnTensorCoresBackward& kernel,
                     Shared<AttendOnTensorCoresBackward>& /*shared*/) {
  const StripTask task(kernel, kernel.query_strips + kernel.key_strips);
  if (!task.exists(kernel)) return;
  const HeadOfGroup group(kernel, task.head);
  if (kernel.output.type == Type::bf16) {
    differentiate_strip<Type::bf16>(kernel, group, task.strip);
  } else {
    differentiate_strip<Type::fp16>(kernel, group, task.strip);
  }
}

}  // namespace onmt::ops::cuda
