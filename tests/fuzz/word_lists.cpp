// Vocabulary files and merge files.

#include "data/vocabulary_file.h"
#include "tests/fuzz/fuzz.h"
#include "transforms/subwords/bpe_model.h"

namespace onmt::fuzz {
namespace {

void read_vocabulary(const Path& path, unsigned choice) {
  const VocabularyLimits limits{
      .max_size = choice >> 4U, .min_frequency = choice & 6U, .size_multiple = 8};
  const Vocabulary vocabulary =
      build_vocabulary(read_vocabulary_file(path, limits), {"<2de>"}, limits).vocabulary;
  require(vocabulary.size() % 8 == 0);
  require(vocabulary.decode({&vocabulary.specials().end, 1}) == Tokens{"</s>"});
}

void read_merges(const Path& path, std::string_view bytes, unsigned choice) {
  const Tokens restriction = (choice & 2U) != 0 ? Tokens{"a", "in"} : Tokens{};
  const auto model = model_as<BpeModel>(load_subword_model(SubwordType::bpe, path, restriction));
  require(is_valid_utf8(join_tokens(model->pieces())));
  Random random(choice);
  const std::string word = replace_all(replace_all(repair_utf8(bytes), " ", ""), "\n", "") + 'n';
  const BpeModel::SplitOptions options{
      .dropout = {.probability = 0.2, .random = (choice & 4U) != 0 ? &random : nullptr},
      .follows_tokenizer = (choice & 8U) != 0,
      .spell = [](std::string_view piece, bool, bool) { return std::string(piece); }};
  std::string joined;
  for (const std::string_view piece : model->split(word, options)) {
    require(!piece.empty() && is_valid_utf8(piece));
    joined += piece;
  }
  require(joined == word);
}

}  // namespace

void run(std::string_view bytes, unsigned choice) {
  if (choice % 2 == 0) {
    read_vocabulary(as_file(bytes), choice);
  } else {
    read_merges(as_file(bytes), bytes, choice);
  }
}

}  // namespace onmt::fuzz
