#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

// Minimum-Bayes-risk (MBR) choice: the translation that is most like a sentence's other ones.
namespace onmt {

// For each text, the mean of its sentence chrF with each other text as the reference. There are at
// least two. A text that is given twice counts twice, and texts that differ only in whitespace get
// exactly the same mean. The heap that it takes is that of a CharacterNgrams for each.
std::vector<double> mean_chrf_against_others(std::span<const std::string> texts);

// The indices of the texts, by falling mean. Equal ones keep their order.
std::vector<std::size_t> rank_by_mean_chrf(std::span<const std::string> texts);

}  // namespace onmt
