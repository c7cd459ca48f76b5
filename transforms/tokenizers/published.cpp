// The tokenizers of published models, which also put each family's tokens around a sentence.

#include "transforms/tokenizers/published.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "transforms/subwords/json_tokenizer.h"
#include "transforms/subwords/sentence_piece_model.h"
#include "transforms/text/prompt.h"
#include "transforms/tokenizers/language_tokens.h"
#include "transforms/tokenizers/tokenizers.h"

namespace onmt {
namespace {

TransformFields<PublishedOptions> published_fields() {
  using namespace option_kinds;
  return {{choice("tag_style", "none", kNames<TagStyle>,
                  "For huggingface_tokenize: the tokens around a sentence, which an import sets by "
                  "the model's family."),
           &PublishedOptions::tag_style},
          {text("language_tokens", "The tokens among which src_lang and tgt_lang choose."),
           &PublishedOptions::language_tokens},
          {"clean_up_tokenization_spaces", &PublishedOptions::cleans_up_spaces,
           "As in Transformers, remove the space before . , ? ! and English contractions from "
           "translations."},
          {"src_lang", &PublishedOptions::source_language},
          {"tgt_lang", &PublishedOptions::target_language}};
}

// The tokens before and after each side's text.
struct SentenceFrame {
  explicit SentenceFrame(const PublishedOptions& options) {
    const std::string source = options.language_token(Side::source);
    const std::string target = options.language_token(Side::target);
    const TagStyle style = options.style();
    if (style == TagStyle::bos) opening = {{control_token("<s>")}, {control_token("<s>")}};
    if (style == TagStyle::language_first) opening = {{source}, {target}};
    if (style == TagStyle::language_last) opening.target = {target};
    if (style == TagStyle::language_last || style == TagStyle::language_starts)
      closing.source = {control_token("</s>"), source};
    if (style == TagStyle::target_in_source) opening.source = {target};
  }

  TokenPair opening, closing;
};

class PublishedTokenizer : public Tokenizer {
 public:
  explicit PublishedTokenizer(const TransformContext& context)
      : options_(PublishedOptions::from(context.options)), frame_(options_) {}

  [[nodiscard]] Tokens opening(Side side) const final { return frame_.opening[side]; }
  [[nodiscard]] Tokens closing(Side side) const final { return frame_.closing[side]; }

  void reverse(Tokens& target) const final {
    // MADLAD's tags are ordinary pieces.
    const bool has_tags = options_.style() != TagStyle::target_in_source;
    std::erase_if(target, [&](const std::string& token) {
      return is_special_token(token) ||
             (has_tags && std::ranges::count(options_.language_tokens, token) > 0);
    });
    std::string text = decode(std::move(target));
    if (options_.cleans_up_spaces) {
      for (const std::string_view spaced :
           {" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're"})
        text = replace_all(text, spaced, trim_spaces(spaced));
    }
    target = split_tokens(text);
  }

  void segment(Side side, Tokens& tokens, Random* random) final {
    Tokens words = std::exchange(tokens, frame_.opening[side]);
    encode(side, std::move(words), random, tokens);
    tokens.insert(tokens.end(), frame_.closing[side].begin(), frame_.closing[side].end());
  }

 protected:
  // `tokens` has the opening, and gets those of the text.
  virtual void encode(Side side, Tokens words, Random* random, Tokens& tokens) = 0;
  [[nodiscard]] virtual std::string decode(Tokens tokens) const = 0;

 private:
  PublishedOptions options_;
  SentenceFrame frame_;
};

// Follows the marks that the prompt transform may have put into the text.
void encode_marked(JsonEncoder& encoder, std::string_view text, Tokens& tokens) {
  if (text.starts_with(kAnswerMark)) {
    // After a line break, which joins nothing, an answer is cut as it would be after its prompt.
    Tokens before;
    Tokens both;
    encoder.encode("\n", before);
    encoder.encode('\n' + std::string(text.substr(1)), both);
    if (const auto [end, rest] = std::ranges::mismatch(before, both); end == before.end()) {
      tokens.insert(tokens.end(), rest, both.end());
    } else {
      encoder.encode(text.substr(1), tokens);
    }
    return;
  }
  // Text and control tokens take turns.
  for (std::size_t part = 0; !text.empty(); ++part) {
    const std::string_view own = text.substr(0, text.find(kControlMark));
    if (part % 2 == 0) encoder.encode(own, tokens, /*is_start=*/part == 0);
    if (part % 2 == 1)
      tokens.push_back(is_special_token(own) ? control_token(own) : std::string(own));
    text.remove_prefix(std::min(own.size() + 1, text.size()));
  }
}

class HuggingFaceTokenize final : public PublishedTokenizer {
 public:
  explicit HuggingFaceTokenize(const TransformContext& context)
      : PublishedTokenizer(context),
        encoders_{JsonEncoder(context.subword_models.source),
                  JsonEncoder(context.subword_models.target)} {
    for (const Side side : kSides)
      load_option(context.options, side_key(side, kPrefix), prefixes_[side]);
  }

