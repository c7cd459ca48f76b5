#include "onmt/documents/formats/common/source_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "data/base/errors.h"
#include "data/base/text.h"
#include "data/input/encoding.h"

namespace onmt {
namespace {

class DocumentBytes final : public ByteSource {
 public:
  explicit DocumentBytes(std::string_view bytes) : bytes_(bytes) {}

  std::size_t read_some(std::span<char> buffer) override {
    const std::size_t count = bytes_.copy(buffer.data(), buffer.size());
    bytes_.remove_prefix(count);
    return count;
  }
  [[nodiscard]] bool is_ready() const override { return true; }
  [[nodiscard]] double share_read() const override { return 0; }

 private:
  std::string_view bytes_;
};

// The end of the text starts no line, unless the text is empty.
std::vector<std::size_t> find_line_starts(std::string_view text) {
  std::vector<std::size_t> starts{0};
  for (std::size_t at = 1; at < text.size(); ++at) {
    if (text[at - 1] == '\n' || (text[at - 1] == '\r' && text[at] != '\n')) starts.push_back(at);
  }
  return starts;
}

}  // namespace

void check_document_size(std::size_t bytes, std::string_view name) {
  if (bytes <= kMostDocumentBytes) return;
  throw DataError(fmt::format("{} is larger than the limit of {} MiB; split it", name,
                              kMostDocumentBytes >> 20));
}

void refuse_document(std::string_view name, std::size_t line, std::string_view cause) {
  throw DataError(fmt::format("{}, line {}: {}", name, line, cause));
}

std::string explain_excess_depth() {
  return fmt::format("the nesting is deeper than the limit of {} levels", kMostDocumentDepth);
}

std::string decode_document(std::string_view bytes, std::string_view name,
                            const std::string& encoding) {
  const DecodedSource decoded = decode_text(std::make_unique<DocumentBytes>(bytes), encoding, name);
  std::string text;
  text.reserve(bytes.size());
  std::string part(kSampleBytes, '\0');
  while (const std::size_t count = decoded.text->read_some(part)) text.append(part, 0, count);
  if (is_valid_utf8(text) && text.find('\0') == std::string::npos) return text;

  const std::size_t fault = repair_utf8(text, std::string_view("\0", 1)).find('\0');
  refuse_document(name, find_line_starts(std::string_view(text).substr(0, fault + 1)).size(),
                  text[fault] == '\0'
                      ? "there is a NUL byte, so this is not a text file; check input_format"
                      : fmt::format("the text is not valid {}; name the file's own with encoding",
                                    decoded.encoding));
}

std::string apply_edits(std::string_view text, std::vector<TextEdit> edits) {
  std::ranges::stable_sort(edits, {}, [](const TextEdit& edit) { return edit.range.begin; });
  std::string result;
  result.reserve(text.size());
  std::size_t done = 0;
  for (const TextEdit& edit : edits) {
    result.append(text.substr(done, edit.range.begin - done)).append(edit.replacement);
    done = edit.range.end;
  }
  result.append(text.substr(done));
  return result;
}

SourceText::SourceText(const DocumentSource& source, const std::string& declared_encoding)
    : name_(source.name),
      text_(decode_document(source.bytes, source.name,
                            source.encoding.empty() ? declared_encoding : source.encoding)),
      other_bytes_(text_ == source.bytes ? "" : source.bytes),
      has_byte_order_mark_(source.bytes.starts_with(kByteOrderMark) ||
                           source.bytes.starts_with("\xff\xfe") ||
                           source.bytes.starts_with("\xfe\xff")),
      line_starts_(find_line_starts(text_)) {}

std::string_view SourceText::text(TextRange range) const {
  return text().substr(range.begin, range.end - range.begin);
}

std::string_view SourceText::newline() const {
  const std::string_view end = text({line(1).end, line_count() > 1 ? line(2).begin : text_.size()});
  return end.empty() ? "\n" : end;
}

TextRange SourceText::line(std::size_t number) const {
  TextRange range{line_starts_.at(number - 1),
                  number < line_count() ? line_starts_[number] : text_.size()};
  if (text(range).ends_with('\n')) --range.end;
  if (text(range).ends_with('\r')) --range.end;
  return range;
}

std::size_t SourceText::line_at(std::size_t offset) const {
  return static_cast<std::size_t>(std::ranges::upper_bound(line_starts_, offset) -
                                  line_starts_.begin());
}

std::string SourceText::place_of(std::size_t offset) const {
  return fmt::format("line {}", line_at(offset));
}

void SourceText::refuse(std::size_t offset, std::string_view cause) const {
  refuse_document(name_, line_at(offset), cause);
}

std::string SourceText::edited(std::vector<TextEdit> edits) const {
  if (edits.empty()) return other_bytes_.empty() ? text_ : other_bytes_;
  return std::string(has_byte_order_mark_ ? kByteOrderMark : "") +
         apply_edits(text_, std::move(edits));
}

}  // namespace onmt
