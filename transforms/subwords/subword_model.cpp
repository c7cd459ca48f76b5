#include "transforms/subwords/subword_model.h"

#include <fmt/format.h>

#include <set>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "data/base/unicode.h"
#include "data/input/foreign_files.h"
#include "data/input/line_reader.h"
#include "data/vocabulary_file.h"
#include "transforms/subwords/bpe_model.h"
#include "transforms/subwords/json_tokenizer.h"
#include "transforms/subwords/sentence_piece_model.h"

namespace onmt {
namespace {

Tokens read_restriction(const SubwordFile& file, Side side) {
  if (file.restriction.empty()) return {};
  require_readable(file.restriction, side_name(side) + "_subword_vocab");
  Tokens allowed;
  for (auto& [token, count] : read_vocabulary_file(file.restriction).entries) {
    if (count.value_or(1) >= file.threshold) allowed.push_back(std::move(token));
  }
  if (allowed.empty()) {
    throw UsageError(fmt::format("{}_vocab_threshold: no token of {} has a count of {}; lower it",
                                 side_name(side), file.restriction.string(), file.threshold));
  }
  return allowed;
}

// A line of a dictionary, such as "the 1200", has two fields as a merge has. But the first merges
// of a real file join single characters.
bool is_dictionary(std::string_view text) {
  constexpr std::size_t kSampledLines = 20;
  std::size_t lines = 0;
  std::size_t counted_words = 0;
  for (; !text.empty() && lines < kSampledLines; ++lines) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    const Tokens fields = split_tokens(replace_all(line, "\t", " "));
    if (fields.size() != 2 || !parse_number<double>(fields[1])) return false;
    counted_words += count_characters(fields[0]) > 1 && !parse_number<double>(fields[0]) ? 1 : 0;
  }
  return 4 * counted_words > lines;
}

// A merge joins characters, or what earlier merges have made. In a bilingual word list, which has
// two fields too, hardly any line does.
bool is_word_list(std::string_view text) {
  constexpr std::size_t kSampledLines = 20;
  std::set<std::string> made;
  const auto is_known = [&](const std::string& symbol) {
    return made.contains(symbol) || count_characters(replace_all(symbol, "</w>", "")) <= 1;
  };
  std::size_t strange = 0;
  for (std::size_t lines = 0; !text.empty() && lines < kSampledLines; ++lines) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    const Tokens fields = split_tokens(line);
    if (fields.size() != 2 || line.starts_with("#version")) return false;
    strange += !is_known(fields[0]) && !is_known(fields[1]) ? 1 : 0;
    made.insert(fields[0] + fields[1]);
  }
  return strange > 2 && 2 * strange > made.size();
}

SharedSubwordModel load_subword_file(const SubwordFile& file, Side side) {
  if (file.type == SubwordType::none) return nullptr;
  require_readable(file.model, side_name(side) + "_subword_model");
  return load_subword_model(file.type, file.model, read_restriction(file, side));
}

}  // namespace

SharedSubwordModel make_subword_model(SubwordType type, std::string bytes, std::string_view origin,
                                      Tokens restriction) {
  if (type == SubwordType::bpe) {
    return std::make_shared<BpeModel>(std::move(bytes), origin, std::move(restriction));
  }
  if (type == SubwordType::huggingface) {
    if (!restriction.empty())
      throw UsageError("a tokenizer.json takes no subword_vocab; use onmt-model trim");
    return std::make_shared<JsonTokenizer>(std::move(bytes), origin);
  }
  return std::make_shared<SentencePieceModel>(std::move(bytes), origin, std::move(restriction));
}

SharedSubwordModel load_subword_model(SubwordType type, const Path& path, Tokens restriction) {
  constexpr std::size_t kMaxModelBytes = 64 << 20;
  if (type == SubwordType::huggingface)
    return make_subword_model(type, read_text_file(path, kMaxModelBytes), path.string(),
                              std::move(restriction));
  std::string bytes = type == SubwordType::bpe ? read_text_file(path, kMaxModelBytes)
                                               : read_whole_file(path, kMaxModelBytes);
  if (starts_as_json(bytes)) {
    throw DataError(fmt::format(
        "{} is JSON, as a Hugging Face tokenizer is; give a SentencePiece .model file or a file "
        "of merges, or use the transform huggingface_tokenize",
        path.string()));
  }
  if (is_dictionary(bytes)) {
    throw DataError(fmt::format(
        "{} is a vocabulary, with a number after each token, and no subword model; give the .model "
        "file or the file of merges that was made with it",
        path.string()));
  }
  if (type == SubwordType::bpe && is_word_list(bytes)) {
    throw DataError(fmt::format(
        "{} is a list of word pairs, and not of merges; give the file that learn_bpe wrote",
        path.string()));
  }
  // The first line may be a header. A byte-level tokenizer writes a space as U+0120.
  if (type == SubwordType::bpe &&
      ('\n' + bytes.substr(0, 200)).find("\n\u0120 ") != std::string::npos) {
    throw DataError(
        fmt::format("{} has the merges of a byte-level tokenizer such as GPT-2's, which is not "
                    "implemented; use "
                    "the tokenize transform to learn subwords",
                    path.string()));
  }
  return make_subword_model(type, std::move(bytes), path.string(), std::move(restriction));
}

BothSides<SharedSubwordModel> load_subword_files(const BothSides<SubwordFile>& files) {
  const SharedSubwordModel source = load_subword_file(files.source, Side::source);
  if (files.target == files.source) return {source, source};
  return {source, load_subword_file(files.target, Side::target)};
}

}  // namespace onmt
