// `prefix` and `suffix`: put fixed tokens, such as a language tag, before or after each side.

#include <fmt/format.h>

#include <algorithm>

#include "transforms/text/text_transforms.h"

namespace onmt {
namespace {

TransformFields<TokenPair> prefix_fields() {
  using namespace option_kinds;
  return {{text("src_prefix", "Tokens that the prefix transform puts before the source."),
           &TokenPair::source},
          {text("tgt_prefix", kSameForTargetHelp), &TokenPair::target}};
}

TransformFields<TokenPair> suffix_fields() {
  using namespace option_kinds;
  return {{text("src_suffix", "Tokens that the suffix transform puts after the source."),
           &TokenPair::source},
          {text("tgt_suffix", kSameForTargetHelp), &TokenPair::target}};
}

class Prefix final : public Transform {
 public:
  explicit Prefix(const TransformContext& context)
      : prefixes_(prefix_fields().read(context.options)) {}

  void apply(Side side, Tokens& tokens) override {
    tokens.insert(tokens.begin(), prefixes_[side].begin(), prefixes_[side].end());
  }

  void reverse(Tokens& target) const override {
    const auto [in_prefix, in_target] = std::ranges::mismatch(prefixes_.target, target);
    if (in_prefix == prefixes_.target.end()) target.erase(target.begin(), in_target);
  }

 private:
  TokenPair prefixes_;
};

// As in OpenNMT-py, the target's suffix stays in the output.
class Suffix final : public Transform {
 public:
  explicit Suffix(const TransformContext& context)
      : suffixes_(suffix_fields().read(context.options)) {}

  void apply(Side side, Tokens& tokens) override {
    tokens.insert(tokens.end(), suffixes_[side].begin(), suffixes_[side].end());
  }

 private:
  TokenPair suffixes_;
};

std::string affix_step(fmt::format_string<std::string> step, const Tokens& affix) {
  return affix.empty() ? "" : fmt::format(step, join_tokens(affix));
}

}  // namespace

TransformDescriptor prefix_transform() {
  return {.name = kPrefix,
          .role = TransformRole::prefix,
          .options = prefix_fields().options(),
          .has_options_per_corpus = true,
          .make = make_transform<Prefix>,
          .instructions = [](const TransformContext& context, const ExportedFiles&) {
            const TokenPair prefixes = prefix_fields().read(context.options);
            return TransformInstructions{affix_step("put '{}' before it", prefixes.source),
                                         affix_step("remove '{}' from its start", prefixes.target)};
          }};
}

TransformDescriptor suffix_transform() {
  return {.name = kSuffix,
          .role = TransformRole::suffix,
          .options = suffix_fields().options(),
          .has_options_per_corpus = true,
          .make = make_transform<Suffix>,
          .instructions = [](const TransformContext& context, const ExportedFiles&) {
            const TokenPair suffixes = suffix_fields().read(context.options);
            return TransformInstructions{affix_step("put '{}' after it", suffixes.source)};
          }};
}

}  // namespace onmt
