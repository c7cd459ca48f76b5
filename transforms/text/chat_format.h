#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// The chat formats of published language models, and how they are told from a chat template. No
// template is ever run.
namespace onmt {

// The text around each kind of message, with control tokens spelled out.
struct ChatFormat {
  struct Frame {
    std::string before;
    std::string after;
  };

  std::string_view name;
  std::string start;
  Frame system;
  Frame user;
  Frame assistant;
  std::string_view end_token;  // With which the model ends its turn.
  std::string answer_start;    // After assistant.before, in the turn that the model is to write.
  bool always_has_system = false;
  // A system prompt may open a user's turn, and not be a turn of its own.
  enum class SystemPlace : std::uint8_t { own_turn, first_user, last_user } system_place{};
};

// The value of chat_format for a template that is none of the known formats.
inline constexpr std::string_view kUnknownChatFormat = "unknown";

// Their names, and `none`, with spaces between.
std::string_view chat_format_names();
// Null for any other name. The format `none` has no text around anything.
const ChatFormat* find_chat_format(std::string_view name);

struct RecognizedChat {
  std::string_view format;
  std::string system_prompt;  // The one that the template uses when it is given none.
};
RecognizedChat recognize_chat_template(std::string_view jinja);

// A Jinja comment. A template that starts with it is recognized as `chat`, whatever follows.
std::string chat_template_label(const RecognizedChat& chat);

}  // namespace onmt
