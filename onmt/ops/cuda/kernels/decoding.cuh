#pragma once

#include "onmt/ops/cuda/kernels/common.cuh"

// The kernels of a decoding step: the cache, attention through its lists of rows, and the choice of
// next tokens.
namespace onmt::ops::cuda {

ONMT_DEVICE void run(const StoreRows& kernel, Shared<StoreRows>& /*shared*/) {
  const auto [row, column] = own_quad(kernel.input, StoreRows::kThreads);
  if (row >= kernel.input.rows) return;
  store_quad(kernel.cache, read<std::int32_t>(kernel.rows + row), column,
             load_quad(kernel.input, row, column));
}

// A run of lanes holds one key's head, a quad each, so a warp takes several keys at a time if the
// head is narrow. Each run gathers a softmax of its own, and they are joined at the end.
ONMT_DEVICE void run(const AttendCached& kernel, Shared<AttendCached>& /*shared*/) {
  const int warp = (block_index() * (AttendCached::kThreads / kWarp)) + (thread_index() / kWarp);
  const int row = warp / kernel.heads;
  if (row >= kernel.output.rows) return;
  const int width = kernel.output.columns / kernel.heads;
  const int first_column = warp % kernel.heads * width;
  const int key_column = warp % kernel.heads / kernel.heads_per_key * width;
  const Matrix keys = kernel.inputs.key.of_columns(key_column, width);
  const Matrix values = kernel.inputs.value.of_columns(key_column, width);
  int lanes = 1;
  while (4 * lanes < width) lanes *= 2;
  const int column = 4 * (lane_index() % lanes);
  const Quad query = load_quad(kernel.inputs.query.of_columns(first_column, width), row, column);

  Denominator softmax = Denominator::empty();
  Quad attended{};
  const int end = read<std::int32_t>(kernel.keys + (2 * row) + 1);
  for (int first = read<std::int32_t>(kernel.keys + (2 * row)); first < end;
       first += kWarp / lanes) {
    // A run without a key repeats the last one, since all lanes must take part in a shuffle.
    const int place = first + (lane_index() / lanes);
    const int cached = read<std::int32_t>(kernel.keys + (place < end ? place : end - 1));
    const Quad key = load_quad(keys, cached, column);
    const Quad value = load_quad(values, cached, column);
    float score = 0;
    ONMT_EACH_OF_FOUR(i) score += query[i] * key[i];
    score = join_lanes(score, Plus{}, lanes) * kernel.scale;
    if (place >= end) continue;
    score += position_bias(kernel.biases, place + 1 - end, warp % kernel.heads);
    const float largest = fmaxf(softmax.largest, score);
    const float shrink = quick_exp(softmax.largest - largest);
    const float term = quick_exp(score - largest);
    ONMT_EACH_OF_FOUR(i) attended[i] = (attended[i] * shrink) + (term * value[i]);
    softmax = {largest, (softmax.total * shrink) + term};
  }

  Denominator all = softmax;
  for (int distance = lanes; distance < kWarp; distance *= 2)
    all = Denominator::Join{}(all, of_other_lane(all, distance));
  const float share = expf(softmax.largest - all.largest) / all.total;
  ONMT_EACH_OF_FOUR(i) attended[i] *= share;
  for (int distance = lanes; distance < kWarp; distance *= 2) {
    const Quad other = of_other_lane(attended, distance);
    ONMT_EACH_OF_FOUR(i) attended[i] += other[i];
  }
  if (lane_index() < lanes)
    store_quad(kernel.output.of_columns(first_column, width), row, column, attended);
}

// This block's row of TokenScores, of which a thread owns every kThreads-th quad.
template <int kThreads>
class RuledRow {
 public:
  ONMT_DEVICE explicit RuledRow(const TokenScores& kernel)
      : kernel_(kernel),
        row_(block_index()),
        forced_(read<std::int32_t>(kernel.rules + (3 * row_))),
        first_ban_(read<std::int32_t>(kernel.rules + (3 * row_) + 1)),
        end_of_bans_(read<std::int32_t>(kernel.rules + (3 * row_) + 2)) {}

  [[nodiscard]] ONMT_DEVICE int forced() const { return forced_; }

