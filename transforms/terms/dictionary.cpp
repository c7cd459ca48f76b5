#include "transforms/terms/dictionary.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "data/base/errors.h"
#include "data/input/line_reader.h"

namespace onmt {
namespace {

// The phrases of a target, each place of which can be claimed once.
class TargetPlaces {
 public:
  TargetPlaces(const std::vector<PhraseMatch>& matches, std::size_t bytes) : is_claimed_(bytes) {
    for (const PhraseMatch& match : matches | std::views::reverse)
      places_[match.phrase.id].push_back(match);
  }

  // The phrase's first place that overlaps none that was claimed before.
  std::optional<PhraseMatch> claim(std::uint32_t phrase) {
    const auto found = places_.find(phrase);
    while (found != places_.end() && !found->second.empty()) {
      const PhraseMatch place = found->second.back();
      found->second.pop_back();
      const auto bytes = std::span(is_claimed_).subspan(place.begin, place.end - place.begin);
      if (std::ranges::count(bytes, 1) > 0) continue;
      std::ranges::fill(bytes, 1);
      return place;
    }
    return std::nullopt;
  }

 private:
  absl::flat_hash_map<std::uint32_t, std::vector<PhraseMatch>> places_;  // The first is last.
  std::vector<char> is_claimed_;
};

// A spreadsheet may put a cell into quotes, and then writes those inside it twice.
std::string without_cell_quotes(std::string_view cell) {
  if (cell.size() < 2 || !cell.starts_with('"') || !cell.ends_with('"')) return std::string(cell);
  return replace_all(cell.substr(1, cell.size() - 2), "\"\"", "\"");
}

}  // namespace

TermDictionary::TermDictionary(const Path& path) {
  LineReader lines(File::open(path));
  for (std::string_view line; lines.next_valid(line);) {
    line = line.substr(0, line.find_last_not_of(" \t") + 1);
    if (line.empty()) continue;
    if (const std::string fault = add_line(line); !fault.empty())
      throw DataError(fmt::format("{}:{}: {}", lines.name(), lines.lines_read(), fault));
  }
  if (entries_.empty()) throw DataError(fmt::format("{} has no terms", lines.name()));
  std::ranges::stable_sort(entries_, {}, &Entry::source);
  entries_.shrink_to_fit();
}

std::string TermDictionary::add_line(std::string_view line) {
  if (const auto tabs = std::ranges::count(line, '\t'); tabs != 1) {
    return fmt::format("a line must be a term, a tab and its translation, but this has {}",
                       tabs == 0 ? "one column" : fmt::format("{} columns", tabs + 1));
  }
  const std::size_t tab = line.find('\t');
  const BothSides<std::string_view> cells{line.substr(0, tab), line.substr(tab + 1)};
  Entry& entry = entries_.emplace_back();
  for (const Side side : kSides) {
    std::string storage;
    const std::string term = without_cell_quotes(tidy_text(cells[side], storage));
    if (term.size() > kMaxTermBytes)
      return fmt::format("a term is longer than the limit of {} bytes", kMaxTermBytes);
    const std::optional<Phrase> phrase = indexes_[side].add(term);
    if (!phrase) return "the term or its translation is empty";
    entry.phrases[side] = phrase->id;
    if (side == Side::target) entry.translation = term;
  }
  return "";
}

std::vector<SharedTerm> TermDictionary::find(const BothSides<std::string>& texts,
                                             bool allows_endings) const {
  const auto matches_in = [&](Side side) {
    std::vector<PhraseMatch> matches = indexes_[side].find_all(texts[side]);
    if (!allows_endings)
      std::erase_if(matches, [](const PhraseMatch& match) { return match.changed_letters > 0; });
    return matches;
  };
  const std::vector<PhraseMatch> in_source = matches_in(Side::source);
  if (in_source.empty()) return {};
  TargetPlaces in_target(matches_in(Side::target), texts.target.size());
  std::vector<SharedTerm> shared;
  for (const PhraseMatch& match : in_source) {
    if (!shared.empty() && match.begin < shared.back().places.source.end) continue;
    for (const Entry& entry :
         std::ranges::equal_range(entries_, match.phrase.id, {}, &Entry::source)) {
      if (const auto place = in_target.claim(entry.phrases.target)) {
        shared.push_back({{match, *place}, entry.translation});
        break;
      }
    }
  }
  return shared;
}

std::uint64_t TermDictionary::heap_bytes() const {
  std::uint64_t bytes = indexes_.source.heap_bytes() + indexes_.target.heap_bytes() +
                        (entries_.capacity() * sizeof(Entry));
  for (const Entry& entry : entries_) bytes += string_heap_bytes(entry.translation);
  return bytes;
}

}  // namespace onmt
