#include "data/input/localization/catalog_reader.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

namespace onmt {
namespace {

std::string_view header_field(std::string_view header, std::string_view name) {
  while (!header.empty()) {
    const std::string_view line = header.substr(0, header.find('\n'));
    if (line.starts_with(name)) return trim_spaces(line.substr(name.size()));
    header.remove_prefix(std::min(line.size() + 1, header.size()));
  }
  return "";
}

}  // namespace

std::string catalog_charset(std::string_view text) {
  constexpr std::string_view kKey = "charset=";
  const std::size_t at = text.find(kKey, text.find("Content-Type:"));
  if (at == std::string_view::npos) return "";
  text.remove_prefix(at + kKey.size());
  const std::string name(text.substr(0, text.find_first_of("\\\"; \r\n")));
  return is_known_encoding(name) ? name : "";
}

std::string CatalogReader::findings() const {
  return fmt::format("a gettext catalogue with the languages [{}]",
                     fmt::join(languages_seen_, ", "));
}

void CatalogReader::take_header(std::string_view header) {
  constexpr std::size_t kMostListed = 30;
  const std::string language(header_field(header, "Language:"));
  if (!language.empty() && languages_seen_.size() < kMostListed)
    languages_seen_.insert(language.substr(0, 20));
  direction_ = direction_of({"", language}, languages_);
  std::string forms(header_field(header, "Plural-Forms:"));
  std::erase_if(forms, [](char byte) { return byte == ' ' || byte == '(' || byte == ')'; });
  has_zero_form_ = forms.find("plural=n==0?0:") != std::string::npos;
}

// The singular pairs up with the form for one, and the plural with the last form.
void CatalogReader::list_pairs() {
  const auto& [line, has_context, originals, translations, reason, was_repaired] = message_;
  const std::size_t last = translations.size() - 1;
  const std::size_t of_one = has_zero_form_ && last > 1 ? 1 : 0;
  for (std::size_t form = 0; form <= last; ++form) {
    Record& record = records_.emplace_back(Record{
        .pair = {line, form == last ? originals.back() : originals.front(), translations[form]},
        .was_repaired = was_repaired,
        .drop_reason = reason});
    if (direction_ == Direction::reversed) std::swap(record.pair.source, record.pair.target);
    if (direction_ == Direction::foreign) {
      record.drop_reason = kMissingLanguage;
    } else if (translations[form].empty() && (reason.empty() || reason == kUnreviewed)) {
      record.drop_reason = kUntranslated;
    } else if (reason.empty() && form != last && form != of_one) {
      record.drop_reason = kOtherPluralForm;
    }
  }
}

std::optional<PairReader::Record> CatalogReader::read() {
  while (records_.empty()) {
    std::optional<CatalogMessage> next = read_message();
    if (!next) return std::nullopt;
    message_ = std::move(*next);
    const bool is_whole = message_.drop_reason.empty() || message_.drop_reason == kUnreviewed;
    if (is_whole && !message_.has_context && message_.originals == Tokens{""}) {
      take_header(message_.translations[0]);
    } else {
      list_pairs();
    }
  }
  const Record record = records_.front();
  records_.pop_front();
  return record;
}

}  // namespace onmt
