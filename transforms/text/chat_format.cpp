#include "transforms/text/chat_format.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "data/base/json.h"
#include "data/base/text.h"

namespace onmt {
namespace {

using Frame = ChatFormat::Frame;
using SystemPlace = ChatFormat::SystemPlace;

// A format in which every message starts with a header that names its role.
ChatFormat with_headers(std::string_view name, std::string_view header, const std::string& after,
                        std::string_view end_token) {
  const auto frame = [&](std::string_view role) {
    return Frame{.before = replace_all(header, "ROLE", role), .after = after};
  };
  return {.name = name,
          .system = frame("system"),
          .user = frame("user"),
          .assistant = frame("assistant"),
          .end_token = end_token};
}

// A format in which the user's messages stand between [INST] and [/INST].
ChatFormat with_instructions(std::string_view name, Frame user, std::string before_answer,
                             SystemPlace place) {
  return {.name = name,
          .start = "<s>",
          .system = {.after = "\n\n"},
          .user = std::move(user),
          .assistant = {.before = std::move(before_answer), .after = "</s>"},
          .end_token = "</s>",
          .system_place = place};
}

std::vector<ChatFormat> make_chat_formats() {
  const auto chatml = [](std::string_view name) {
    return with_headers(name, "<|im_start|>ROLE\n", "<|im_end|>\n", "<|im_end|>");
  };
  ChatFormat with_system = chatml("chatml-system");
  with_system.always_has_system = true;
  ChatFormat qwen3 = chatml("qwen3");
  qwen3.answer_start = "<think>\n\n</think>\n\n";

  ChatFormat llama2 =
      with_instructions("llama2", {"[INST] ", " [/INST]"}, " ", SystemPlace::first_user);
  llama2.system = {"<<SYS>>\n", "\n<</SYS>>\n\n"};
  llama2.assistant.after = " </s><s>";
  ChatFormat llama3 = with_headers("llama3", "<|start_header_id|>ROLE<|end_header_id|>\n\n",
                                   "<|eot_id|>", "<|eot_id|>");
  llama3.start = "<|begin_of_text|>";
  // Some of these templates take today's date, which would change a model's output from day to day.
  ChatFormat dated = llama3;
  dated.name = "llama3.1";
  dated.system.before += "Cutting Knowledge Date: December 2023\nToday Date: 26 Jul 2024\n\n";
  dated.always_has_system = true;

  return {{.name = "none"},
          chatml("chatml"),
          with_system,
          qwen3,
          llama2,
          llama3,
          dated,
          with_instructions("mistral-v0", {"[INST] ", " [/INST]"}, "", SystemPlace::first_user),
          with_instructions("mistral-v1", {" [INST] ", " [/INST]"}, " ", SystemPlace::first_user),
          with_instructions("mistral-v3", {"[INST] ", "[/INST]"}, " ", SystemPlace::last_user),
          with_instructions("mistral-nemo", {"[INST]", "[/INST]"}, "", SystemPlace::last_user),
          with_headers("zephyr", "<|ROLE|>\n", "</s>\n", "</s>")};
}

const std::vector<ChatFormat>& chat_formats() {
  static const std::vector<ChatFormat> all = make_chat_formats();
  return all;
}

// A template's text, with one spelling for line breaks and for quotes.
class TemplateText {
 public:
  explicit TemplateText(std::string_view jinja)
      : as_written_(replace_all(jinja, "\\n", "\n")), text_(replace_all(as_written_, "\"", "'")) {}

  [[nodiscard]] bool has(std::string_view part) const { return text_.find(part) != kNone; }
  [[nodiscard]] bool has_any(std::string_view words) const {
    return std::ranges::any_of(split_tokens(words), [&](const auto& word) { return has(word); });
  }
  // The part that starts the model's turn.
  [[nodiscard]] TemplateText ending() const {
    return TemplateText(text_.substr(std::min(text_.rfind("add_generation_prompt"), text_.size())));
  }

  // The last text between the two that is written out, and not computed.
  [[nodiscard]] std::optional<std::string> literal(std::string_view before,
                                                   std::string_view after) const {
    std::optional<std::string> found;
    for (std::size_t at = 0; (at = as_written_.find(before, at)) != kNone;) {
      at += before.size();
      const std::size_t end = as_written_.find(after, at);
      if (end == kNone) break;
      const std::string text = as_written_.substr(at, end - at);
      if (text.find_first_of("{}") == kNone && !text.starts_with('\'') && !text.starts_with('"'))
        found = replace_all(replace_all(text, "\\'", "'"), "\\\"", "\"");
    }
    return found;
  }

