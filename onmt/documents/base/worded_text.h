#pragma once

#include <string>
#include <string_view>
#include <vector>

// Sentences as words, and the attention between the words of two.
namespace onmt {

struct WordedText {
  std::string text;
  std::vector<std::size_t> ends;  // Where each word ends in it, in bytes.

  void add(std::string_view gap, std::string_view word) {
    if (!text.empty()) text += gap;
    text += word;
    ends.push_back(text.size());
  }
};

// [target words, source words], row by row: how strongly each target word draws on each source
// word. The rows need not sum to 1. Empty if the model cannot tell.
using WordAttention = std::vector<float>;

}  // namespace onmt
