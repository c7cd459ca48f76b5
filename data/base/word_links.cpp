#include "data/base/word_links.h"

#include <algorithm>

#include "data/base/text.h"

namespace onmt {

std::optional<WordLink> parse_word_link(std::string_view word) {
  const std::size_t hyphen = word.find('-');
  if (hyphen == std::string_view::npos) return std::nullopt;
  const auto source = parse_number<std::uint32_t>(word.substr(0, hyphen));
  const auto target = parse_number<std::uint32_t>(word.substr(hyphen + 1));
  if (!source || !target) return std::nullopt;
  return WordLink{.source = *source, .target = *target};
}

std::vector<WordLink> parse_word_links(std::string_view line) {
  std::vector<WordLink> links;
  for_each_token(line, [&](std::string_view word) {
    if (const auto link = parse_word_link(word)) links.push_back(*link);
  });
  std::ranges::sort(links);
  links.erase(std::ranges::unique(links).begin(), links.end());
  return links;
}

}  // namespace onmt