 protected:
  void encode(Side side, Tokens words, Random* /*random*/, Tokens& tokens) override {
    const JsonTokenizer& model = encoders_[side].model();
    // MADLAD's tag is an ordinary piece, and is cut with the text.
    if (tokens.size() == 1 && model.is_ordinary(tokens[0]) && tokens[0].starts_with("<2"))
      words.insert(words.begin(), std::exchange(tokens, {})[0]);
    // A prefix may start with special tokens, which the text itself cannot spell.
    auto first = words.begin();
    for (const std::string& tag : prefixes_[side]) {
      if (first == words.end() || *first != tag || !model.is_special(tag)) break;
      tokens.push_back(is_special_token(tag) ? control_token(tag) : tag);
      ++first;
    }
    encode_marked(encoders_[side], join_tokens({first, words.end()}), tokens);
  }

  [[nodiscard]] std::string decode(Tokens tokens) const override {
    return encoders_.target.decode(std::move(tokens));
  }

 private:
  BothSides<JsonEncoder> encoders_;
  TokenPair prefixes_;
};

class M2m100 final : public PublishedTokenizer {
 public:
  explicit M2m100(const TransformContext& context)
      : PublishedTokenizer(context),
        encoders_{{context.subword_models.source, context.sampling.source},
                  {context.subword_models.target, context.sampling.target}} {}

 protected:
  void encode(Side side, Tokens words, Random* random, Tokens& tokens) override {
    encoders_[side].encode(join_tokens(words), random, tokens);
  }

  [[nodiscard]] std::string decode(Tokens tokens) const override {
    std::erase_if(tokens, [](const std::string& token) { return token.starts_with(kFillerToken); });
    return encoders_.target.model().decode(tokens);
  }

 private:
  BothSides<PieceEncoder> encoders_;
};

TransformInstructions published_instructions(const TransformContext& context,
                                             const ExportedFiles& files) {
  const bool is_json = context.subword_types.source == SubwordType::huggingface;
  const std::string library = is_json ? "Hugging Face's tokenizers" : "SentencePiece";
  // In the order of TagStyle.
  constexpr std::array<std::string_view, 6> kSteps{
      "",
      "; put <s> before the tokens, and give <s> as target_prefix",
      "; put its language's token before the tokens, and give the target's as target_prefix",
      "; put </s> and its language's token after the tokens, and give the target's as "
      "target_prefix",
      "; put </s> and its language's token after the tokens; config.json's decoder_start_token "
      "must be the target's",
      "; the text must start with the target language's tag and a space"};
  const auto style = static_cast<std::size_t>(PublishedOptions::from(context.options).style());
  return {fmt::format("encode it by {}{}, without special tokens{}", library,
                      files.with_source_files, kSteps.at(style)),
          fmt::format("leave out the special tokens, and decode it by {} with {}", library,
                      files.target_model)};
}

}  // namespace

PublishedOptions PublishedOptions::from(const OptionValues& values) {
  return published_fields().read(values);
}

void PublishedOptions::store_in(OptionValues& values) const {
  values["tag_style"] = tag_style;
  values["language_tokens"] = language_tokens;
  values["clean_up_tokenization_spaces"] = cleans_up_spaces;
  values["src_lang"] = source_language;
  values["tgt_lang"] = target_language;
}

std::string PublishedOptions::language_token(Side side) const {
  if (!needs_language(side)) return "";
  return choose_language_token(language_tokens,
                               side == Side::source ? source_language : target_language,
                               side_key(side, "lang"));
}

Vocabularies PublishedOptions::with_start_token(const Vocabularies& vocabularies) const {
  if (style() != TagStyle::language_starts) return vocabularies;
  const Vocabulary target =
      vocabularies.target.with_start(vocabularies.target.id_of(language_token(Side::target)));
  return {vocabularies.source == vocabularies.target ? target : vocabularies.source, target};
}

TransformDescriptor huggingface_tokenize_transform() {
  return {.name = kHuggingFaceTokenize,
          .role = TransformRole::tokenizer,
          .options = published_fields().options(),
          .tokenizer = {.subword_type = SubwordType::huggingface, .is_published = true},
          .make = make_transform<HuggingFaceTokenize>,
          .instructions = published_instructions};
}

TransformDescriptor m2m_100_transform() {
  return {.name = kM2m100,
          .role = TransformRole::tokenizer,
          .options = {.defaults = published_fields().options().defaults},
          .tokenizer = {.subword_type = SubwordType::sentencepiece, .is_published = true},
          .make = make_transform<M2m100>,
          .instructions = published_instructions};
}

}  // namespace onmt
