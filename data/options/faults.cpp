#include "data/options/faults.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace onmt {

void Faults::add(std::string message) {
  constexpr std::size_t kMostListed = 20;
  if (std::ranges::count(messages_, message) > 0) return;
  if (messages_.size() < kMostListed) {
    messages_.push_back(std::move(message));
  } else {
    ++unlisted_;
  }
}

void Faults::throw_if_any() const {
  if (messages_.empty()) return;
  if (messages_.size() == 1) throw UsageError(messages_[0]);
  std::string text = fmt::format("there are {} faults.", messages_.size() + unlisted_);
  for (std::size_t index = 0; index < messages_.size(); ++index)
    text += fmt::format(" ({}) {}", index + 1, messages_[index]);
  if (unlisted_ > 0) text += fmt::format(" ({} more)", unlisted_);
  throw UsageError(text);
}

}  // namespace onmt
