#pragma once

#include <span>
#include <string>
#include <vector>

#include "data/base/text.h"
#include "data/word_tables.h"
#include "onmt/inference/search/hypothesis.h"

// What is read from a finished hypothesis: alignments, replacements for unknown words, and loops.
namespace onmt {

// Copies the first columns of each view. That drops a source's end token, which is no word to copy
// or to align to.
std::vector<AttentionMatrix> of_first_columns(std::span<const AttentionMatrix> views,
                                              std::size_t columns);

// Each unknown token becomes the source token that it attends to most, or the table's entry for it.
Tokens replace_unknown(const Tokens& tokens, std::string_view unknown,
                       const AttentionMatrix& attention, std::span<const std::string> source,
                       const PhraseTable& table);

// Pairs each target token with the source token that it attends to most; sorted.
std::vector<std::pair<std::size_t, std::size_t>> align(const AttentionMatrix& attention);

// Appends a line of the source tokens, and one for each target token with its largest weight
// starred.
void tabulate_attention(const AttentionMatrix& attention, std::span<const std::string> source,
                        const Tokens& target, std::vector<std::string>& lines);

// Whether the same few tokens come at least three times in a row, over at least eight tokens.
bool has_loop(std::span<const std::string> tokens);

}  // namespace onmt
