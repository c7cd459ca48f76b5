#include "onmt/documents/formats/catalogs/po_header.h"

#include <fmt/format.h>

#include <algorithm>

#include "data/base/errors.h"
#include "onmt/documents/formats/common/inlines.h"
#include "onmt/documents/formats/common/target_language.h"

namespace onmt {
namespace {

// Lines of "Name: value".
struct PoFields {
  std::string text;

  [[nodiscard]] std::optional<TextRange> find(std::string_view name) const {
    const std::size_t line = ("\n" + text).find(fmt::format("\n{}:", name));
    if (line == std::string::npos) return std::nullopt;
    return TextRange{line + name.size() + 1, std::min(text.find('\n', line), text.size())};
  }

  [[nodiscard]] std::string get(std::string_view name) const {
    const TextRange range = find(name).value_or(TextRange{});
    return std::string(trim_blanks(text.substr(range.begin, range.end - range.begin)));
  }

  void set(std::string_view name, const std::string& value) {
    if (get(name) == value) return;
    if (const auto range = find(name)) {
      text = apply_edits(text, {{*range, " " + value}});
    } else {
      text +=
          fmt::format("{}{}: {}\n", text.empty() || text.ends_with('\n') ? "" : "\n", name, value);
    }
  }

  // Sets a field that is missing, or that starts as it does in a template.
  void fill(std::string_view name, std::string_view in_template, const std::string& value) {
    if (!find(name) || get(name).starts_with(in_template)) set(name, value);
  }
};

bool has_po_translation(const PoEntry& entry) {
  return !entry.is_header() && !std::ranges::all_of(entry.translations, &std::string::empty);
}

}  // namespace

PoHeader complete_po_header(std::span<const PoEntry> entries, const DocumentSource& source) {
  const auto header = std::ranges::find_if(entries, &PoEntry::is_header);
  PoFields fields{header == entries.end() ? "" : header->translations[0]};
  const std::string declared = fields.get("Language");
  const bool has_translations = std::ranges::any_of(entries, has_po_translation);
  const std::string language = choose_target_language(source, declared, has_translations);

  // No date is read from the clock, so the same input gives the same output.
  const std::string created = fields.get("POT-Creation-Date");
  fields.fill("Project-Id-Version", "PACKAGE VERSION", "unknown");
  fields.fill("PO-Revision-Date", "YEAR-MO-DA",
              created.empty() ? "1970-01-01 00:00+0000" : created);
  fields.fill("Last-Translator", "FULL NAME", "Automatically generated");
  fields.fill("Language-Team", "LANGUAGE", "none");
  if (language != declared) fields.set("Language", replace_all(language, "-", "_"));
  if (!fields.find("MIME-Version")) fields.set("MIME-Version", "1.0");
  if (!ascii_lower_case(fields.get("Content-Type")).ends_with("charset=utf-8"))
    fields.set("Content-Type", "text/plain; charset=UTF-8");
  fields.fill("Content-Transfer-Encoding", "ENCODING", "8bit");

  const bool is_new_language = !declared.empty() && language != declared;
  auto plurals = is_new_language ? std::nullopt : parse_plural_forms(fields.get("Plural-Forms"));
  const bool has_plurals = std::ranges::any_of(
      entries, [](const PoEntry& entry) { return entry.plural_id.has_value(); });
  if (!plurals && (has_plurals || fields.find("Plural-Forms"))) {
    const std::string customary = plural_forms_of(language);
    if (customary.empty() && has_plurals) {
      throw UsageError(fmt::format(
          "{} has plurals, but no valid Plural-Forms for its target language; {}", source.name,
          language.empty() ? "set tgt_lang" : "add that field for " + language + " to its header"));
    }
    if (!customary.empty()) fields.set("Plural-Forms", customary);
    plurals = parse_plural_forms(customary);
  }
  return {.text = std::move(fields.text), .plurals = plurals.value_or(PluralForms{})};
}

}  // namespace onmt
