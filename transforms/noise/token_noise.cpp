// `switchout`, `tokendrop` and `tokenmask`: replace, delete or mask some tokens of a training pair.
// Of n tokens, k < n are changed, with a probability in proportion to exp(-temperature * k).

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "data/base/errors.h"
#include "data/vocabulary.h"
#include "transforms/noise/noise.h"

namespace onmt {
namespace {

constexpr std::string_view kMaskToken = "<mask>";

struct TokenNoiseOptions {
  double temperature = 1;
};

// The row is written by hand because checkpoints record this default as the text "1.0".
TransformFields<TokenNoiseOptions> temperature_field(std::string_view key, std::string_view help) {
  return {{option_kinds::real(key, "1.0", {}, help), &TokenNoiseOptions::temperature}};
}

TransformFields<TokenNoiseOptions> switch_out_fields() {
  return temperature_field("switchout_temperature", "switchout: higher replaces fewer tokens.");
}

TransformFields<TokenNoiseOptions> token_drop_fields() {
  return temperature_field("tokendrop_temperature", "tokendrop: higher deletes fewer tokens.");
}

TransformFields<TokenNoiseOptions> token_mask_fields() {
  return temperature_field("tokenmask_temperature", "tokenmask: higher masks fewer tokens.");
}

// Draws the positions to change. They are distinct, and at least one token is left alone.
std::vector<std::size_t> draw_positions(std::size_t tokens, double temperature, Random& random) {
  // Their number is drawn by inverting the truncated geometric distribution.
  const auto limit = static_cast<double>(tokens);
  const double draw = random.uniform();
  const double quantile = temperature == 0
                              ? draw * limit
                              : -std::log1p(draw * std::expm1(-temperature * limit)) / temperature;
  const std::size_t count = std::min(static_cast<std::size_t>(quantile), tokens - 1);
  std::vector<std::size_t> positions(count == 0 ? 0 : tokens);
  std::iota(positions.begin(), positions.end(), std::size_t{0});
  for (std::size_t drawn = 0; drawn < count; ++drawn) {
    std::swap(positions[drawn], positions[drawn + random.below(tokens - drawn)]);
  }
  positions.resize(count);
  return positions;
}

class SwitchOut final : public Transform {
 public:
  explicit SwitchOut(const TransformContext& context)
      : temperature_(switch_out_fields().read(context.options).temperature),
        vocabularies_(*context.vocabularies) {
    for (const Side side : kSides) {
      if (vocabularies_[side].tokens().size() < kSpecialTokens.size() + 2) {
        throw UsageError("switchout needs two tokens or more in each vocabulary");
      }
    }
  }

  void apply_in_training(TokenPair& pair, Random& random) override {
    for (const Side side : kSides) {
      const Tokens& known = vocabularies_[side].tokens();
      for (const std::size_t at : draw_positions(pair[side].size(), temperature_, random)) {
        const std::string* other = &pair[side][at];
        while (*other == pair[side][at] || is_special_token(*other)) {
          other = &known[random.below(known.size())];
        }
        pair[side][at] = *other;
      }
    }
  }

 private:
  double temperature_;
  const Vocabularies& vocabularies_;
};

class TokenDrop final : public Transform {
 public:
  explicit TokenDrop(const TransformContext& context)
      : temperature_(token_drop_fields().read(context.options).temperature) {}

  void apply_in_training(TokenPair& pair, Random& random) override {
    for (const Side side : kSides) {
      for (const std::size_t at : draw_positions(pair[side].size(), temperature_, random)) {
        pair[side][at].clear();
      }
      std::erase(pair[side], "");
    }
  }

 private:
  double temperature_;
};

class TokenMask final : public Transform {
 public:
  explicit TokenMask(const TransformContext& context)
      : temperature_(token_mask_fields().read(context.options).temperature) {
    const Vocabulary& source = context.vocabularies->source;
    if (source.id_of(std::string(kMaskToken)) == source.specials().unknown) {
      throw UsageError(
          "tokenmask: the checkpoint's vocabulary has no <mask>; remove the transform");
    }
  }

  void apply_in_training(TokenPair& pair, Random& random) override {
    for (const std::size_t at : draw_positions(pair.source.size(), temperature_, random)) {
      pair.source[at] = kMaskToken;
    }
  }

 private:
  double temperature_;
};

}  // namespace

TransformDescriptor switch_out_transform() {
  return {.name = "switchout",
          .role = TransformRole::noise,
          .options = switch_out_fields().options(),
          .needs_vocabularies = true,
          .make = make_transform<SwitchOut>};
}

TransformDescriptor token_drop_transform() {
  return {.name = "tokendrop",
          .role = TransformRole::noise,
          .options = token_drop_fields().options(),
          .needs_vocabularies = true,  // It reads none, but must not change their counts.
          .make = make_transform<TokenDrop>};
}

TransformDescriptor token_mask_transform() {
  return {.name = "tokenmask",
          .role = TransformRole::noise,
          .options = token_mask_fields().options(),
          .needs_vocabularies = true,
          .reserved_token = kMaskToken,
          .make = make_transform<TokenMask>};
}

}  // namespace onmt