  // Calls body(first column, scores) for each of this thread's quads.
  template <class Body>
  ONMT_DEVICE void for_own_quads(Body body) const {
    for (int column = 4 * thread_index(); column < kernel_.scores.columns; column += 4 * kThreads)
      body(column, load_scores(kernel_.scores, kernel_.bias, row_, column));
  }

  [[nodiscard]] ONMT_DEVICE bool bans(int token) const {
    for (int place = first_ban_; place < end_of_bans_; ++place) {
      if (read<std::int32_t>(kernel_.rules + place) == token) return true;
    }
    return false;
  }

  struct Survey {
    Denominator softmax;
    Candidate own_best;  // This thread's best allowed token.
  };

  // All threads call it.
  [[nodiscard]] ONMT_DEVICE Survey survey(WarpResults<kThreads>& shared) const {
    Survey found{Denominator::empty(), Candidate::none()};
    for_own_quads([&](int column, const Quad& scores) {
      found.softmax.add(scores);
      improve(found.own_best, column, scores);
    });
    found.softmax = kernel_.are_normalized ? Denominator{0, 1}
                                           : join_block(found.softmax, Denominator::Join{}, shared);
    return found;
  }

  [[nodiscard]] ONMT_DEVICE static int owner_of(int token) { return token / 4 % kThreads; }

  // The best allowed token below `after`, among those of that one's owner. A whole warp calls it,
  // and shares the reading, for which one thread would wait many times.
  [[nodiscard]] ONMT_DEVICE Candidate next_best(Candidate after) const {
    Candidate best = Candidate::none();
    for (int column = 4 * (owner_of(after.token) + (lane_index() * kThreads));
         column < kernel_.scores.columns; column += 4 * kThreads * kWarp)
      improve(best, column, load_scores(kernel_.scores, kernel_.bias, row_, column), &after);
    return join_lanes(best, Candidate::Better{});
  }

  // A token outside the vocabulary gives an empty place.
  [[nodiscard]] ONMT_DEVICE ScoredToken scored(int token, const Denominator& softmax) const {
    if (token < 0 || token >= kernel_.scores.columns) return {0, kImpossible};
    return {token, softmax.log_probability(load_score(kernel_.scores, kernel_.bias, row_, token))};
  }

 private:
  ONMT_DEVICE void improve(Candidate& best, int column, const Quad& scores,
                           const Candidate* after = nullptr) const {
    Candidate own = Candidate::none();
    // The bans are read once for a quad, unless its best token is among them.
    Candidate bound = after == nullptr ? Candidate{-kImpossible, -1} : *after;
    do {
      own = best;
      ONMT_EACH_OF_FOUR(i) {
        const Candidate next{scores[i], column + i};
        if (next.beats(own) && bound.beats(next)) own = next;
      }
      bound = own;
    } while (own.token != best.token && bans(own.token));
    best = own;
  }

  const TokenScores& kernel_;
  int row_;
  int forced_;
  int first_ban_;
  int end_of_bans_;
};

template <>
struct Shared<BestTokens> : WarpResults<BestTokens::kThreads> {};

// Each thread offers its best token. The one that wins a place then looks for its next best.
ONMT_DEVICE void run(const BestTokens& kernel, Shared<BestTokens>& shared) {
  const RuledRow<BestTokens::kThreads> row(kernel);
  auto [softmax, own] = row.survey(shared);
  ScoredToken* best = kernel.best + (std::int64_t{block_index()} * kernel.places);
  if (row.forced() >= 0) {
    for (int place = thread_index(); place < kernel.places; place += BestTokens::kThreads)
      write(best + place, row.scored(place == 0 ? row.forced() : -1, softmax));
    return;
  }
  for (int place = 0; place < kernel.places; ++place) {
    const Candidate winner = join_block(own, Candidate::Better{}, shared);
    if (thread_index() == 0) {
      write(best + place, winner.token < 0
                              ? ScoredToken{}
                              : ScoredToken{winner.token, softmax.log_probability(winner.score)});
    }
    if (winner.token < 0 || row.owner_of(winner.token) / kWarp != thread_index() / kWarp) continue;
    const Candidate next = row.next_best(winner);
    if (own.token == winner.token) own = next;
  }
}

template <>
struct Shared<SampleTokens> : WarpResults<SampleTokens::kThreads> {
  float of_thread[SampleTokens::kThreads];
};

// The tokens whose weight reaches some bound.
struct Reaching {
  float mass;
  int count;

