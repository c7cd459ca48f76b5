// The transforms that parse a sentence. The scratch folder holds tests/fixtures/transforms.

#include <algorithm>
#include <deque>

#include "tests/fuzz/fuzz.h"
#include "transforms/pipeline.h"

namespace onmt::fuzz {
namespace {

std::deque<Pipeline> make_pipelines() {
  std::deque<Pipeline> pipelines;
  const auto add = [&](const Tokens& transforms, SubwordType type, const char* file,
                       const OptionValues& kwargs = {}) {
    const auto model = type == SubwordType::none ? nullptr : load_subword_model(type, file);
    OptionValues options{{"src_lang", "en"},
                         {"tgt_lang", "de"},
                         {"pre_replace_unicode_punct", true},
                         {"post_remove_control_chars", true},
                         {"src_eq_tgt", false},
                         {"scripts_ok", Tokens{"Latin"}},
                         {"upper_corpus_ratio", 1.0}};
    for (const auto& [name, value] : kwargs) {
      for (const Side side : kSides) options[side_key(side, "onmttok_kwargs." + name)] = value;
    }
    pipelines.emplace_back(
        PipelineSettings{.transforms = transforms,
                         .options = options,
                         .tags = {"<x>"},
                         .subword_types = {type, type},
                         .subword_models = {model, model},
                         .sampling = {{.nbest = -1, .alpha = 0.2}, {.nbest = 2, .alpha = 0.2}}});
  };
  add({"normalize", "uppercase", "clean"}, SubwordType::none, "");
  add({"tokenize"}, SubwordType::sentencepiece, "bpe.model");
  add({"sentencepiece"}, SubwordType::sentencepiece, "unigram.model");
  add({"bpe"}, SubwordType::bpe, "merges.txt");
  for (const char* mode : {"none", "space", "char", "conservative", "aggressive"}) {
    add({"onmt_tokenize"}, SubwordType::sentencepiece, "unigram.model",
        {{"mode", mode}, {"spacer_annotate", true}, {"no_substitution", true}});
    add({"onmt_tokenize"}, SubwordType::bpe, "merges.txt",
        {{"mode", mode},
         {"segment_alphabet", Tokens{"Han"}},
         {"joiner_annotate", true},
         {"preserve_placeholders", true},
         {"preserve_segmented_tokens", true},
         {"segment_case", true},
         {"segment_numbers", true},
         {"segment_alphabet_change", true}});
  }
  return pipelines;
}

}  // namespace

void run(std::string_view bytes, unsigned choice) {
  static std::deque<Pipeline> pipelines = make_pipelines();
  Pipeline& pipeline = pipelines[choice / 2 % pipelines.size()];
  const std::string repaired = repair_utf8(bytes);
  std::string storage;
  const std::string_view line = tidy_text(repaired, storage);
  require_tidy(pipeline.restore(split_tokens(line)));
  TokenPair tokens;
  const auto key = choice % 2 == 0 ? std::nullopt : std::optional<std::uint64_t>(choice);
  if (!pipeline.apply({1, line, line}, tokens, key).empty()) return;
  for (const Side side : kSides) {
    const std::string text = join_tokens(tokens[side]);
    require(split_tokens(text) == tokens[side]);
    require_tidy(text);
    require_tidy(pipeline.restore(tokens[side]));
  }
}

}  // namespace onmt::fuzz
