#include "transforms/token_noise.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "data/base/errors.h"

namespace onmt {
namespace {

// Distinct, and fewer than `tokens`.
std::vector<std::size_t> draw_positions(std::size_t tokens, double temperature, Random& random) {
  // The inverse of the truncated geometric distribution.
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
  SwitchOut(double temperature, const Vocabularies& vocabularies)
      : temperature_(temperature), vocabularies_(vocabularies) {
    for (const Side side : kSides) {
      if (vocabularies[side].tokens().size() < kSpecialTokens.size() + 2) {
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
  explicit TokenDrop(double temperature) : temperature_(temperature) {}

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
  TokenMask(double temperature, const Vocabulary& source) : temperature_(temperature) {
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

std::unique_ptr<Transform> make_token_noise(std::string_view name, const NoiseSettings& settings,
                                            const Vocabularies& vocabularies) {
  if (name == kTokenDrop) return std::make_unique<TokenDrop>(settings.drop_temperature);
  if (name == kTokenMask) {
    return std::make_unique<TokenMask>(settings.mask_temperature, vocabularies.source);
  }
  return std::make_unique<SwitchOut>(settings.switchout_temperature, vocabularies);
}

}  // namespace onmt
