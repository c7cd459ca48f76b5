#include "onmt/formats/ctranslate2/exported_tokenizer.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "transforms/pipeline_json.h"
#include "transforms/subwords/sentence_piece_model.h"

namespace onmt {
namespace {

// A file's name is one of each, as with CTranslate2's vocabularies.
constexpr std::array<std::string_view, 3> kOwners{"source_", "target_", "shared_"};
constexpr std::string_view kSubwords = "subwords.model";
constexpr std::string_view kMerges = "merges.txt";
constexpr std::string_view kAllowedPieces = "allowed_pieces.txt";

// Empty where there is no such file.
struct SubwordFiles {
  std::string model;
  std::string allowed_pieces;
};

SubwordFiles subword_files(const PipelineSettings& pipeline, Side side) {
  const SubwordType type = pipeline.subword_types[side];
  if (type == SubwordType::none) return {};
  const bool is_shared = pipeline.subword_types.source == pipeline.subword_types.target &&
                         pipeline.subword_models.source == pipeline.subword_models.target;
  const std::string owner(is_shared ? kOwners.back() : kOwners.at(static_cast<std::size_t>(side)));
  const bool is_restricted = !pipeline.subword_models[side]->restriction().empty();
  return {.model = owner + std::string(type == SubwordType::bpe ? kMerges : kSubwords),
          .allowed_pieces = is_restricted ? owner + std::string(kAllowedPieces) : ""};
}

std::string with_files(const PipelineSettings& pipeline, Side side) {
  const auto [model, allowed_pieces] = subword_files(pipeline, side);
  if (model.empty()) return "";
  return " with " + model + (allowed_pieces.empty() ? "" : ", restricted to " + allowed_pieces);
}

// What the transform does to a source; empty if nothing.
std::string input_step(const PipelineSettings& pipeline, const std::string& transform) {
  const std::string files = with_files(pipeline, Side::source);
  if (transform == kTokenize) {
    std::string step = "encode it by SentencePiece" + files;
    if (!pipeline.tags.empty())
      step +=
          fmt::format("; at either end, keep these tags whole and encode only the text between: {}",
                      join_tokens(pipeline.tags));
    if (model_as<SentencePieceModel>(pipeline.subword_models.source)->has_byte_fallback())
      step += fmt::format("; spell a {} of the text itself as <0xE2> <0x96> <0x81>", kSpaceMark);
    return step;
  }
  if (transform == kSentencePiece)
    return "encode it by SentencePiece" + files + "; \uFF5Fnewline\uFF60 stands for a line break";
  if (transform == kMarian)
    return "keep a leading tag such as >>deu<< whole, and encode the rest by SentencePiece" + files;
  if (transform == kBpe) return "cut it by subword-nmt's apply-bpe" + files;
  if (transform == kOnmtTokenize) {
    return fmt::format("cut it by the OpenNMT Tokenizer{}, under src_onmttok_kwargs of {}", files,
                       kTokenizationFile);
  }
  if (transform == kNormalize) {
    return fmt::format("normalize its punctuation by Moses's rules, under the options in {}",
                       kTokenizationFile);
  }
  const Tokens& added = transform == kPrefix ? pipeline.prefixes.source : pipeline.suffixes.source;
  if (added.empty()) return "";
  return fmt::format("put '{}' {} it", join_tokens(added),
                     transform == kPrefix ? "before" : "after");
}

// How the transform is undone on a translation; empty if it is not.
std::string output_step(const PipelineSettings& pipeline, const std::string& transform) {
  if (transform == kTokenize || transform == kSentencePiece)
    return "decode it by SentencePiece with " + subword_files(pipeline, Side::target).model;
  if (transform == kMarian)
    return fmt::format("join its pieces, and turn each {} into a space", kSpaceMark);
  if (transform == kBpe) return "join each piece that ends in @@ to the next";
  if (transform == kOnmtTokenize)
    return "detokenize it by the OpenNMT Tokenizer, under tgt_onmttok_kwargs";
  if (transform == kPrefix && !pipeline.prefixes.target.empty())
    return fmt::format("remove '{}' from its start", join_tokens(pipeline.prefixes.target));
  return "";
}

}  // namespace

std::map<std::string, std::string> tokenizer_files(const PipelineSettings& pipeline) {
  std::map<std::string, std::string> files;
  Json settings = pipeline_to_json(pipeline);
  for (const Side side : kSides) {
    const auto [model, allowed_pieces] = subword_files(pipeline, side);
    if (model.empty()) continue;
    settings[side_name(side) + "_subword_model"] = model;
    files[model] = pipeline.subword_models[side]->bytes();
    if (allowed_pieces.empty()) continue;
    settings[side_name(side) + "_subword_vocab"] = allowed_pieces;
    // subword-nmt and spm_encode want a count beside each piece, and differ in the separator.
    const char* count = pipeline.subword_types[side] == SubwordType::bpe ? " 1\n" : "\t1\n";
    files[allowed_pieces] =
        fmt::format("{}{}", fmt::join(pipeline.subword_models[side]->restriction(), count), count);
  }
  files[std::string(kTokenizationFile)] = settings.dump(2) + '\n';
  return files;
}

bool is_tokenizer_file(std::string_view name) {
  const auto is_of = [&](std::string_view owner) {
    return name.starts_with(owner) &&
           std::ranges::count(std::array{kSubwords, kMerges, kAllowedPieces},
                              name.substr(owner.size())) > 0;
  };
  return name == kTokenizationFile || std::ranges::any_of(kOwners, is_of);
}

std::vector<std::string> tokenizer_instructions(const PipelineSettings& pipeline) {
  std::vector<std::string> input{
      pipeline.tokenizes() ? "make its spaces single, with none at either end"
                           : "tokenize it as the training text was, and split it at spaces"};
  std::vector<std::string> output;
  for (const std::string& transform : pipeline.transforms) {
    input.push_back(input_step(pipeline, transform));
    output.insert(output.begin(), output_step(pipeline, transform));
  }
  std::vector<std::string> sentences;
  const auto add = [&](std::string_view what, std::vector<std::string>& steps) {
    std::erase(steps, "");
    for (std::size_t index = 0; index < steps.size(); ++index)
      sentences.push_back(fmt::format("For each {}, step {}: {}", what, index + 1, steps[index]));
  };
  add("input", input);
  add("output", output);
  return sentences;
}

}  // namespace onmt
