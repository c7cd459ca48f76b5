#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "data/base/errors.h"
#include "data/input/localization/direction.h"
#include "data/input/localization/xml_corpus_reader.h"

// Reads XLIFF. Each trans-unit of version 1 and each segment of version 2 gives one pair.
// Suggestions from a memory, in alt-trans or in a module, give none.
namespace onmt {
namespace {

// What the reader needs to know of an open element.
enum class XliffRole : std::uint8_t {
  other,
  unit,
  pair,
  segment,
  within_segment,
  span,
  code,
  data
};

struct XliffElement {
  XliffRole role = XliffRole::other;
  bool is_translated = true;  // By its own attribute, or else by its parent's.
  // For a span or a code. `code` is what the attributes say of the native code at its end.
  InlineKind kind = InlineKind::alone;
  std::string id;
  std::string code;
};

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

std::string_view first_given(XmlAttributes attributes,
                             std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (!attributes.exactly(name).empty()) return attributes.exactly(name);
  }
  return "";
}

class XliffReader final : public XmlCorpusReader {
 public:
  explicit XliffReader(const CorpusInput& input)
      : XmlCorpusReader(input, "XLIFF"), languages_(input.languages) {}

  [[nodiscard]] std::string findings() const override {
    return fmt::format("XLIFF {:.10} with the languages [{}]", version_,
                       fmt::join(languages_seen_, ", "));
  }

 protected:
  void open(std::string_view name, XmlAttributes attributes) override {
    if (depth() == 1) open_root(name, attributes);
    name = own_name(name);
    const XliffRole parent = open_.back().role;
    const std::string_view translate = attributes["translate"];
    open_.push_back(
        {.is_translated = translate.empty() ? open_.back().is_translated : translate != "no"});
    XliffElement& element = open_.back();
    if (is_in_code()) return;
    if (parent == XliffRole::segment || parent == XliffRole::within_segment ||
        parent == XliffRole::span) {
      open_inline(name, attributes, element);
    } else if (name == "file" && !attributes["source-language"].empty()) {
      take_languages(attributes["source-language"], attributes["target-language"]);
    } else if (name == "unit") {
      element.role = XliffRole::unit;
      original_data_.clear();
      original_bytes_ = 0;
    } else if (name == "trans-unit" || (name == "segment" && parent == XliffRole::unit)) {
      open_pair(attributes, element);
    } else if (parent == XliffRole::pair && is_one_of(name, {"source", "target"})) {
      element.role = XliffRole::segment;
      side_ =
          (name == "source") == (direction_ == Direction::reversed) ? Side::target : Side::source;
      start_segment();
      if (name == "target") take_state(attributes["state"]);
    } else if (name == "data" && depth() > 2 && open_[depth() - 2].role == XliffRole::unit) {
      element = {.role = XliffRole::data, .id = std::string(attributes["id"])};
      start_code();
    }
  }

  void close(std::string_view /*name*/) override {
    const XliffElement element = std::move(open_.back());
    open_.pop_back();
    if (element.role == XliffRole::pair) {
      const Side translation = direction_ == Direction::reversed ? Side::source : Side::target;
      if (unit().texts[translation].find_first_not_of(" \t\r\n") == std::string::npos &&
          unit().stripped_tags == 0)
        drop_unit(kUntranslated);
      drop_unit(state_fault_);
      finish_unit();
    } else if (element.role == XliffRole::data) {
      keep_original_data(element.id, end_code());
    } else if (element.role == XliffRole::code || element.role == XliffRole::span) {
      const std::string content = element.role == XliffRole::code ? end_code() : "";
      if (keeps_markup())
        add_inline(side_, element.kind, content.empty() ? element.code : content, element.id);
    }
  }

  void add_text(std::string_view text) override {
    const XliffRole role = open_.back().role;
    if (is_in_code()) {
      add_code(text);
    } else if (role == XliffRole::segment || role == XliffRole::within_segment ||
               role == XliffRole::span) {
      append(side_, text);
    }
  }

 private:
  void open_root(std::string_view name, XmlAttributes attributes) {
    prefix_ = name.substr(0, name.find(':') + 1);
    if (own_name(name) != "xliff")
      throw DataError(fmt::format("the root element is <{:.40}>, so this is not XLIFF", name));
    version_ = attributes["version"];
    if (!attributes["srcLang"].empty())
      take_languages(attributes["srcLang"], attributes["trgLang"]);
  }

