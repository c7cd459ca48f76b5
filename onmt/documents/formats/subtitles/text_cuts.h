#pragma once

#include <span>
#include <string>
#include <vector>

namespace onmt {

// Cuts a text between words into parts whose lengths are about as the weights, with a liking for
// punctuation. Returns the byte at which each part starts. Every part has visible text, so there
// are fewer parts than weights if there are too few words.
std::vector<std::size_t> cut_text(const std::string& text, std::span<const std::size_t> weights);

}  // namespace onmt
