#pragma once

#include <string>

#include "data/base/json_fwd.h"
#include "data/base/text.h"
#include "transforms/subwords/subword_model.h"

// Makes a tokenizer.json, for importers and exporters. In each result, a token's id is its place in
// `tokens`.
namespace onmt {

// All pieces of a SentencePiece model in the order of its ids, with its own special ones.
Tokens sentence_piece_tokens(const SubwordModel& model);

// An item of added_tokens.
Json special_token_entry(const std::string& token, const Json& id);

// A tokenizer that cuts text as that SentencePiece model does, up to ties and rare combining marks.
// Tokens that are no ordinary piece of the model become special tokens. `tokens` has <unk>. Throws
// UsageError for a model that is neither unigram nor BPE.
Json json_of_sentence_piece(const SubwordModel& model, const Tokens& tokens);

// The same tokenizer with only those of its tokens. Every token on the way to a BPE model's token
// must be kept with it.
Json json_with_tokens(Json tokenizer, const Tokens& tokens);

// The bytes of a SentencePiece model that gives only the pieces of its restriction.
std::string restricted_sentence_piece(const SubwordModel& model);

}  // namespace onmt
