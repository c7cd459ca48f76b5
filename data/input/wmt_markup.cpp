#include "data/input/wmt_markup.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "data/base/errors.h"
#include "data/base/text.h"
#include "data/base/unicode.h"

namespace onmt {
namespace {

constexpr std::size_t kMissing = std::string_view::npos;
// Some programs write a whole test set on one line.
constexpr std::size_t kMaxMarkupLineBytes = 16 << 20;

// The lower-case name of the tag that the text starts with, such as "seg" or "/seg".
std::string tag_name(std::string_view text) {
  constexpr std::size_t kLongest = 12;
  text = text.substr(1, kLongest);
  return ascii_lower_case(text.substr(0, text.find_first_of(" \t\r\n>/", 1)));
}

bool starts_as_wmt(std::string_view start) {
  while (true) {
    start.remove_prefix(std::min(start.find_first_not_of(" \t\r\n"), start.size()));
    if (!start.starts_with("<?") && !start.starts_with("<!")) break;
    start.remove_prefix(std::min(start.find('>'), start.size() - 1) + 1);
  }
  if (!start.starts_with('<')) return false;
  const std::string root = tag_name(start);
  return root == "srcset" || root == "refset" || root == "tstset" || root == "mteval" ||
         (root == "dataset" && start.find("<doc ") != kMissing);
}

// What a reference such as "amp" or "#x41" stands for; empty if it is none.
std::string referenced_text(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kEntities{
      {{"amp", "&"}, {"lt", "<"}, {"gt", ">"}, {"quot", "\""}, {"apos", "'"}}};
  for (const auto& [entity, text] : kEntities) {
    if (name == entity) return std::string(text);
  }
  if (!name.starts_with('#')) return "";
  const bool is_hex = name.starts_with("#x");
  name.remove_prefix(is_hex ? 2 : 1);
  UChar32 code = 0;
  const char* const end = name.data() + name.size();
  const char* const read =
      std::from_chars(std::to_address(name.begin()), end, code, is_hex ? 16 : 10).ptr;
  const bool is_character = code > 0 && U_IS_UNICODE_CHAR(code);
  return read == end && is_character ? to_utf8(code) : "";
}

// An ampersand that starts no reference stays, as in the SGML's "AT&T".
std::string without_references(std::string_view text) {
  constexpr std::size_t kLongest = 10;
  std::string result;
  for (std::size_t at = 0; (at = text.find('&')) != kMissing;) {
    const std::string_view rest = text.substr(at + 1, kLongest);
    const std::size_t length = rest.find(';');
    const std::string meant = length == kMissing ? "" : referenced_text(rest.substr(0, length));
    result.append(text.substr(0, at)).append(meant.empty() ? "&" : meant);
    text.remove_prefix(at + 1 + (meant.empty() ? 0 : length + 1));
  }
  return result.append(text);
}

std::string segment_text(std::string_view content) {
  constexpr std::string_view kStart = "<![CDATA[";
  constexpr std::string_view kEnd = "]]>";
  content = trim_spaces(content);
  if (!content.starts_with(kStart) || !content.ends_with(kEnd)) return without_references(content);
  return std::string(content.substr(kStart.size(), content.size() - kStart.size() - kEnd.size()));
}

void add_document(std::string_view tag, WmtDocuments& documents) {
  const std::size_t key = std::min(tag.find(" docid=\""), tag.find(" id=\""));
  if (key == kMissing) return;
  const std::string_view rest = tag.substr(tag.find('"', key) + 1);
  const std::uint64_t hash = std::hash<std::string_view>()(rest.substr(0, rest.find('"')));
  documents.in_any_order += hash;
  documents.in_order = (documents.in_order * 1000003) + hash;
}

class SegmentSource final : public ByteSource {
 public:
  SegmentSource(LineReader markup, WmtPart part, std::shared_ptr<WmtDocuments> documents)
      : markup_(std::move(markup)), documents_(std::move(documents)) {
    constexpr std::array kElements{"src", "ref", "hyp"};
    wanted_ = kElements.at(static_cast<std::size_t>(part));
    markup_.allow_lines_of(kMaxMarkupLineBytes);
  }

