#include "onmt/documents/formats/catalogs/po_catalog.h"

#include <fmt/format.h>

#include <algorithm>

#include "onmt/documents/formats/catalogs/po_entries.h"
#include "onmt/documents/formats/catalogs/po_header.h"
#include "onmt/documents/formats/common/inlines.h"

namespace onmt {
namespace {

// An entry that is to be translated.
struct PoTask {
  std::size_t entry = 0;
  // Indexes of segments. They are the same if there is only one.
  std::size_t singular = 0;
  std::size_t plural = 0;
  Tokens forms;  // The new translations; none if the entry stays as it is.
};

class PoCatalog final : public Document {
 public:
  explicit PoCatalog(const DocumentSource& source)
      : source_(read_po_text(source)),
        entries_(read_po_entries(source_)),
        header_(complete_po_header(entries_, source)),
        retranslates_(source.retranslates) {
    for (std::size_t at = 0; at < entries_.size(); ++at) {
      const PoEntry& entry = entries_[at];
      if (entry.is_header()) {
        header_entry_ = &entry;
      } else if (std::ranges::none_of(kept_forms(entry), &std::string::empty)) {
        ++kept_translations;
      } else if (has_visible_text(entry.id)) {
        add_task(at);
      }
    }
  }

  std::string render() override {
    for (PoTask& task : tasks_) task.forms = new_forms(task, task.singular);
    // In a language such as Russian, the form of 1 is also that of 21. gettext then refuses a
    // singular that lacks the number, so such an entry tries the plural in every form.
    const std::vector<PoTask*> refused = refused_tasks();
    for (PoTask* task : refused) task->forms = new_forms(*task, task->plural);
    for (PoTask* task : refused.empty() ? refused : refused_tasks()) {
      task->forms.clear();
      segments[task->singular].is_target_rejected = true;
      segments[task->plural].is_target_rejected = true;
    }
    return assemble();
  }

 private:
  // One for each form that the entry needs; empty where a translation is wanted.
  [[nodiscard]] Tokens kept_forms(const PoEntry& entry) const {
    Tokens forms = retranslates_ ? Tokens() : entry.translations;
    forms.resize(entry.plural_id ? header_.plurals.count : 1);
    return forms;
  }

  void add_task(std::size_t at) {
    const PoEntry& entry = entries_[at];
    const auto add_segment = [&](const std::string& text) {
      segments.push_back(text_segment(text, source_.place_of(entry.begin)));
      segments.back().is_message = true;
      segments.back().format_languages = entry.formats;
    };
    const std::size_t first = segments.size();
    const bool has_plural = entry.plural_id && has_visible_text(*entry.plural_id);
    if (!has_plural || header_.plurals.count > 1) add_segment(entry.id);
    if (has_plural) add_segment(*entry.plural_id);
    tasks_.push_back({.entry = at, .singular = first, .plural = segments.size() - 1});
  }

  Tokens new_forms(const PoTask& task, std::size_t segment_for_one) {
    Tokens forms = kept_forms(entries_[task.entry]);
    for (std::size_t form = 0; form < forms.size(); ++form) {
      if (!forms[form].empty()) continue;
      const auto target = usable_target(
          segments[form == header_.plurals.form_of_one ? segment_for_one : task.plural]);
      if (!target) return {};
      forms[form] = plain_text(*target);
    }
    return forms;
  }

  std::vector<PoTask*> refused_tasks() {
    const std::vector<bool> are_valid = check_po_entries(assemble(), source_.name());
    std::vector<PoTask*> refused;
    for (PoTask& task : tasks_) {
      if (!task.forms.empty() && !are_valid.at(task.entry + (header_entry_ == nullptr ? 1 : 0)))
        refused.push_back(&task);
    }
    return refused;
  }

  void edit_header(std::vector<TextEdit>& edits) const {
    const std::string_view newline = source_.newline();
    const std::string text = write_po_string("msgstr", header_.text, newline);
    if (header_entry_ == nullptr) {
      edits.push_back({{}, fmt::format("msgid \"\"{0}{1}{0}{0}", newline, text)});
      return;
    }
    if (header_entry_->translations[0] == header_.text) return;
    edits.push_back({header_entry_->translation_range, text});
    // A template's header is fuzzy until it has been filled in.
    const auto flags = header_entry_->flags;
    if (flags && source_.text(*flags) == "#, fuzzy")
      edits.push_back({{flags->begin, source_.line(source_.line_at(flags->end) + 1).begin}, ""});
  }

  void edit_entry(const PoTask& task, std::vector<TextEdit>& edits) const {
    const PoEntry& entry = entries_[task.entry];
    const std::string_view newline = source_.newline();
    if (!entry.is_fuzzy && entry.flags) {
      edits.push_back({{entry.flags->begin, entry.flags->begin + 2}, "#, fuzzy,"});
    } else if (!entry.is_fuzzy) {
      edits.push_back({{entry.begin, entry.begin}, fmt::format("#, fuzzy{}", newline)});
    }
    std::string text;
    for (std::size_t form = 0; form < task.forms.size(); ++form) {
      if (form > 0) text += newline;
      text += write_po_string(entry.plural_id ? fmt::format("msgstr[{}]", form) : "msgstr",
                              task.forms[form], newline);
    }
    edits.push_back({entry.translation_range, std::move(text)});
  }

  // It has no byte order mark, because gettext refuses one.
  [[nodiscard]] std::string assemble() const {
    std::vector<TextEdit> edits;
    edit_header(edits);
    for (const PoTask& task : tasks_) {
      if (!task.forms.empty()) edit_entry(task, edits);
    }
    return apply_edits(source_.text(), std::move(edits));
  }

  SourceText source_;
  std::vector<PoEntry> entries_;
  PoHeader header_;
  bool retranslates_;
  const PoEntry* header_entry_ = nullptr;
  std::vector<PoTask> tasks_;
};

}  // namespace

std::unique_ptr<Document> open_po_catalog(const DocumentSource& source) {
  return std::make_unique<PoCatalog>(source);
}

}  // namespace onmt
