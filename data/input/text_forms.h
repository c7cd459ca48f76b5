#pragma once

#include <array>
#include <cstddef>
#include <string_view>

// Recognises lines that are text, but not the plain sentences that a model expects.
namespace onmt {

struct TextForm {
  std::string_view name;    // "subtitles"
  std::string_view advice;  // Empty if it is_tokenized; then the remedy depends on the command.
  bool (*matches)(std::string_view line) = nullptr;
  double least_share = 0.5;  // Of the lines that are not blank.
  // Such text is right unless a tokenizer is going to cut it again.
  bool is_tokenized = false;
  std::string_view suited_tokenizer;  // One that is meant to run on it.
};

// Counts the forms among the first thousand lines that it is given.
class FormSurvey {
 public:
  static constexpr std::size_t kForms = 8;

  void add(std::string_view line);
  // The form that the text has, if that is wrong for the named tokenizer, which may be "" for none.
  // Otherwise null.
  [[nodiscard]] const TextForm* verdict(std::string_view tokenizer) const;

 private:
  std::size_t lines_ = 0;
  std::array<std::size_t, kForms> matches_{};
};

}  // namespace onmt
