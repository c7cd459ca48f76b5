#include <array>
#include <catch2/generators/catch_generators.hpp>

#include "data/base/json.h"
#include "onmt/model/spec_options.h"
#include "onmt/runtime/block_pool.h"
#include "tests/support/checks.h"
#include "tests/support/models.h"

namespace onmt::test {
namespace {

// From the checkpoints of format 1 in tests/fixtures.
constexpr std::string_view kReleasedRotary =
    R"({"add_ffnbias":false,"add_final_linear_bias":false,"add_qkvbias":false,"dec_layers":1,)"
    R"("decoder_type":"transformer","enc_layers":1,"encoder_type":"transformer",)"
    R"("generator_bias":true,"heads":2,"hidden_size":16,"layer_norm":"rms",)"
    R"("max_relative_positions":-1,"norm_eps":1e-06,"norm_position":"pre",)"
    R"("pos_ffn_activation_fn":"gated-silu","position_encoding":false,"rotary_dim":8,)"
    R"("rotary_interleave":false,"rotary_theta":10000.0,"share_decoder_embeddings":false,)"
    R"("share_embeddings":false,"transformer_ff":16})";
constexpr std::string_view kReleasedRnn =
    R"({"bridge":true,"dec_layers":1,"decoder_type":"rnn","enc_layers":1,"encoder_type":"brnn",)"
    R"("generator_bias":true,"global_attention":"mlp","hidden_size":24,"input_feed":true,)"
    R"("position_encoding":false,"rnn_type":"LSTM","share_decoder_embeddings":false,)"
    R"("share_embeddings":false,"src_word_vec_size":12,"tgt_word_vec_size":12})";

TEST_CASE("a released model's options are written back byte for byte, and none may be missing") {
  const std::string_view text = GENERATE(kReleasedRotary, kReleasedRnn);
  const Json released = Json::parse(text);
  CHECK(spec_to_json(spec_from_json(released)).dump() == text);
  for (const auto& entry : released.items()) {
    Json damaged = released;
    damaged.erase(entry.key());
    CHECK_THROWS_AS(spec_from_json(damaged), Json::exception);
  }
}

TEST_CASE("every kind of model comes back from its JSON") {
  for (const ModelSpec& spec : other_model_options()) {
    CHECK(spec_from_json(spec_to_json(spec)) == spec);
    CHECK(spec_from_json(spec_values(spec)) == spec);
  }
}

TEST_CASE("two models differ in the options that both have") {
  const ModelSpec stored{.attention = {.heads = 4}};
  const ModelSpec wanted{.attention = {.rotary = RotarySpec{.width = 2}}};
  CHECK(spec_differences(stored, wanted) ==
        std::map<std::string, std::string>{
            {"heads", "heads is 8, and 4 in the checkpoint"},
            {"max_relative_positions", "max_relative_positions is -1, and 0 in the checkpoint"}});
}

TEST_CASE("an exporter learns the name of an option that it has not listed") {
  constexpr auto kSupported =
      std::to_array<SupportedOption>({{"encoder_type", "transformer"},
                                      {"decoder_type"},
                                      {"hidden_size"},
                                      {"add_final_linear_bias"},
                                      {"pos_ffn_activation_fn", "relu gelu"}});
  const auto unsupported = [&](const ModelSpec& spec) {
    return unsupported_option(spec, kSupported);
  };
  CHECK(unsupported({.hidden_size = 8, .feed_forward = {.activation = Activation::gelu}}).empty());
  CHECK(unsupported({.rnn = RnnSpec{}}) == "encoder_type: rnn");
  CHECK(unsupported({.norm = {.kind = NormKind::rms}}) == "layer_norm: rms");
  CHECK(unsupported({.feed_forward = {.activation = Activation::swish}}) ==
        "pos_ffn_activation_fn: swish");
}

struct SummedBytes {
  std::uint64_t training = 0;  // With and without recomputing.
  std::uint64_t scoring = 0;
};

// The sums over both compute types. It leaves out the back ends' own figures
// for attention and the loss, which depend on the processor.
SummedBytes summed_prediction(PassMemory pass, const ops::Backend& backend) {
  pass.model.encoder_layers = 3;
  pass.model.hidden_size = 96;
  pass.model.feed_forward.width = 160;
  pass.target_vocabulary = 1000;
  pass.footprint = backend.footprint;
  pass.footprint.attention_bytes = [](const ops::AttentionShape&) -> std::size_t { return 0; };
  pass.footprint.loss_chunk_bytes = [](const ops::LossShape&, at::ScalarType, bool) -> std::size_t {
    return 0;
  };
  SummedBytes sum;
  for (const at::ScalarType type : {at::kFloat, at::kBFloat16}) {
    pass.compute_type = type;
    for (const PassKind kind : {PassKind::scoring, PassKind::training, PassKind::recomputing})
      (kind == PassKind::scoring ? sum.scoring : sum.training) +=
          pass_bytes(pass, {700, 530, 20, 61, 47}, kind);
  }
  return sum;
}

// The prediction decides how a step is cut, and so its rounding. Scoring, which changes no weight,
// may need less. The expected sums are those of the first release's formula.
TEST_CASE("a Transformer's predicted memory is that of the first release") {
  if (BlockPool::rounded(1) != 4096) SKIP("the figures are for pages of 4 KiB");
  const auto check = [](const PassMemory& pass, SummedBytes tuned, SummedBytes reference) {
    for (const auto& [found, released] :
         {std::pair{summed_prediction(pass, ops::choose_backend(at::kCPU, at::kFloat)), tuned},
          {summed_prediction(pass, ops::reference_backend()), reference}}) {
      CHECK(found.training == released.training);
      CHECK(found.scoring <= released.scoring);
    }
  };
  using enum LayerMatrix;
  const NormSpec post{.position = NormPosition::post};
  const AttentionSpec rotary{.rotary = RotarySpec{.width = 2}};
  const FeedForwardSpec gated{.activation = Activation::gated_gelu};
  check({}, {45465600, 5038080}, {89875456, 11583488});
  check({.model = {.attention = {.max_relative_position = 3}, .norm = post, .feed_forward = gated}},
        {54349824, 5799936}, {227415040, 28889088});
  check({.model = {.attention = rotary, .feed_forward = {.activation = Activation::swish}},
         .idle_layers = {3, 1}},
        {27276288, 5515776}, {53475328, 11704832});
  check({.lora = LoraOptions{.matrices = {query, values}}}, {46964736, 5799936},
        {91374592, 12222464});
  check({.model = {.norm = post},
         .idle_layers = {1, 0},
         .lora = LoraOptions{.matrices = {keys, output, outer}, .dropout = 0.1}},
        {55492608, 6565888}, {98590720, 12738560});
  check({.model = {.attention = rotary, .feed_forward = gated},
         .lora = LoraOptions{.matrices = {query, keys, values, output, inner, outer, up_projection},
                             .dropout = 0.1}},
        {78173184, 7363072}, {131977216, 12859904});
}

}  // namespace
}  // namespace onmt::test
