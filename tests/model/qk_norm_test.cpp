// transformer_test.cpp compares qk_norm's values and gradients with a plain twin.

#include <ATen/Parallel.h>
#include <c10/core/GradMode.h>

#include <catch2/generators/catch_generators.hpp>
#include <tuple>

#include "data/base/json.h"
#include "onmt/formats/checkpoint/model_file.h"
#include "onmt/formats/ctranslate2/folder.h"
#include "onmt/model/spec_options.h"
#include "onmt/recipe/train_from/recipe_merger.h"
#include "onmt/runtime/allocator.h"
#include "tests/support/checks.h"
#include "tests/support/logged.h"
#include "tests/support/recipes.h"
#include "tests/support/searches.h"

namespace onmt::test {
namespace {

ModelDescription qk_norm_description(bool has_qk_norm = true) {
  const Vocabulary specials(Tokens(kSpecialTokens.begin(), kSpecialTokens.end()));
  ModelSpec spec = small_model_options();
  spec.absolute_positions = false;
  spec.attention.rotary = RotarySpec{.width = 4};
  spec.attention.qk_norm = has_qk_norm;
  return {.options = spec, .vocabularies = {specials, specials}};
}

TEST_CASE("with qk_norm, cached decoding gives the scores of teacher forcing") {
  const auto [type, tolerance] = GENERATE(
      std::pair{at::kFloat, 1e-5}, std::pair{at::kBFloat16, 0.03}, std::pair{at::kChar, 0.05});
  const ModelSpec spec = qk_norm_description().options;
  const auto model = random_model(spec);
  const auto decoding = type == at::kChar ? packed_copy(*model, type) : random_model(spec, type);
  Random random(4);
  const std::vector<Ids> sources{random_tokens(random, 7), random_tokens(random, 2)};
  Sequences batch;
  for (const Ids& source : sources) batch.add(source);
  ModelDecoder decoder({{.model = decoding.get()}});
  decoder.add(batch);

  NextTokens next{
      .tokens = Ids(2, kSpecials.start), .sentences = {0, 1}, .parents = {kNoParent, kNoParent}};
  Ids prefix;
  for (const TokenId token : random_tokens(random, 6)) {
    const at::Tensor scores = decoder.advance(next).values.to(at::kFloat).log_softmax(1);
    CAPTURE(type, prefix.size());
    CHECK(relative_error(scores[0], full_pass(*model, sources[0], prefix)) < tolerance);
    CHECK(relative_error(scores[1], full_pass(*model, sources[1], prefix)) < tolerance);
    prefix.push_back(token);
    next.tokens = {token, token};
    next.parents = {0, 1};
  }
}

// The most tensor memory that a pass over so many pairs of these lengths takes.
std::uint64_t measured_pass_bytes(const Model& model, const MicroBatchShape& shape, PassKind kind) {
  Pass pass{.recomputes = kind == PassKind::recomputing};
  for (std::uint64_t pair = 0; pair < shape.pairs; ++pair) {
    pass.source.add(Ids(shape.longest_source, 5));
    pass.target.add(Ids(shape.longest_target, 6));
  }
  Ids targets = pass.target.ids;
  const std::size_t multiple =
      ops::preferred_row_multiple(at::kCPU, model.parameters().compute_type());
  pass.source.add_filler(multiple);
  pass.target.add_filler(multiple);
  targets.resize(pass.target.ids.size(), ops::kNoTarget);
  const c10::AutoGradMode gradients(kind != PassKind::scoring);
  const std::uint64_t before = live_tensor_bytes();
  take_peak_tensor_bytes();
  ops::output_loss(model.run(pass), model.output_layer(), targets,
                   kind == PassKind::scoring ? std::nullopt : std::optional(ops::Objective{}));
  return take_peak_tensor_bytes() - before;
}

TEST_CASE("with qk_norm, a pass takes no more memory than predicted, and not much less") {
  install_cpu_allocator();
  const auto [type, is_reference] = GENERATE(
      std::pair{at::kFloat, false}, std::pair{at::kBFloat16, false}, std::pair{at::kFloat, true});
  const auto scope = is_reference ? std::make_unique<ops::ReferenceOpsScope>() : nullptr;
  ModelSpec spec{.encoder_layers = 4,
                 .hidden_size = 128,
                 .attention = {.heads = 4, .qk_norm = true},
                 .feed_forward = {.width = 128}};
  if (GENERATE(false, true)) spec.attention.rotary = RotarySpec{.width = 32};
  const auto model = random_model(spec, type);
  const PassMemory memory{
      .model = spec,
      .target_vocabulary = kVocabularySize,
      .compute_type = type,
      .threads = static_cast<std::uint64_t>(at::get_num_threads()),
      .footprint = (is_reference ? ops::reference_backend() : ops::choose_backend(at::kCPU, type))
                       .footprint};
  using Lengths = std::tuple<std::uint64_t, std::uint64_t, std::uint64_t>;
  for (const auto& [pairs, source, target] :
       {Lengths{1, 3, 3}, {60, 20, 20}, {40, 40, 2}, {40, 2, 40}}) {
    const MicroBatchShape shape{pairs * source, pairs * target, pairs, source, target};
    for (const PassKind kind : {PassKind::scoring, PassKind::training, PassKind::recomputing}) {
      const std::uint64_t taken = measured_pass_bytes(*model, shape, kind);
      CAPTURE(taken, type, is_reference, spec.attention.rotary.has_value(), pairs, source, target,
              kind);
      CHECK(taken <= pass_bytes(memory, shape, kind));
      // The same margins as in tests/train/memory_test.cpp.
      CHECK(pass_bytes(memory, shape, kind) <=
            (is_reference ? taken * 2 : taken * 3 / 2) + (memory.threads << 19U));
    }
  }
}

TEST_CASE_METHOD(ScratchFolder,
                 "a checkpoint names qk_norm only if it is on, and train_from inherits it") {
  const bool has_qk_norm = GENERATE(false, true);
  const ModelDescription description = qk_norm_description(has_qk_norm);
  const auto model = description.make_model(at::kFloat);
  model->parameters().fill(initial_weights({}, 1));
  write_tensor_file("base", describe_model(description, model->parameters()));
  const TensorFile file("base");
  CHECK(parse_json(file.metadata("model")).contains("qk_norm") == has_qk_norm);
  CHECK(file.has_tensor("model.decoder.layers.1.self_attention.key_norm.weight") == has_qk_norm);
  CHECK(read_model_description(file).options == description.options);

  const auto inherit = [&](const std::string& flags) {
    Recipe recipe =
        parse_yaml(Command::train, "data: {a: {path_src: a, path_tgt: b}}\nvalid_split: 9\n",
                   "-train_from base -preset finetune " + flags);
    return log_of([&] { CHECK(resolve_options(recipe).model == description.options); });
  };
  CHECK_THAT(inherit(""), !ContainsSubstring("qk_norm"));
  CHECK_THAT(inherit(has_qk_norm ? "-qk_norm false" : "-qk_norm true"),
             ContainsSubstring("no effect: qk_norm is"));
  CHECK(spec_differences(description.options, qk_norm_description(!has_qk_norm).options)
            .contains("qk_norm"));
}

TEST_CASE_METHOD(ScratchFolder, "an RNN warns that qk_norm is idle") {
  CHECK_THAT(log_of([] { read_model_spec(parse_flags(Command::train, "-qk_norm true").settings); }),
             ContainsSubstring("qk_norm has no effect: the model is an RNN"));
}

TEST_CASE_METHOD(ScratchFolder, "the CTranslate2 export refuses qk_norm by name") {
  CHECK_NOTHROW(require_exportable(qk_norm_description(false), "export"));
  CHECK_THAT(error_of([] { require_exportable(qk_norm_description(), "export"); }),
             ContainsSubstring("CTranslate2 cannot express qk_norm: true"));
}

}  // namespace
}  // namespace onmt::test
