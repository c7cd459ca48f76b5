// `uppercase`: writes a share of the training pairs in capitals without accents. Tags stay.

#include <unicode/locid.h>
#include <unicode/normalizer2.h>
#include <unicode/uchar.h>

#include <algorithm>
#include <new>

#include "transforms/noise/noise.h"

namespace onmt {
namespace {

struct UppercaseOptions {
  double share = 0.01;
};

TransformFields<UppercaseOptions> uppercase_fields() {
  return {{"upper_corpus_ratio", &UppercaseOptions::share, kShare,
           "uppercase: the share of pairs that it changes."}};
}

std::string in_bare_capitals(const std::string& token) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* decomposition = icu::Normalizer2::getNFDInstance(status);
  if (decomposition == nullptr) throw std::bad_alloc();
  const icu::UnicodeString capitals = decomposition->normalize(
      icu::UnicodeString::fromUTF8(token).toUpper(icu::Locale::getRoot()), status);
  icu::UnicodeString bare;
  for (std::int32_t at = 0; at < capitals.length(); at = capitals.moveIndex32(at, 1)) {
    if (u_charType(capitals.char32At(at)) != U_NON_SPACING_MARK) bare += capitals.char32At(at);
  }
  std::string text;
  return bare.toUTF8String(text);
}

class Uppercase final : public Transform {
 public:
  explicit Uppercase(const TransformContext& context)
      : share_(uppercase_fields().read(context.options).share), tags_(context.tags) {}

  void apply_in_training(TokenPair& pair, Random& random) override {
    if (random.uniform() >= share_) return;
    for (const Side side : kSides) {
      for (std::string& token : pair[side]) {
        if (std::ranges::count(tags_, token) == 0) token = in_bare_capitals(token);
      }
      std::erase(pair[side], "");
    }
  }

 private:
  double share_;
  Tokens tags_;
};

}  // namespace

TransformDescriptor uppercase_transform() {
  return {.name = "uppercase",
          .role = TransformRole::noise,
          .options = uppercase_fields().options(),
          .make = make_transform<Uppercase>};
}

}  // namespace onmt
