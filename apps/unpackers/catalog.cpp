// unpack-catalog reads a PO file from standard input with gettext's library, and writes a line of
// JSON for each entry that is not obsolete, the header among them. See
// onmt/documents/formats/catalogs/po_entries.h.
//
// unpack-catalog read   writes {"context", "id", "plural_id", "translations", "is_fuzzy",
// "formats"}. unpack-catalog check  writes whether msgfmt -c would accept the entry if it were not
// fuzzy.
//
// The library is under the GPL, and may print and exit, so no command links it.

#include <gettext-po.h>

#include <clocale>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace {

// The library's handlers take no context.
po_message_t checked_entry = nullptr;
bool is_checked_entry_valid = true;

[[noreturn]] void refuse_catalog(std::size_t line, std::string_view cause) {
  if (line != SIZE_MAX && line != 0) std::cerr << "line " << line << ": ";
  std::cerr << cause.substr(0, 1000);
  std::_Exit(1);
}

void note_problem(int severity, po_message_t entry, const char* /*file*/, std::size_t line,
                  std::size_t /*column*/, int /*is_multiline*/, const char* cause) {
  if (severity == PO_SEVERITY_WARNING) return;
  if (checked_entry == nullptr || severity == PO_SEVERITY_FATAL_ERROR) refuse_catalog(line, cause);
  if (entry == checked_entry) is_checked_entry_valid = false;
}

void note_two_problems(int severity, po_message_t entry, const char* file, std::size_t line,
                       std::size_t column, int is_multiline, const char* cause,
                       po_message_t /*other_entry*/, const char* /*other_file*/,
                       std::size_t /*other_line*/, std::size_t /*other_column*/,
                       int /*is_other_multiline*/, const char* /*other_cause*/) {
  note_problem(severity, entry, file, line, column, is_multiline, cause);
}

constexpr po_xerror_handler kProblemHandler{.xerror = note_problem, .xerror2 = note_two_problems};

nlohmann::json describe_entry(po_message_t entry) {
  nlohmann::json fields{{"id", po_message_msgid(entry)},
                        {"is_fuzzy", po_message_is_fuzzy(entry) != 0},
                        {"formats", nlohmann::json::array()}};
  if (const char* context = po_message_msgctxt(entry)) fields["context"] = context;
  if (const char* plural = po_message_msgid_plural(entry)) {
    fields["plural_id"] = plural;
    for (int form = 0; po_message_msgstr_plural(entry, form) != nullptr; ++form)
      fields["translations"].push_back(po_message_msgstr_plural(entry, form));
  } else {
    fields["translations"].push_back(po_message_msgstr(entry));
  }
  for (const char* const* format = po_format_list(); *format != nullptr; ++format) {
    const std::string_view name = *format;
    if (po_message_is_format(entry, *format) != 0)
      fields["formats"].push_back(name.substr(0, name.rfind("-format")));
  }
  return fields;
}

// The iterator only tells the library in which file to find the header.
bool is_valid_entry(po_message_t entry, po_message_iterator_t entries) {
  checked_entry = entry;
  is_checked_entry_valid = true;
  po_message_set_fuzzy(entry, 0);
  po_message_check_all(entry, entries, &kProblemHandler);
  return is_checked_entry_valid;
}

void write_entries(bool checks) {
  po_file_t file = po_file_read("-", &kProblemHandler);
  if (file == nullptr) refuse_catalog(0, "gettext cannot read it");
  po_message_iterator_t entries = po_message_iterator(file, nullptr);
  while (po_message_t entry = po_next_message(entries)) {
    if (po_message_is_obsolete(entry) != 0) continue;
    const auto line =
        checks ? nlohmann::json(is_valid_entry(entry, entries)) : describe_entry(entry);
    std::cout << line << '\n';
  }
  po_message_iterator_free(entries);
  po_file_free(file);
}

}  // namespace

int main(int argc, char** argv) {
  static_cast<void>(std::setlocale(LC_CTYPE, "C.UTF-8"));  // NOLINT(concurrency-mt-unsafe)
  try {
    const std::string_view action = argc == 2 ? argv[1] : "";
    if (action != "read" && action != "check")
      refuse_catalog(0, "usage: unpack-catalog read|check");
    write_entries(action == "check");
    return std::cout.flush() ? 0 : 1;
  } catch (const nlohmann::json::exception&) {
    refuse_catalog(0, "an escape in a string gives bytes that are not UTF-8");
  }
}
