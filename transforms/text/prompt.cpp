#include "transforms/text/prompt.h"

#include <fmt/format.h>
#include <unicode/locid.h>

#include <algorithm>

#include "data/base/errors.h"
#include "data/input/languages.h"
#include "transforms/subwords/json_tokenizer.h"

namespace onmt {
namespace {

// OpenNMT-py's placeholders in plain text.
constexpr std::string_view kLineBreakToken = "｟newline｠";
constexpr std::string_view kMaskBefore = "｟_mask_before_｠";
constexpr std::string_view kSourceField = "{src}";

TransformFields<PromptOptions> prompt_fields() {
  using namespace option_kinds;
  static const std::string formats = fmt::format("{} {}", chat_format_names(), kUnknownChatFormat);
  return {
      {text("prompt_template",
            "What a language model is asked, with {src} for the source, and {src_lang} and "
            "{tgt_lang} for the languages' names. Unset: the source alone."),
       &PromptOptions::prompt_template},
      {text("system_prompt", "The chat's system prompt. Unset: the model's own, if it has one."),
       &PromptOptions::system_prompt},
      {choice("chat_format", "none", formats,
              "The text around a prompt, which an import sets by the model's chat template."),
       &PromptOptions::chat_format},
      {text("prompt_start_token",
            "Without a chat format, the control token that starts each prompt. An import sets it."),
       &PromptOptions::start_token},
      {text("end_tokens", "Further tokens that end an answer. An import sets them."),
       &PromptOptions::end_tokens},
      {"zero_out_prompt_loss", &PromptOptions::masks_prompt,
       "Only the answer counts toward a language model's loss."},
      {words("response_patterns",
             "In plain text, all up to the last of these is a prompt, as is all before "
             "｟_mask_before_｠."),
       &PromptOptions::response_patterns},
      {"src_lang", &PromptOptions::source_language},
      {"tgt_lang", &PromptOptions::target_language}};
}

// The English name for a code such as de or pt-BR. Anything else is taken for a name.
std::string language_name(const std::string& language) {
  const std::size_t code = std::min(language.find_first_of("-_"), language.size());
  if (code > 3 || !is_known_language(language)) return language;
  icu::UnicodeString name;
  std::string utf8;
  return icu::Locale::createCanonical(replace_all(language, "-", "_").c_str())
      .getDisplayName(icu::Locale::getEnglish(), name)
      .toUTF8String(utf8);
}

// The template before and after its source, with the languages filled in.
BothSides<std::string> split_template(const PromptOptions& options) {
  std::string text = replace_all(options.prompt_template, kLineBreakToken, "\n");
  if (text.empty()) return {};
  for (const Side side : kSides) {
    const std::string key = side_key(side, "lang");
    const std::string& language =
        side == Side::source ? options.source_language : options.target_language;
    if (options.names_language(side) && language.empty())
      throw UsageError(fmt::format("prompt_template has {{{0}}}; set {0}, such as de", key));
    if (options.names_language(side))
      text = replace_all(text, fmt::format("{{{}}}", key), language_name(language));
  }
  const std::size_t at = text.find(kSourceField);
  if (at == std::string::npos || at != text.rfind(kSourceField))
    throw UsageError("prompt_template must have {src} once, where the source goes");
  for (const char* field : {"{tgt}", "{source}", "{target}", "{source_lang}", "{target_lang}"}) {
    if (text.find(field) == std::string::npos) continue;
    throw UsageError(fmt::format(
        "prompt_template has {}, but only {{src}}, {{src_lang}} and {{tgt_lang}} are filled in; "
        "the answer follows the prompt by itself",
        field));
  }
  return {text.substr(0, at), text.substr(at + kSourceField.size())};
}

const ChatFormat& chat_format_of(const PromptOptions& options) {
  if (const ChatFormat* format = find_chat_format(options.chat_format)) return *format;
  throw UsageError(fmt::format(
      "the model's chat template is none of the formats that this release knows. Set chat_format "
      "to one of {}; with none, prompt_template is the whole prompt and may spell control tokens",
      chat_format_names()));
}

}  // namespace

bool is_language_model(const Settings& settings) {
  return settings.text_or("model_task", "") == "lm" ||
         settings.text_or("decoder_type", "") == kLanguageModelType;
}

PromptOptions PromptOptions::from(const OptionValues& values) {
  return prompt_fields().read(values);
}

std::vector<TokenId> PromptOptions::end_ids(const Vocabulary& vocabulary) const {
  const Tokens& known = vocabulary.tokens();
  const auto id_of = [&](std::string_view token) {
    return static_cast<TokenId>(std::ranges::find(known, token) - known.begin());
  };
  std::vector<TokenId> ids;
  for (const std::string& token : end_tokens) {
    if (ids.emplace_back(id_of(token)) == vocabulary.size())
      throw UsageError(fmt::format("end_tokens: the model has no token '{:.80}'", token));
  }
  const ChatFormat& format = chat_format_of(*this);
  if (!format.end_token.empty()) ids.push_back(id_of(format.end_token));
  // A base model would go on to invent the next example. These spell a line break in the two kinds
  // of tokenizer.json.
  if (format.name == "none" && !prompt_template.empty())
    ids.insert(ids.end(), {id_of("Ċ"), id_of("<0x0A>")});
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
  std::erase(ids, vocabulary.size());
  std::erase(ids, vocabulary.specials().end);
  return ids;
}

Prompt::Prompt(const TransformContext& context)
    : options_(PromptOptions::from(context.options)),
      format_(chat_format_of(options_)),
      around_(split_template(options_)) {
  if (context.subword_types.source == SubwordType::huggingface)
    published_ = context.subword_models.source;
  if (format_.name == "none") {
    if (!options_.system_prompt.empty())
      around_.source = options_.system_prompt + '\n' + around_.source;
    // Something must part the source from the answer, and a space belongs to the answer's token.
    around_.target.erase(around_.target.find_last_not_of(' ') + 1);
    if (around_.target.empty() && !options_.prompt_template.empty()) around_.target = "\n";
    if (!around_.target.empty() && !around_.target.ends_with('\n')) format_.assistant.before = " ";
    around_ = {with_controls(around_.source), with_controls(around_.target)};
    format_.start = options_.start_token;
  } else if (!published_ || !model_as<JsonTokenizer>(published_)->has_token(format_.end_token)) {
    throw UsageError(fmt::format("chat_format {} needs a tokenizer.json with the token {}",
                                 format_.name, format_.end_token));
  }
  for (ChatFormat::Frame* frame : {&format_.system, &format_.user, &format_.assistant})
    *frame = {with_controls(frame->before), with_controls(frame->after)};
  format_.start = with_controls(format_.start);
  format_.answer_start = with_controls(format_.answer_start);
}

std::string Prompt::with_controls(std::string_view text) const {
  if (!published_) return std::string(text);
  const auto tokenizer = model_as<JsonTokenizer>(published_);
  std::string marked;
  while (!text.empty()) {
    // Control tokens stand in brackets of either kind.
    const std::size_t last = text[0] == '<' || text[0] == '[' ? text.find_first_of(">]") : 0;
    const std::string_view token = text.substr(0, last == std::string_view::npos ? 1 : last + 1);
    const bool is_control = token.size() > 1 && tokenizer->is_special(token);
    marked +=
        is_control ? kControlMark + std::string(token) + kControlMark : std::string(1, text[0]);
    text.remove_prefix(is_control ? token.size() : 1);
  }
  return marked;
}

std::string Prompt::render(std::span<const Turn> turns) const {
  using enum ChatFormat::SystemPlace;
  const auto framed = [](const ChatFormat::Frame& frame, std::string_view text) {
    return frame.before + std::string(text) + frame.after;
  };
  std::string text = format_.start;
  if (format_.name == "none") {
    for (const Turn& turn : turns) text.append(turn.text).push_back('\n');
    return text;
  }
  std::string_view system = options_.system_prompt;
  const bool gives_system = turns[0].role == "system";
  if (gives_system) system = std::exchange(turns, turns.subspan(1))[0].text;
  std::string waiting = gives_system || !system.empty() || format_.always_has_system
                            ? framed(format_.system, system)
                            : "";
  if (format_.system_place == own_turn) text += std::exchange(waiting, "");
  for (const Turn& turn : turns) {
    if (turn.role == "assistant") {
      text += framed(format_.assistant, turn.text);
    } else if (format_.system_place == last_user && &turn != &turns.back()) {
      text += framed(format_.user, turn.text);
    } else {
      text += framed(format_.user, std::exchange(waiting, "").append(turn.text));
    }
  }
  return format_.assistant.before == " " ? text
                                         : text + format_.assistant.before + format_.answer_start;
}

Tokens Prompt::for_tokenizer(const std::string& text) const {
  if (published_) return {text};
  return split_tokens(replace_all(text, "\n", fmt::format(" {} ", kLineBreakToken)));
}

void Prompt::apply(Side side, Tokens& tokens) {
  std::string text = join_tokens(tokens);
  if (side == Side::target) {
    if (published_)
      text = fmt::format("{}{}{}", kAnswerMark, format_.assistant.before == " " ? " " : "", text);
  } else if (const std::vector<Turn> turns = turns_of(text); !turns.empty()) {
    text = render(turns);
  } else {
    text = around_.source + text + around_.target;
    const Turn turn{.role = "user", .text = text};
    text = format_.name == "none" ? format_.start + text : render({&turn, 1});
  }
  tokens = for_tokenizer(text);
}

std::string Prompt::example() {
  Tokens tokens{std::string(kSourceField)};
  apply(Side::source, tokens);
  return fmt::format("{:?}", replace_all(join_tokens(tokens), {&kControlMark, 1}, ""));
}

bool Prompt::split_plain_text(TokenPair& pair) const {
  const std::string line = join_tokens(pair.target);
  std::size_t answer = 0;
  const auto end_prompt_after = [&](std::string_view pattern) {
    if (const std::size_t at = line.rfind(pattern); at != std::string::npos && !pattern.empty())
      answer = std::max(answer, at + pattern.size());
  };
  end_prompt_after(kMaskBefore);
  for (const std::string& pattern : options_.response_patterns)
    end_prompt_after(replace_all(pattern, "\n", kLineBreakToken));
  const auto part = [&](std::size_t begin, std::size_t end) {
    return replace_all(replace_all(line.substr(begin, end - begin), kMaskBefore, ""),
                       kLineBreakToken, "\n");
  };
  const std::string prompt = part(0, answer);
  const std::string rest = part(answer, line.size());
  const bool has_prompt = !trim_spaces(prompt).empty();
  pair.target = trim_spaces(rest).empty()
                    ? Tokens()
                    : for_tokenizer(has_prompt && published_ ? kAnswerMark + rest : rest);
  // Filters and noise still get two sides.
  pair.source =
      has_prompt ? for_tokenizer(with_controls(options_.start_token) + prompt) : pair.target;
  return has_prompt;
}

TransformDescriptor prompt_transform() {
  TransformOptions options = prompt_fields().options();
  options.stored_only_if_set = {"zero_out_prompt_loss", "response_patterns"};
  return {
      .name = kPrompt,
      .role = TransformRole::rewriter,
      .options = std::move(options),
      .has_options_per_corpus = true,
      .make = make_transform<Prompt>,
      .instructions = [](const TransformContext& context, const ExportedFiles&) {
        if (find_chat_format(PromptOptions::from(context.options).chat_format) == nullptr)
          return TransformInstructions{"apply the model's chat template to it"};
        return TransformInstructions{"put it in place of {src} in " + Prompt(context).example()};
      }};
}

}  // namespace onmt
