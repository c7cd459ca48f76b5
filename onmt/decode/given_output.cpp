#include "onmt/decode/given_output.h"

#include <c10/core/GradMode.h>

#include "onmt/ops/output_loss.h"

namespace onmt {

double score_output(const Model& model, std::span<const TokenId> source,
                    std::span<const TokenId> target, const SpecialIds& specials) {
  const c10::NoGradGuard no_gradients;
  Pass pass;
  pass.source.add(source);
  pass.target.add(target, specials.start);
  std::vector<TokenId> predicted(target.begin(), target.end());
  predicted.push_back(specials.end);
  return -ops::output_loss(model.run(pass), model.output_layer(), predicted, std::nullopt)
              .read()
              .negative_log_likelihood;
}

std::vector<std::size_t> attended_positions(const Model& model, std::span<const TokenId> source,
                                            std::span<const TokenId> target,
                                            const SpecialIds& specials) {
  const c10::NoGradGuard no_gradients;
  Sequences sentence;
  sentence.add(source);
  const auto decoding = model.start_decoding(sentence);
  at::Tensor scores;
  NextTokens next{.tokens = {specials.start}, .sentences = {0}, .source_scores = &scores};
  std::vector<std::size_t> positions;
  for (const TokenId token : target) {
    decoding->advance(next);
    positions.push_back(static_cast<std::size_t>(scores.argmax().item<std::int64_t>()));
    next.tokens = {token};
    next.parents = {0};
  }
  return positions;
}

}  // namespace onmt