  struct Join {
    constexpr Reaching operator()(Reaching left, Reaching right) const {
      return {left.mass + right.mass, left.count + right.count};
    }
  };
};

ONMT_DEVICE Reaching reaching(const SampleTokens& kernel, Shared<SampleTokens>& shared,
                              float least) {
  Reaching own{};
  for (int column = 4 * thread_index(); column < kernel.weights.columns;
       column += 4 * SampleTokens::kThreads) {
    const Quad weights = load_quad(kernel.weights, block_index(), column);
    ONMT_EACH_OF_FOUR(i) {
      if (weights[i] >= least) own = {own.mass + weights[i], own.count + 1};
    }
  }
  return join_block(own, Reaching::Join{}, shared);
}

// The largest weight that top k tokens, or top p of the mass, still reach. Weights lie between 0
// and 1, where floats are ordered as their bits are, so it is found bit by bit without sorting.
ONMT_DEVICE float least_kept(const SampleTokens& kernel, Shared<SampleTokens>& shared) {
  if (kernel.top_k == 0 && kernel.top_p == 1) return 0;
  const float wanted = kernel.top_p * reaching(kernel, shared, 0).mass;
  std::uint32_t bits = 0;
  float least = 0;
  for (std::uint32_t bit = 1U << 29U; bit != 0; bit >>= 1U) {
    const std::uint32_t raised = bits | bit;
    float bound = 0;
    memcpy(&bound, &raised, sizeof(bound));
    const Reaching above = reaching(kernel, shared, bound);
    if ((kernel.top_k > 0 && above.count >= kernel.top_k) ||
        (kernel.top_p < 1 && above.mass >= wanted)) {
      bits = raised;
      least = bound;
    }
  }
  return least;
}

// Goes through weight(0), weight(1), ... until their sum passes `left`, and returns the index at
// which it does, or the last with any weight. `left` keeps what remains before that index.
template <class Weight>
ONMT_DEVICE int walk(int count, float& left, Weight weight) {
  int last = -1;
  float passed = 0;
  for (int index = 0; index < count && left >= passed; ++index) {
    const float own = weight(index);
    if (!(own > 0)) continue;
    left -= passed;
    passed = own;
    last = index;
  }
  return last;
}

ONMT_DEVICE void run(const SampleTokens& kernel, Shared<SampleTokens>& shared) {
  const RuledRow<SampleTokens::kThreads> row(kernel);
  const auto [softmax, own_best] = row.survey(shared);
  ScoredToken* drawn = kernel.drawn + block_index();
  if (row.forced() >= 0) {
    if (thread_index() == 0) write(drawn, row.scored(row.forced(), softmax));
    return;
  }
  const float largest = join_block(own_best, Candidate::Better{}, shared).score;
  row.for_own_quads([&](int column, Quad scores) {
    ONMT_EACH_OF_FOUR(i) {
      scores[i] = row.bans(column + i) ? 0 : expf((scores[i] - largest) / kernel.temperature);
    }
    store_quad(kernel.weights, block_index(), column, scores);
  });
  const float least = least_kept(kernel, shared);
  barrier();

  // The draw goes through the tokens in order, as on the CPU: first by each thread's run of them.
  const auto run_length =
      static_cast<int>(parts_in(kernel.weights.columns, SampleTokens::kThreads));
  const auto kept = [&](int token) {
    const float weight =
        token < kernel.weights.columns ? load(kernel.weights, block_index(), token) : 0;
    return weight >= least ? weight : 0;
  };
  float sum = 0;
  for (int index = 0; index < run_length; ++index)
    sum += kept((thread_index() * run_length) + index);
  shared.of_thread[thread_index()] = sum;
  const float total = join_block(sum, Plus{}, shared);
  if (thread_index() != 0) return;
  float left = total * read<float>(kernel.uniforms + block_index());
  int token = run_length * walk(SampleTokens::kThreads, left,
                                [&](int index) { return shared.of_thread[index]; });
  if (token >= 0) token += walk(run_length, left, [&](int index) { return kept(token + index); });
  write(drawn, row.scored(token, softmax));
}

}  // namespace onmt::ops::cuda
