#include "transforms/subwords/json_tokenizer.h"

#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include "data/base/json.h"
#include "tests/support/checks.h"
#include "transforms/subwords/json_conversion.h"
#include "transforms/subwords/sentence_piece_model.h"
#include "transforms/tokenizers/language_tokens.h"

namespace onmt::test {
namespace {

// Tokenizers, and what Hugging Face's library makes of some lines; scripts/check-published writes
// them.
Json recorded_tokenizers() {
  return parse_json(read_file(source_dir() / "tests/fixtures/published/tokenizers.json"));
}

JsonEncoder encoder_of(const Json& tokenizer) {
  return JsonEncoder(make_subword_model(SubwordType::huggingface, tokenizer.dump(), "the file"));
}

Tokens cut_by(JsonEncoder& encoder, const std::string& line) {
  Tokens tokens;
  encoder.encode(line, tokens);
  return tokens;
}

TEST_CASE("each component of tokenizer.json gives the tokens and the text of its own library") {
  const Json recorded = recorded_tokenizers();
  const Json& own = recorded.at("case " + std::to_string(GENERATE(range(0, 7))));
  JsonEncoder encoder = encoder_of(own["tokenizer"]);
  for (std::size_t index = 0; const std::string line : recorded["lines"]) {
    CAPTURE(line, own["tokenizer"]["pre_tokenizer"].dump());
    Tokens theirs;
    for (const std::size_t id : own["ids"][index])
      theirs.push_back(encoder.model().tokens().at(id));
    CHECK(cut_by(encoder, line) == theirs);
    CHECK(cut_by(encoder, line) == theirs);  // Now from the cache.
    CHECK(std::string(trim_spaces(encoder.decode(theirs))) ==
          trim_spaces(own["texts"][index++].get<std::string>()));
  }
}

TEST_CASE("text that spells a special token stays text") {
  const Json tokenizer =
      parse_json(R"({"added_tokens": [{"id": 0, "content": "</s>", "special": true}],
      "model": {"vocab": [["</s>", 0], ["</", -1], ["s", -1], [">", -1]]}})");
  JsonEncoder encoder = encoder_of(tokenizer);
  CHECK(cut_by(encoder, "</s>") == Tokens{"</", "s", ">"});
}

TEST_CASE("a component of tokenizer.json that is not implemented is refused by name") {
  const auto [place, value, message] = GENERATE(table<std::string, std::string, std::string>({
      {"/normalizer", R"({"type": "BertNormalizer"})",
       "its normalizer BertNormalizer is not implemented"},
      {"/pre_tokenizer/pretokenizers/0", R"({"type": "UnicodeScripts"})",
       "its pre_tokenizer UnicodeScripts"},
      {"/decoder", R"({"type": "CTC"})", "its decoder CTC"},
      {"/model/type", R"("WordPiece")", "its model WordPiece"},
      {"/model/end_of_word_suffix", R"("</w>")", "end_of_word_suffix"},
      {"/model/merges/0", R"(["no", "such"])", "which the vocabulary lacks"},
      {"/added_tokens/1/single_word", "true", "single_word"},
      {"/added_tokens/1/id", "4000000000", "impossible id"},
      {"/pre_tokenizer/pretokenizers/0/pattern/Regex", R"("(")", "U_REGEX_MISMATCHED_PAREN"},
      {"/normalizer", R"({"type": "Precompiled", "precompiled_charsmap": "AAAA"})", "damaged"},
      {"/model", "3", "is no Hugging Face tokenizer"},
  }));
  Json tokenizer = recorded_tokenizers()["case 6"]["tokenizer"];
  tokenizer[Json::json_pointer(place)] = parse_json(value);
  CHECK_THAT(error_of([&] { encoder_of(tokenizer); }),
             ContainsSubstring("the file") && ContainsSubstring(message));
}

TEST_CASE(
    "a SentencePiece model that is converted to tokenizer.json cuts text as the library does") {
  const Path folder = source_dir() / "tests/fixtures/transforms";
  const auto model = model_as<SentencePieceModel>(load_subword_model(
      SubwordType::sentencepiece, folder / GENERATE("unigram.model", "bpe.model")));
  const Tokens pieces = sentence_piece_tokens(*model);
  JsonEncoder encoder = encoder_of(json_of_sentence_piece(*model, pieces));
  for (const std::string line :
       {"A man in a red shirt walks .", "two  dogs , and 12 cats", " the end "}) {
    Tokens theirs = model->encode(line);
    for (std::string& piece : theirs)
      piece = std::ranges::count(pieces, piece) > 0 ? piece : "<unk>";
    CHECK(cut_by(encoder, line) == theirs);
  }
}

TEST_CASE("any code of a language chooses its token, in each family's spelling") {
  const Tokens nllb = split_tokens(
      "arb_Arab arb_Latn deu_Latn eng_Latn npi_Deva srp_Cyrl swh_Latn zho_Hans zho_Hant");
  const Tokens mbart = split_tokens("de_DE en_XX tl_XX zh_CN");
  const Tokens m2m = split_tokens("__ast__ __de__ __zh__");
  const Tokens madlad = split_tokens("<2de> <2pt> <2pt_BR> <2zh> <2zh_Hant>");
  const Tokens marian = split_tokens(">>cmn_Hans<< >>deu<< >>nld<<");
  for (const char* german : {"de", "deu", "ger", "deu_Latn", "DE", "de-AT", "de_DE"}) {
    CAPTURE(german);
    CHECK(choose_language_token(nllb, german, "key") == "deu_Latn");
    CHECK(choose_language_token(mbart, german, "key") == "de_DE");
    CHECK(choose_language_token(m2m, german, "key") == "__de__");
    CHECK(choose_language_token(madlad, german, "key") == "<2de>");
    CHECK(choose_language_token(marian, german, "key") == ">>deu<<");
  }
  CHECK(choose_language_token(nllb, "zh-TW", "key") == "zho_Hant");
  CHECK(choose_language_token(nllb, "ar-Arab", "key") == "arb_Arab");
  CHECK(choose_language_token(nllb, "sw", "key") == "swh_Latn");
  CHECK(choose_language_token(nllb, "ne", "key") == "npi_Deva");
  CHECK(choose_language_token(mbart, "eng_Latn", "key") == "en_XX");
  CHECK(choose_language_token(mbart, "tgl", "key") == "tl_XX");
  CHECK(choose_language_token(madlad, "por", "key") == "<2pt>");
  CHECK(choose_language_token(madlad, "por-BR", "key") == "<2pt_BR>");
  CHECK(choose_language_token(madlad, "<2zh_Hant>", "key") == "<2zh_Hant>");
  CHECK(choose_language_token(madlad, "zho", "key") == "<2zh>");
  CHECK(choose_language_token({"nno_Latn", "nob_Latn", "pbt_Arab"}, "no", "key") == "nob_Latn");
  CHECK(choose_language_token({"nno_Latn", "nob_Latn", "pbt_Arab"}, "ps", "key") == "pbt_Arab");
  CHECK(choose_language_token({"__no__", "__ps__"}, "nob_Latn", "key") == "__no__");
  CHECK(choose_language_token(marian, "zh", "key") == ">>cmn_Hans<<");

  const auto refusal = [](const Tokens& known, const char* wanted) {
    return error_of([&] { choose_language_token(known, wanted, "tgt_lang"); });
  };
  CHECK(refusal(nllb, "zh") == "tgt_lang: 'zh' is ambiguous; choose among zho_Hans zho_Hant");
  CHECK(refusal(m2m, "fr") ==
        "tgt_lang: this model has no language 'fr'. It knows __ast__ __de__ __zh__");
  CHECK_THAT(refusal(m2m, "zho_Hant"), ContainsSubstring("no language"));
  CHECK_THAT(refusal(nllb, "sr-Latn"), ContainsSubstring("no language"));
  CHECK_THAT(refusal(mbart, ""), ContainsSubstring("needs tgt_lang") && ContainsSubstring("zh_CN"));
}

}  // namespace
}  // namespace onmt::test
