// `filtertoolong`: drops a pair that has too many tokens. As in OpenNMT-py, the target's limit
// includes its start and end tokens.

#include <algorithm>

#include "transforms/filters/filters.h"

namespace onmt {
namespace {

struct LengthLimits {
  std::int64_t source = 192;
  std::int64_t target = 192;

  [[nodiscard]] std::size_t of(Side side) const {
    return static_cast<std::size_t>(side == Side::source ? source : target);
  }
};

// The rows have no default, because flag-style preprocessing reads the same keys with another.
TransformFields<LengthLimits> length_fields() {
  using namespace option_kinds;
  return {{integer("src_seq_length", "", kPositive,
                   "Most source tokens that filtertoolong keeps. Unset: 192. With train_src, also "
                   "the most words stored; unset: 50."),
           &LengthLimits::source},
          {integer("tgt_seq_length", "", kPositive,
                   "The same for the target. filtertoolong counts its start and end tokens too."),
           &LengthLimits::target}};
}

std::size_t counted_length(Side side, std::size_t tokens) {
  return tokens + (side == Side::target ? 2 : 0);
}

class FilterTooLong final : public Transform {
 public:
  // Wherever it stands in the pipeline, it judges a side by the length that truncation will leave.
  explicit FilterTooLong(const TransformContext& context) {
    const LengthLimits limits = length_fields().read(context.options);
    for (const Side side : kSides) {
      const std::size_t cut = context.truncation[side];
      const bool always_fits = cut > 0 && counted_length(side, cut) <= limits.of(side);
      max_tokens_[side] = always_fits ? SIZE_MAX : limits.of(side);
    }
  }

  // A long line without spaces would pass a filter that comes before the tokenizer, and then
  // become thousands of tokens.
  [[nodiscard]] std::size_t max_line_bytes(Side side) const override {
    if (max_tokens_[side] == SIZE_MAX) return SIZE_MAX;
    return std::max<std::size_t>(64 * max_tokens_[side], 4096);
  }

  [[nodiscard]] std::string_view reason_to_drop(const TokenPair& pair) const override {
    for (const Side side : kSides) {
      if (counted_length(side, pair[side].size()) > max_tokens_[side]) return kFilterTooLong;
    }
    return {};
  }

 private:
  BothSides<std::size_t> max_tokens_;
};

}  // namespace

TransformDescriptor filter_too_long_transform() {
  return {.name = kFilterTooLong,
          .role = TransformRole::filter,
          .options = length_fields().options(),
          .make = make_transform<FilterTooLong>};
}

bool fits_length_limit(const OptionValues& options, Side side, std::size_t tokens) {
  return counted_length(side, tokens) <= length_fields().read(options).of(side);
}

}  // namespace onmt
