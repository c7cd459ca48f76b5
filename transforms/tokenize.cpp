#include "transforms/tokenize.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace onmt {
namespace {

constexpr std::string_view kSpaceMark = "\u2581";

Tokens encode_losslessly(const SubwordModel& model, const std::string& text) {
  if (text.find(kSpaceMark) == std::string::npos || !model.has_byte_fallback()) {
    return model.encode(text);
  }
  // No line holds a line feed, so one can stand in for the mark until it has become a byte piece.
  Tokens pieces;
  for (std::string& piece : model.encode(replace_all(text, kSpaceMark, "\n"))) {
    if (piece == "<0x0A>") {
      pieces.insert(pieces.end(), {"<0xE2>", "<0x96>", "<0x81>"});
    } else {
      pieces.push_back(std::move(piece));
    }
  }
  return pieces;
}

void replace_tail(Tokens& tokens, std::size_t kept, Tokens tail) {
  tokens.resize(kept);
  tokens.insert(tokens.end(), std::make_move_iterator(tail.begin()),
                std::make_move_iterator(tail.end()));
}

}  // namespace

Tokenize::Tokenize(BothSides<SharedSubwordModel> models, Tokens tags)
    : models_(std::move(models)), tags_(std::move(tags)) {}

std::size_t Tokenize::count_leading_tags(const Tokens& tokens) const {
  std::size_t count = 0;
  while (count < tokens.size() && std::ranges::find(tags_, tokens[count]) != tags_.end()) ++count;
  return count;
}

void Tokenize::apply(Side side, Tokens& tokens) const {
  const std::size_t tags = count_leading_tags(tokens);
  const std::string text = join_tokens(std::span(tokens).subspan(tags));
  replace_tail(tokens, tags, encode_losslessly(*models_[side], text));
}

void Tokenize::reverse(Tokens& target) const {
  const std::size_t tags = count_leading_tags(target);
  replace_tail(target, tags, split_tokens(models_.target->decode(std::span(target).subspan(tags))));
}

}  // namespace onmt