  // Elements of other namespaces keep their prefixes, and so match no name.
  [[nodiscard]] std::string_view own_name(std::string_view name) const {
    return name.starts_with(prefix_) ? name.substr(prefix_.size()) : name;
  }

  void take_languages(std::string_view source, std::string_view target) {
    constexpr std::size_t kMostListed = 30;
    if (languages_seen_.size() < kMostListed)
      languages_seen_.insert(
          fmt::format("{:.20}{}{:.20}", source, target.empty() ? "" : " to ", target));
    direction_ = direction_of({std::string(source), std::string(target)}, languages_);
  }

  void drop_unit(std::string_view reason) {
    if (unit().drop_reason.empty()) unit().drop_reason = reason;
  }

  void open_pair(XmlAttributes attributes, XliffElement& element) {
    element.role = XliffRole::pair;
    start_unit();
    if (attributes["restype"] == "x-gettext-domain-header") drop_unit(kCatalogHeader);
    if (direction_ == Direction::foreign) drop_unit(kMissingLanguage);
    if (!element.is_translated) drop_unit(kUntranslated);
    state_fault_ = "";
    take_state(attributes["state"]);
  }

  void take_state(std::string_view state) {
    if (is_one_of(state, {"new", "needs-translation"})) {
      state_fault_ = kUntranslated;
    } else if (state == "initial" || state.starts_with("needs-")) {
      state_fault_ = kUnreviewed;
    }
  }

  void open_inline(std::string_view name, XmlAttributes attributes, XliffElement& element) {
    element.role = XliffRole::within_segment;
    if (name == "cp") {
      append(side_, " ");  // It spells a character that XML forbids.
      return;
    }
    const bool is_span = is_one_of(name, {"g", "pc"});
    const bool starts = is_span || is_one_of(name, {"bx", "bpt", "sc"});
    const bool ends = is_one_of(name, {"ex", "ept", "ec"});
    const bool is_placeholder = is_one_of(name, {"x", "ph"});
    if (!starts && !ends && !is_placeholder && name != "it") return;  // An annotation, such as mrk.
    if (!keeps_markup()) strip_inline(is_placeholder);
    element.id = first_given(attributes, {"rid", "startRef", "id"});
    if (is_span) {
      element.role = XliffRole::span;
      element.kind = InlineKind::end;
      element.code = native_code(attributes, "End");
      if (keeps_markup())
        add_inline(side_, InlineKind::start, native_code(attributes, "Start"), element.id);
      return;
    }
    element.role = XliffRole::code;
    if (starts || ends) element.kind = starts ? InlineKind::start : InlineKind::end;
    element.code = native_code(attributes, "");
    start_code();
  }

  // `end` completes the names of the attributes of an element that has two codes.
  [[nodiscard]] std::string native_code(XmlAttributes attributes, const std::string& end) const {
    const auto data = original_data_.find(attributes["dataRef" + end]);
    if (data != original_data_.end()) return data->second;
    return std::string(first_given(attributes, {"equiv-text", "disp" + end, "equiv" + end}));
  }

  void keep_original_data(const std::string& id, std::string code) {
    if (!keeps_markup()) return;
    constexpr std::size_t kMostBytes = 16 * kMaxLineBytes;
    constexpr std::size_t kEntryBytes = 128;
    original_bytes_ += kEntryBytes + id.size() + code.size();
    if (original_bytes_ > kMostBytes)
      throw DataError(
          fmt::format("a unit's originalData is larger than the limit of {} bytes", kMostBytes));
    original_data_[id] = std::move(code);
  }

  BothSides<std::string> languages_;
  std::set<std::string> languages_seen_;
  std::string prefix_;  // Of the root's name, with its colon.
  std::string version_;
  Direction direction_ = Direction::as_written;
  std::vector<XliffElement> open_{XliffElement()};  // By depth.
  Side side_ = Side::source;
  std::string_view state_fault_;  // Why the state of the open pair drops it.
  std::map<std::string, std::string, std::less<>> original_data_;
  std::size_t original_bytes_ = 0;
};

}  // namespace

const CorpusFormat& xliff_format() {
  static const CorpusFormat format{
      .name = "xliff",
      .path_options = {option_kinds::path("path_xliff", "", "Instead, a file of XLIFF 1.2 or 2.")},
      .uses_languages = true,
      .has_markup = true,
      .before_line = ", unit ",
      .open = open_reader<XliffReader>};
  return format;
}

}  // namespace onmt
