#pragma once

#include <string>
#include <string_view>
#include <vector>

// How the source of a pair holds what only a language model reads: a conversation, or no prompt at
// all. Both start with NUL, which no line of a corpus or of a translation's input contains.
namespace onmt {

// The source of a line of plain text.
inline constexpr std::string_view kNoPrompt{"\0", 1};

// A view of one message.
struct Turn {
  std::string_view role;
  std::string_view text;
};

// Neither part of the turn may contain NUL.
inline void append_turn(const Turn& turn, std::string& source) {
  source.append(kNoPrompt).append(turn.role).append(kNoPrompt).append(turn.text);
}

// Empty unless the source is a conversation.
inline std::vector<Turn> turns_of(std::string_view source) {
  std::vector<Turn> turns;
  const auto take = [&] {
    source.remove_prefix(source.empty() ? 0 : 1);
    const std::string_view part = source.substr(0, source.find('\0'));
    source.remove_prefix(part.size());
    return part;
  };
  while (source.size() > 1 && source.starts_with(kNoPrompt)) turns.push_back({take(), take()});
  return turns;
}

// What a source of any kind says, without the roles.
inline std::vector<std::string_view> texts_of(std::string_view source) {
  if (!source.starts_with(kNoPrompt)) return {source};
  std::vector<std::string_view> texts;
  for (const Turn& turn : turns_of(source)) texts.push_back(turn.text);
  return texts;
}

}  // namespace onmt
