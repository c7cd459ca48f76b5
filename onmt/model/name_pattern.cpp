#include "onmt/model/name_pattern.h"

#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>

#include "data/base/text.h"

namespace onmt {
namespace {

Tokens parts_of(std::string_view name) {
  Tokens parts(1);
  for (const char character : name) {
    if (character == '.') {
      parts.emplace_back();
    } else {
      parts.back() += character;
    }
  }
  return parts;
}

bool matches_part(const std::string& pattern, const std::string& part) {
  const std::size_t dash = pattern.find('-');
  const auto number = parse_number<std::size_t>(part);
  if (dash != std::string::npos && number) {
    const auto first = parse_number<std::size_t>(pattern.substr(0, dash));
    const auto last = parse_number<std::size_t>(pattern.substr(dash + 1));
    if (first && last) return *first <= *number && *number <= *last;
  }
  return ::fnmatch(pattern.c_str(), part.c_str(), 0) == 0;
}

}  // namespace

bool matches_pattern(std::string_view pattern, std::string_view name) {
  const Tokens parts = parts_of(name);
  // Whether the pattern so far matches the first so many parts.
  std::vector<bool> reached(parts.size() + 1);
  reached[0] = true;
  for (const std::string& wanted : parts_of(pattern)) {
    std::vector<bool> next(reached.size());
    next[0] = wanted == "**" && reached[0];
    for (std::size_t count = 1; count <= parts.size(); ++count) {
      next[count] = wanted == "**" ? reached[count] || next[count - 1]
                                   : reached[count - 1] && matches_part(wanted, parts[count - 1]);
    }
    reached = std::move(next);
  }
  return std::ranges::count(reached, true) > 0;
}

std::string summarize_names(std::span<const std::string> names) {
  struct Group {
    std::string before, after, first, last;
  };
  std::vector<Group> groups;
  for (const std::string& name : names) {
    Tokens parts = parts_of(name);
    parts.pop_back();
    const auto number = std::ranges::find_if(
        parts, [](const std::string& part) { return parse_number<std::size_t>(part).has_value(); });
    Group own{.before = fmt::to_string(fmt::join(parts.begin(), number, "."))};
    if (number != parts.end()) {
      own.first = own.last = *number;
      own.after = fmt::to_string(fmt::join(std::next(number), parts.end(), "."));
    }
    const auto known = std::ranges::find_if(groups, [&](const Group& group) {
      return group.before == own.before && group.after == own.after;
    });
    if (known == groups.end()) {
      groups.push_back(own);
    } else {
      known->last = own.last;
    }
  }
  Tokens shown;
  for (const auto& [before, after, first, last] : groups) {
    const std::string range = first == last ? first : fmt::format("{}-{}", first, last);
    shown.push_back(first.empty() ? before : fmt::format("{}.{}.{}", before, range, after));
  }
  return fmt::to_string(fmt::join(shown, ", "));
}

}  // namespace onmt
