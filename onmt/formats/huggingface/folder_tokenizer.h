#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "onmt/formats/huggingface/model_folder.h"
#include "transforms/tokenizers/published.h"

// Turns the tokenizer of a Hugging Face folder into a pipeline and a vocabulary.
namespace onmt {

struct FolderTokenizer {
  SharedSubwordModel model;
  Tokens tokens;  // By the model's ids; may have gaps, and need not have as many as the model.
  PublishedOptions options;

  // Takes as language tokens all that match a regular expression.
  void find_languages(const std::string& pattern);
};

// `pre_tokenizer`, unless it is null, takes the place of the file's.
FolderTokenizer tokenizer_from_json(Json tokenizer, const Json& pre_tokenizer, const Path& origin);
FolderTokenizer read_tokenizer_json(ModelFolder& folder, const Json& pre_tokenizer = {});

// Without a tokenizer.json, it converts the SentencePiece model of that name, as Transformers does.
// `id_map` turns that model's pieces into the family's list of tokens.
FolderTokenizer read_tokenizer_json_or_pieces(ModelFolder& folder, std::string_view name,
                                              const std::function<Tokens(Tokens)>& id_map,
                                              const Json& pre_tokenizer = {});

// From vocab.json and merges.txt.
FolderTokenizer read_byte_level_bpe(ModelFolder& folder);

// Gives it a token for each row of the model's table. It may have special tokens that the model
// lacks, such as BART's <mask>. Throws DataError if it is another model's.
void fit_to_rows(FolderTokenizer& tokenizer, std::int64_t rows, const ModelFolder& folder);

// fairseq's id map: its four special tokens take the place of SentencePiece's three.
Tokens with_fairseq_specials(Tokens pieces);

// For a model with tables of so many rows. It takes the special ids and the default languages from
// the folder's settings.
ModelDescription describe_published(ModelFolder& folder, const ModelSpec& spec,
                                    FolderTokenizer tokenizer, std::int64_t rows);

// The folder's generation settings as options of search; see ModelDescription::search. It warns of
// those that have no such option. `opening` is the number of tokens that each translation is given.
std::map<std::string, std::string> read_search_defaults(ModelFolder& folder, std::int64_t opening);

}  // namespace onmt
