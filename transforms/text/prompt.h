#pragma once

#include "data/base/conversation.h"
#include "data/options/settings.h"
#include "data/vocabulary.h"
#include "transforms/base/transform.h"
#include "transforms/text/chat_format.h"

// `prompt`: makes a language model's prompt of each source. It stands just before the tokenizer in
// the pipeline of every such model.
namespace onmt {

inline constexpr std::string_view kPrompt = "prompt";
inline constexpr std::string_view kLanguageModelType = "transformer_lm";  // A decoder_type.

// Whether the recipe is for a language model, by model_task or by decoder_type.
bool is_language_model(const Settings& settings);

// Marks for a published tokenizer. Valid UTF-8 has neither byte, so no text can spell them.
inline constexpr char kControlMark = '\xFF';  // Before and after a control token.
inline constexpr char kAnswerMark = '\xFE';   // Before text that continues a prompt.

struct PromptOptions {
  std::string prompt_template;
  std::string system_prompt;
  std::string chat_format = "none";
  std::string start_token;
  Tokens end_tokens;
  bool masks_prompt = true;
  Tokens response_patterns;
  std::string source_language;
  std::string target_language;

  static PromptOptions from(const OptionValues& values);

  [[nodiscard]] bool names_language(Side side) const {
    return prompt_template.find('{' + side_key(side, "lang") + '}') != std::string::npos;
  }
  // The tokens that end an answer, beside the vocabulary's own end token. Throws UsageError for one
  // that the vocabulary lacks.
  [[nodiscard]] std::vector<TokenId> end_ids(const Vocabulary& vocabulary) const;
};

// The keys that may differ between a checkpoint and a run that starts from it.
inline constexpr std::string_view kPromptKeys =
    "prompt_template system_prompt chat_format prompt_start_token end_tokens src_lang tgt_lang";

class Prompt final : public Transform {
 public:
  // Throws UsageError for a template or a chat format that cannot work.
  explicit Prompt(const TransformContext& context);

  void apply(Side side, Tokens& tokens) override;
  // Takes the place of `apply` for plain text, which is the pair's target. Its start becomes the
  // source if the text marks that as a prompt. Returns whether it does.
  bool split_plain_text(TokenPair& pair) const;
  // The whole prompt in quotes, with {src} in it, for messages.
  [[nodiscard]] std::string example();
  [[nodiscard]] bool masks_prompt() const { return options_.masks_prompt; }

 private:
  // The same text, with marks around the control tokens that it spells.
  [[nodiscard]] std::string with_controls(std::string_view text) const;
  [[nodiscard]] std::string render(std::span<const Turn> turns) const;
  // What the tokenizer gets for that text.
  [[nodiscard]] Tokens for_tokenizer(const std::string& text) const;

  PromptOptions options_;
  SharedSubwordModel published_;  // Null unless the tokenizer is a tokenizer.json.
  ChatFormat format_;
  BothSides<std::string> around_;  // The template before and after {src}.
};

TransformDescriptor prompt_transform();

}  // namespace onmt
