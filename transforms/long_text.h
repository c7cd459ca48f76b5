#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

// Splits text into sentences, and into parts that a model can take, at Unicode's boundaries as ICU
// finds them. The text must be valid UTF-8, and the results are views of it without outer spaces.
namespace onmt {

// Whether a text is short enough. If so, so is any start of it.
using Fits = std::function<bool(std::string_view)>;

// The longest start that fits and ends between words, else between characters, else between the
// marks that are stacked on one; at least one code point. No start of more than `max_bytes` is
// tried.
std::string_view fitting_start(std::string_view text, std::size_t max_bytes, const Fits& fits);

// Knows where the sentences of one language end. One thread uses it.
class SentenceSplitter {
 public:
  // `language` is a tag such as de. Empty means English, whose abbreviations are rare elsewhere.
  // In tokenized text, a sentence ends only between tokens.
  explicit SentenceSplitter(std::string language = "", bool is_tokenized = false);
  SentenceSplitter(const SentenceSplitter&) = delete;
  SentenceSplitter& operator=(const SentenceSplitter&) = delete;
  ~SentenceSplitter();

  std::vector<std::string_view> sentences(std::string_view text);
  // The same, but a sentence that does not fit is cut further by fitting_start.
  std::vector<std::string_view> fitting_sentences(std::string_view text, std::size_t max_bytes,
                                                  const Fits& fits);

  // The words and punctuation marks.
  std::vector<std::string_view> words(std::string_view text);

 private:
  struct Rules;

  Rules& rules();

  std::string language_;
  bool is_tokenized_;
  std::unique_ptr<Rules> rules_;  // They are loaded on first use, since most jobs never split.
};

// Appends after a space, unless the text ends in a script that is written without them.
void append_sentence(std::string& text, std::string_view sentence);

}  // namespace onmt
