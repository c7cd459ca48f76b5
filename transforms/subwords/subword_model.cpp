#include "transforms/subwords/subword_model.h"

#include "data/input/line_reader.h"
#include "data/base/paths.h"
#include "transforms/subwords/bpe_model.h"
#include "transforms/subwords/sentence_piece_model.h"

namespace onmt {

SharedSubwordModel make_subword_model(SubwordType type, std::string bytes, std::string_view origin,
                                      Tokens restriction) {
  if (type == SubwordType::bpe) {
    return std::make_shared<BpeModel>(std::move(bytes), origin, std::move(restriction));
  }
  return std::make_shared<SentencePieceModel>(std::move(bytes), origin, std::move(restriction));
}

SharedSubwordModel load_subword_model(SubwordType type, const Path& path, Tokens restriction) {
  constexpr std::size_t kMaxModelBytes = 64 << 20;
  return make_subword_model(type,
                            type == SubwordType::bpe ? read_text_file(path, kMaxModelBytes)
                                                     : read_whole_file(path, kMaxModelBytes),
                            path.string(), std::move(restriction));
}

}  // namespace onmt
