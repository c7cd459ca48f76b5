#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

// Splits text that is longer than a model can take, at Unicode's boundaries as ICU finds them. The
// text must be valid UTF-8, and the results are views of it without outer spaces.
namespace onmt {

// Whether a text is short enough. If so, so is any start of it.
using Fits = std::function<bool(std::string_view)>;

// The longest start that fits and ends between words, else between characters; at least one
// character. No start of more than `max_bytes` is tried.
std::string_view fitting_start(std::string_view text, std::size_t max_bytes, const Fits& fits);

// The text's sentences. One that does not fit is cut further by fitting_start.
std::vector<std::string_view> split_into_sentences(std::string_view text, std::size_t max_bytes,
                                                   const Fits& fits);

// Appends after a space, unless the text ends in a script that is written without them.
void append_sentence(std::string& text, std::string_view sentence);

}  // namespace onmt
