#include "data/base/json.h"
#include "onmt/formats/opennmt/run_options.h"
#include "tests/support/checks.h"

namespace onmt::test {
namespace {

TEST_CASE("import refuses OpenNMT-py's other architectures by name") {
  const Json others{{"copy_attn", true},
                    {"model_task", "lm"},
                    {"encoder_type", "cnn"},
                    {"rnn_type", "SRU"},
                    {"context_gate", "both"},
                    {"self_attn_type", "average"},
                    {"n_src_feats", 1},
                    {"max_relative_positions", -2},
                    {"num_kv", 2},
                    {"generator_function", "sparsemax"}};
  for (const auto& option : others.items()) {
    const Json opt{{option.key(), option.value()}};
    CHECK_THAT(error_of([&] { opennmt_model_spec(opt, "m.pt"); }),
               ContainsSubstring("m.pt: " + option.key() + " is "));
  }
}

TEST_CASE("import keeps the marks of terms and tags") {
  const Json opt = Json::parse(R"({
    "src_term_stoken": "<term>", "max_tags": 2,
    "data": {"a": {"transforms": ["terminology"]}, "b": {"transforms": ["inlinetags"]}}})");
  const PipelineSettings pipeline = opennmt_tokenization(opt, std::nullopt, "m.pt").pipeline;
  CHECK(pipeline.transforms.empty());
  CHECK(pipeline.marks.terms == Tokens{"<term>", "｟tgt_term_start｠", "｟tgt_term_end｠"});
  CHECK(pipeline.marks.tags.back() == "｟ph_3_std｠");
  CHECK(pipeline.marks.follows_opennmt_py);
}

TEST_CASE("import takes the transforms of a training corpus") {
  const Json opt = Json::parse(R"({
    "share_vocab": true, "src_subword_model": "joint", "tgt_subword_model": "unused",
    "src_prefix": "<top>",
    "data": {"valid": {"transforms": ["sentencepiece"]},
             "a": {"transforms": ["prefix"], "src_prefix": "<2fr>"},
             "b": {"transforms": ["docify", "bpe", "prefix"], "src_prefix": "<2de>"}}})");
  CHECK_THAT(error_of([&] { opennmt_tokenization(opt, std::nullopt, "m.pt"); }),
             ContainsSubstring("transform docify is not implemented"));
  const auto [pipeline, files] = opennmt_tokenization(opt, Tokens{"bpe", "prefix"}, "m.pt");
  CHECK(pipeline.affix(kPrefix, Side::source) == Tokens{"<2de>"});
  CHECK(pipeline.tags == Tokens{"<2de>", "<2fr>"});
  CHECK(files.target == SubwordFile{.type = SubwordType::bpe, .model = "joint"});
}

}  // namespace
}  // namespace onmt::test
