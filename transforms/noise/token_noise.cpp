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
constexpr double kDefaultTemperature = 1;

// The row is written by hand because checkpoints record the default as the text "1.0".
template <class Noise>
TransformDescriptor token_noise(std::string_view name, std::string_view key,
                                std::string_view help) {
  return {.name = name,
          .role = TransformRole::noise,
          .options = {.rows = {option_kinds::real(key, "1.0", {}, help)},
                      .defaults = {{std::string(key), kDefaultTemperature}}},
          .needs_vocabularies = true,  // tokendrop reads none, but must not change their counts.
          .make = make_transform<Noise>};
}

double temperature_of(const TransformContext& context, std::string_view key) {
  double temperature = kDefaultTemperature;
  load_option(context.options, key, temperature);
  return temperature;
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
      : temperature_(temperature_of(context, "switchout_temperature")),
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
      : temperature_(temperature_of(context, "tokendrop_temperature")) {}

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
      : temperature_(temperature_of(context, "tokenmask_temperature")) {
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
  return token_noise<SwitchOut>("switchout", "switchout_temperature",
                                "switchout: a higher value replaces fewer tokens.");
}

TransformDescriptor token_drop_transform() {
  return token_noise<TokenDrop>("tokendrop", "tokendrop_temperature",
                                "tokendrop: a higher value deletes fewer tokens.");
}

TransformDescriptor token_mask_transform() {
  TransformDescriptor mask = token_noise<TokenMask>(
      "tokenmask", "tokenmask_temperature", "tokenmask: a higher value masks fewer tokens.");
  mask.reserved_token = kMaskToken;
  return mask;
}

}  // namespace onmt