 private:
  static constexpr std::size_t kNone = std::string::npos;
  std::string as_written_;
  std::string text_;
};

RecognizedChat recognize_chatml(const TemplateText& text) {
  const TemplateText ending = text.ending();
  const bool skips_thinking =
      ending.has("<think>\n\n</think>\n\n") && ending.has("enable_thinking");
  // These put more into the prompt than the messages and a fixed system prompt.
  if (text.has_any("bos_token <|im_sep|> strftime_now <functions> default_system") ||
      text.has("function calling AI") || (ending.has("<think>") && !skips_thinking))
    return {kUnknownChatFormat};
  const std::optional<std::string> system = text.literal("<|im_start|>system\n", "<|im_end|>");
  if (system && system->empty()) return {"chatml-system"};
  return {skips_thinking ? "qwen3" : "chatml", system.value_or("")};
}

std::string_view recognize_instructions(const TemplateText& text) {
  const bool has_default =
      text.has_any("default_system DEFAULT_SYSTEM") && !text.has("default_system_message = ''");
  if (has_default || text.has("[SYSTEM_PROMPT]")) return kUnknownChatFormat;
  // A Llama 2 template that assigns text to its system message has a default that is not read here.
  if (text.has("<<SYS>>")) return text.has("system_message = '") ? kUnknownChatFormat : "llama2";
  if (text.has_any("'[INST]' }[INST]{")) return "mistral-nemo";
  if (text.has(" [/INST]")) return text.has("'[INST] '") ? "mistral-v0" : "mistral-v1";
  return text.has("'[INST] '") ? "mistral-v3" : kUnknownChatFormat;
}

constexpr std::string_view kLabelStart = "{# chat_format and system_prompt: ";
constexpr std::string_view kLabelEnd = " #}";

std::optional<RecognizedChat> read_label(std::string_view jinja) {
  if (!jinja.starts_with(kLabelStart)) return std::nullopt;
  jinja.remove_prefix(kLabelStart.size());
  const Json label = Json::parse(jinja.substr(0, jinja.find(kLabelEnd)), nullptr, false);
  if (!label.is_array() || label.size() != 2 || !label[0].is_string() || !label[1].is_string())
    return RecognizedChat{kUnknownChatFormat};
  const ChatFormat* format = find_chat_format(label[0].get<std::string>());
  if (format == nullptr) return RecognizedChat{kUnknownChatFormat};
  return RecognizedChat{format->name, label[1]};
}

}  // namespace

std::string chat_template_label(const RecognizedChat& chat) {
  // With # escaped, no system prompt can end the comment.
  const std::string label = Json::array({chat.format, chat.system_prompt}).dump();
  return std::string(kLabelStart) + replace_all(label, "#", "\\u0023") + std::string(kLabelEnd);
}

std::string_view chat_format_names() {
  static const std::string names = [] {
    Tokens all;
    for (const ChatFormat& format : chat_formats()) all.emplace_back(format.name);
    return join_tokens(all);
  }();
  return names;
}

const ChatFormat* find_chat_format(std::string_view name) {
  const auto found = std::ranges::find(chat_formats(), name, &ChatFormat::name);
  return found == chat_formats().end() ? nullptr : &*found;
}

RecognizedChat recognize_chat_template(std::string_view jinja) {
  if (jinja.empty()) return {"none"};
  if (const std::optional<RecognizedChat> own = read_label(jinja)) return *own;
  const TemplateText text(jinja);
  if (text.has("<|im_start|>")) return recognize_chatml(text);
  if (text.has("[INST]")) return {recognize_instructions(text)};
  if (text.has("<|start_header_id|>") && text.has("<|eot_id|>")) {
    if (text.has("Cutting Knowledge Date: December 2023")) return {"llama3.1"};
    if (!text.has("<|start_header_id|>system")) return {"llama3"};
  }
  if (text.has("<|user|>\n") && text.has("eos_token") && !text.has_any("<|end|> bos_token"))
    return {"zephyr"};
  return {kUnknownChatFormat};
}

}  // namespace onmt