  std::size_t read_some(std::span<char> buffer) override {
    for (std::string_view line; sent_ == lines_.size() && !has_ended_;) {
      lines_.clear();
      sent_ = 0;
      has_ended_ = !markup_.next_unchecked(line);
      if (!has_ended_) scan(line);
      if (has_ended_ && is_in_segment_) refuse("the file ends within a segment; fetch it again");
    }
    const std::size_t count = lines_.copy(buffer.data(), buffer.size(), sent_);
    sent_ += count;
    return count;
  }

  [[nodiscard]] bool is_ready() const override { return true; }
  [[nodiscard]] double share_read() const override { return markup_.share_read(); }
  [[nodiscard]] std::uint64_t window_bytes() const override { return markup_.window_bytes(); }

 private:
  [[noreturn]] void refuse(std::string_view finding) const {
    throw DataError(fmt::format("{}:{}: {}", markup_.name(), markup_.lines_read(), finding));
  }

  // Within a segment, only its end is a tag; the SGML has a bare < in its text.
  void scan(std::string_view line) {
    while (!line.empty()) {
      const std::size_t start = std::min(line.find('<'), line.size());
      if (is_in_segment_) segment_ += line.substr(0, start);
      line.remove_prefix(start);
      if (line.empty()) break;
      const std::string name = tag_name(line);
      if (is_in_segment_ && name != "/seg") {
        if (name == "seg") refuse("the segment before this one has no </seg>");
        segment_ += '<';
        line.remove_prefix(1);
        continue;
      }
      const std::size_t end = line.find('>');
      if (name == "seg" && end == kMissing) refuse("a <seg> tag must end on its line");
      const std::string_view tag = line.substr(0, end);
      take_tag(name, tag);
      line.remove_prefix(std::min(tag.size() + 1, line.size()));
    }
    if (is_in_segment_) segment_ += ' ';
    if (segment_.size() > kMaxMarkupLineBytes) refuse("a segment has no end");
  }

  void take_tag(const std::string& name, std::string_view tag) {
    if (name == "doc") {
      is_document_done_ = tag.find(" testsuite=") != kMissing;
      if (!is_document_done_) add_document(tag, *documents_);
    } else if (name == "src" || name == "ref" || name == "hyp" || name == "supplemental") {
      takes_segments_ = name == wanted_ && !std::exchange(is_document_done_, true);
    } else if (name == "seg" || name == "/seg") {
      is_in_segment_ = name == "seg" && !tag.ends_with('/');
      if (is_in_segment_) return;
      std::string text = segment_text(std::exchange(segment_, ""));
      flatten_line(text);
      if (takes_segments_) lines_.append(trim_spaces(text)) += '\n';
    }
  }

  LineReader markup_;
  std::shared_ptr<WmtDocuments> documents_;
  std::string wanted_;
  bool takes_segments_ = true;  // Only WMT's XML has elements that switch it off.
  bool is_document_done_ = false;
  bool is_in_segment_ = false;
  bool has_ended_ = false;
  std::string segment_;
  std::string lines_;
  std::size_t sent_ = 0;
};

}  // namespace

SharedWmtDocuments unwrap_if_wmt(LineReader& reader, WmtPart part, OnInvalid on_invalid) {
  if (!starts_as_wmt(reader.start())) return nullptr;
  std::string name = reader.name();
  auto documents = std::make_shared<WmtDocuments>(WmtDocuments{.file = name});
  auto segments = std::make_unique<SegmentSource>(std::move(reader), part, documents);
  reader = LineReader({std::move(name), std::move(segments)}, {.on_invalid = on_invalid});
  return documents;
}

void require_same_order(const SharedWmtDocuments& one, const SharedWmtDocuments& other) {
  if (!one || !other || one->in_any_order != other->in_any_order ||
      one->in_order == other->in_order)
    return;
  throw DataError(fmt::format(
      "{} and {} have the same documents in another order, so their segments do not pair up; sort "
      "them alike",
      one->file, other->file));
}

}  // namespace onmt
