#include "onmt/model/transformer/guided_alignment.h"

#include <ATen/ops/randn.h>
#include <ATen/ops/zeros.h>
#include <c10/core/GradMode.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>

#include "onmt/train/step/step.h"
#include "tests/support/models.h"

namespace onmt::test {
namespace {

// Ranges that may overlap, and that leave some target tokens out.
std::vector<TokenLink> random_links(Random& random, std::size_t sources, std::size_t targets) {
  const auto range = [&](std::size_t size) {
    const std::size_t begin = random.below(size);
    return std::pair(static_cast<std::int32_t>(begin),
                     static_cast<std::int32_t>(std::min(size, begin + 1 + random.below(3))));
  };
  std::vector<TokenLink> links(random.below(targets + 1));
  for (TokenLink& link : links) {
    std::tie(link.source_begin, link.source_end) = range(sources);
    std::tie(link.target_begin, link.target_end) = range(targets);
  }
  return links;
}

// probabilities: [target rows, source tokens]. This is the formula as the paper has it.
at::Tensor plain_alignment_loss(const at::Tensor& probabilities, std::span<const TokenLink> links) {
  const at::Tensor linked = at::zeros(probabilities.sizes());
  for (const TokenLink& link : links)
    linked.slice(0, link.target_begin, link.target_end)
        .slice(1, link.source_begin, link.source_end)
        .fill_(1);
  return probabilities.clamp_min(1e-18)
      .log()
      .mul(linked.div(linked.sum(1, true).clamp_min(1)))
      .sum()
      .neg();
}

EncodedPairs aligned_pairs(std::size_t count) {
  const EncodedPairs plain = random_pairs(count);
  Random random(count);
  EncodedPairs pairs;
  for (std::size_t index = 0; index < count; ++index) {
    EncodedPair pair = plain[index];
    std::vector<std::int32_t> numbers;
    for (const TokenLink& link : random_links(random, pair.source.size(), pair.target.size()))
      link.append_to(numbers);
    pair.link_numbers = numbers;
    pairs.add(pair);
  }
  return pairs;
}

TEST_CASE("the guided alignment loss and its gradients are those of autograd on the formula") {
  constexpr std::int64_t kHeads = 4;
  constexpr std::int64_t kWidth = 16;
  const std::int64_t guided = GENERATE(1, 3);
  // The larger spread takes some probabilities below the floor.
  const auto [is_scaled, spread] = GENERATE(std::pair(true, 1.0), std::pair(false, 2.0));
  Random random(1);
  ops::AttentionLayout layout{.heads = kHeads, .is_scaled = is_scaled};
  const auto guide =
      std::make_shared<AlignmentGuide>(AlignmentGuide{.heads = guided, .scale = 0.3});
  ops::AttentionGroup last;
  // The long pairs take several pieces, and all of them several chunks.
  for (int pair = 0; pair < 60; ++pair) {
    const std::size_t longest = pair % 5 == 0 ? 150 : 12;
    last = {.queries = {last.queries.end(), 2 + random.below(longest)},
            .keys = {last.keys.end(), 1 + random.below(longest)}};
    layout.groups.push_back(last);
    guide->links.push_back(random_links(random, last.keys.count, last.queries.count - 1));
  }
  const auto rows = [](const at::Tensor& matrix, ops::RowRange range) {
    return matrix.narrow(0, static_cast<std::int64_t>(range.begin),
                         static_cast<std::int64_t>(range.count));
  };
  const c10::AutoGradMode gradients(true);
  const auto leaf = [&](std::size_t count, std::int64_t width) {
    return at::randn({static_cast<std::int64_t>(count), width}).mul(spread).requires_grad_();
  };
  const at::Tensor query = leaf(last.queries.end(), kHeads * kWidth);
  const at::Tensor key_values = leaf(last.keys.end(), 2 * kHeads * kWidth);

  at::Tensor expected = at::zeros({});
  for (std::size_t pair = 0; pair < layout.groups.size(); ++pair) {
    std::vector<at::Tensor> heads;
    for (std::int64_t head = 0; head < guided; ++head) {
      const at::Tensor scores =
          rows(query, layout.groups[pair].queries)
              .narrow(1, head * kWidth, kWidth)
              .mm(rows(key_values, layout.groups[pair].keys).narrow(1, head * kWidth, kWidth).t());
      heads.push_back(scores.div(is_scaled ? std::sqrt(kWidth) : 1).softmax(1).unsqueeze(0));
    }
    expected = expected.add(plain_alignment_loss(at::cat(heads).mean(0), guide->links[pair]));
  }
  const at::Tensor from_attention = at::randn(query.sizes()).mul(0.1);
  expected.mul(0.3).add(query.mul(from_attention).sum()).backward();
  const at::Tensor of_query = std::exchange(query.mutable_grad(), {});
  const at::Tensor of_keys = std::exchange(key_values.mutable_grad(), {});

  guide_attention(query, key_values, layout, guide).backward(from_attention);
  CHECK(std::abs((guide->loss.read() / expected.item<double>()) - 1) < 1e-5);
  CHECK(relative_error(query.grad(), of_query) < 1e-5);
  CHECK(relative_error(key_values.grad(), of_keys) < 1e-5);
}

TEST_CASE("the guided rows are those that search reads when it predicts the linked tokens") {
  const auto model = random_model();
  const GuidanceOptions guidance{.weight = 1, .layer = GENERATE(0, 1), .heads = 2};
  const EncodedPairs pairs = aligned_pairs(12);
  MicroBatcher micro_batcher(small_pass_memory());
  const PassTotals totals = score_batch(*model, pairs, {}, micro_batcher, guidance).totals();

  const c10::NoGradGuard no_gradients;
  const AttentionView view{.layer = guidance.layer, .heads = guidance.heads};
  double expected = 0;
  std::int64_t linked = 0;
  for (std::size_t index = 0; index < pairs.size(); ++index) {
    const EncodedPair pair = pairs[index];
    Sequences source;
    source.add(pair.source);
    const auto decoding = model->start_decoding();
    decoding->add(source);
    std::vector<at::Tensor> steps;
    NextTokens next{.tokens = {SpecialIds().start}, .sentences = {0}, .parents = {kNoParent}};
    for (const TokenId token : pair.target) {
      const auto step = static_cast<std::int32_t>(steps.size());
      linked += std::ranges::any_of(pair.links(),
                                    [&](const TokenLink& link) {
                                      return link.target_begin <= step && step < link.target_end;
                                    })
                    ? 1
                    : 0;
      steps.push_back(decoding->advance(next, {&view, 1}).attention[0].clone());
      next = {.tokens = {token}, .sentences = {0}, .parents = {0}};
    }
    expected += plain_alignment_loss(at::cat(steps), pair.links()).item<double>();
  }
  CHECK(std::abs((totals.alignment_loss / expected) - 1) < 1e-5);
  CHECK(totals.aligned_tokens == linked);
}

TEST_CASE("guidance adds to the gradients by its weight, however the step is split or recomputed") {
  const EncodedPairs pairs = aligned_pairs(30);
  const auto gradients = [&](double weight, MicroBatcher micro_batcher,
                             LossOptions loss = kLossWithDropout,
                             at::ScalarType type = at::kFloat) {
    const auto model = random_model(small_model_options(), type);
    loss.guidance = {.weight = weight, .layer = 1, .heads = 2};
    accumulate_gradients(*model, {&pairs, 1}, {}, micro_batcher, loss, {.seed = 1, .step = 1});
    return flat_gradients(*model);
  };
  const MicroBatcher whole(small_pass_memory());
  MicroBatcher one_by_one(small_pass_memory(), Recomputation::never);
  one_by_one.lower_micro_batch_bytes(1);
  const at::Tensor unguided = gradients(0, whole);
  const at::Tensor guided = gradients(1, whole);
  CHECK(relative_error(guided, unguided) > 0.05);
  CHECK(relative_error(gradients(3, whole).sub(unguided), guided.sub(unguided).mul(3)) < 1e-4);
  CHECK(relative_error(gradients(1, one_by_one), guided) < 1e-5);
  CHECK(relative_error(gradients(1, MicroBatcher(small_pass_memory(), Recomputation::always)),
                       guided) < 1e-5);
  CHECK(relative_error(gradients(1, whole, kLossWithDropout, at::kBFloat16), guided) < 0.1);
  // Without dropout, R-Drop's twins are alike.
  CHECK(relative_error(gradients(1, whole, {.consistency = 5}), gradients(1, whole, {})) < 1e-5);
  const ops::ReferenceOpsScope reference;
  CHECK(relative_error(gradients(1, whole), guided) < 1e-5);
}

TEST_CASE("a pair that is reversed has its links reversed") {
  const EncodedPairs pairs = aligned_pairs(6);
  const EncodedPairs mixed = with_half_reversed(pairs, /*key=*/0, std::nullopt);
  for (std::size_t index = 0; index < pairs.size(); ++index) {
    std::vector<TokenLink> expected = pairs[index].links();
    for (TokenLink& link : expected) {
      if (index % 2 == 0)
        link = {link.target_begin, link.target_end, link.source_begin, link.source_end};
    }
    CHECK((mixed[index].links() == expected));
  }
}

}  // namespace
}  // namespace onmt::test
