#include "data/input/encoding.h"

#include <fmt/format.h>
#include <simdutf.h>
#include <unicode/ucnv.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "data/base/errors.h"
#include "data/base/text.h"

namespace onmt {
namespace {

using std::string_view_literals::operator""sv;

constexpr std::string_view kUtf8 = "UTF-8";
constexpr std::array kByteOrderMarks{kByteOrderMark, "\xff\xfe\0\0"sv, "\xff\xfe"sv, "\xfe\xff"sv,
                                     "\0\0\xfe\xff"sv};
constexpr std::array kMarkedEncodings{kUtf8, "UTF-32LE"sv, "UTF-16LE"sv, "UTF-16BE"sv,
                                      "UTF-32BE"sv};

// Returns null for an unknown name. The converter stops at invalid bytes, where ICU would by
// default substitute them.
icu::LocalUConverterPointer open_converter(const std::string& encoding) {
  UErrorCode status = U_ZERO_ERROR;
  icu::LocalUConverterPointer converter(ucnv_open(encoding.c_str(), &status));
  ucnv_setToUCallBack(converter.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr,
                      &status);
  return converter;
}

class ConvertedSource final : public ByteSource {
 public:
  ConvertedSource(std::unique_ptr<ByteSource> bytes, icu::LocalUConverterPointer converter)
      : bytes_(std::move(bytes)), converter_(std::move(converter)) {}

  std::size_t read_some(std::span<char> buffer) override {
    while (text_.empty() && !has_ended_) convert_more();
    const std::size_t count = text_.copy(buffer.data(), buffer.size());
    text_.erase(0, count);
    return count;
  }

  [[nodiscard]] bool is_ready() const override {
    return !text_.empty() || has_ended_ || bytes_->is_ready();
  }
  [[nodiscard]] double share_read() const override { return bytes_->share_read(); }
  [[nodiscard]] std::uint64_t window_bytes() const override { return bytes_->window_bytes(); }

 private:
  void read_more() {
    const std::size_t kept = input_.size();
    input_.resize(kept + kInputBytes);
    input_.resize(kept + bytes_->read_some(std::span(input_).subspan(kept)));
    has_ended_ = input_.size() == kept;
  }

  void convert_more() {
    input_.clear();
    read_more();
    if (is_utf8()) {
      text_ += input_;
      return;
    }
    const char* from = input_.data();
    const char* const end = from + input_.size();
    for (UErrorCode status = U_INVALID_CHAR_FOUND; U_FAILURE(status) != 0;) {
      status = U_ZERO_ERROR;
      char16_t* to = units_.data();
      ucnv_toUnicode(converter_.getAlias(), &to, to + units_.size(), &from, end, nullptr,
                     static_cast<UBool>(has_ended_), &status);
      append_units(static_cast<std::size_t>(to - units_.data()));
      if (U_FAILURE(status) != 0 && status != U_BUFFER_OVERFLOW_ERROR) text_ += kNeverUtf8;
    }
  }

  // Whether the file is UTF-8 although another encoding was named, as happens when the files of a
  // recipe differ. The kInputBytes from the first byte beyond ASCII decide, or on a pipe that has
  // paused, the whole lines among them. Text in another encoding is almost never valid UTF-8, apart
  // from a character or two in a multi-byte encoding.
  bool is_utf8() {
    if (is_utf8_ || ucnv_getMinCharSize(converter_.getAlias()) > 1) return is_utf8_ == true;
    const auto is_beyond_ascii = [](unsigned char byte) { return byte >= 0x80; };
    const auto first =
        static_cast<std::size_t>(std::ranges::find_if(input_, is_beyond_ascii) - input_.begin());
    if (first == input_.size()) return false;
    while (!has_ended_ && input_.size() < first + kInputBytes &&
           (bytes_->is_ready() || input_.find_first_of("\r\n", first) == std::string::npos))
      read_more();
    std::string_view sample = std::string_view(input_).substr(first, kInputBytes);
    sample = sample.substr(0, simdutf::trim_partial_utf8(sample.data(), sample.size()));
    const int enough = ucnv_getMaxCharSize(converter_.getAlias()) == 1 ? 2 : 8;
    return is_utf8_.emplace(std::ranges::count_if(sample, is_beyond_ascii) >= enough &&
                            is_valid_utf8(sample));
  }

  void append_units(std::size_t count) {
    const std::size_t kept = text_.size();
    text_.resize(kept + (3 * count));
    const std::size_t added = simdutf::convert_utf16_to_utf8(units_.data(), count, &text_[kept]);
    text_.resize(kept + added);
    if (added == 0 && count > 0) text_ += kNeverUtf8;
  }

  static constexpr char kNeverUtf8 = '\xff';
  static constexpr std::size_t kInputBytes = 1 << 14;

  std::unique_ptr<ByteSource> bytes_;
  icu::LocalUConverterPointer converter_;
  std::string input_;  // Less than three times kInputBytes.
  std::vector<char16_t> units_ =
      std::vector<char16_t>(12 * kInputBytes);  // Never full, so no surrogate pair is cut.
  std::string text_;
  bool has_ended_ = false;
  std::optional<bool> is_utf8_;
};

// UTF-16 without a mark can pass for UTF-8, with a control character beside each letter.
std::string_view unmarked_utf16(std::string_view start) {
  std::array<std::size_t, 2> controls{};  // At even and at odd offsets.
  for (std::size_t at = 0; at < start.size(); ++at) {
    const auto byte = static_cast<unsigned char>(start[at]);
    if (byte < ' ' && byte != '\n' && byte != '\r') ++controls[at % 2];
  }
  const auto [fewer, more] = std::minmax(controls[0], controls[1]);
  // Tables have many tabs, so those count only when they fill the file, as in Devanagari.
  const auto tabs = static_cast<std::size_t>(std::ranges::count(start, '\t'));
  const std::size_t share = tabs > more / 2 ? 3 : 20;
  if (more < 3 || more < 2 * fewer || share * more < start.size()) return {};
  // In UTF-16 a space or a line feed has a NUL beside it.
  const bool is_little_endian = controls[1] > controls[0];
  for (std::size_t at = 0; at + 1 < start.size(); at += 2) {
    const char low = start[is_little_endian ? at : at + 1];
    if ((low == '\n' || low == ' ') && start[is_little_endian ? at + 1 : at] == '\0') {
      return is_little_endian ? "UTF-16LE" : "UTF-16BE";
    }
  }
  // One word with no line end.
  if (2 * more != start.size() || start.find('\t') != std::string_view::npos) return {};
  return is_little_endian ? "UTF-16LE" : "UTF-16BE";
}

std::string declared_in_xml(std::string_view start) {
  if (!start.starts_with("<?xml")) return "";
  std::string_view declaration = start.substr(0, std::min<std::size_t>(start.find("?>"), 200));
  const std::size_t quote = declaration.find_first_of("'\"", declaration.find("encoding"));
  if (quote == std::string_view::npos) return "";
  declaration.remove_prefix(quote + 1);
  const std::string name(declaration.substr(0, declaration.find_first_of("'\"")));
  // We have just read the declaration as ASCII, so one that says UTF-16 or UTF-32 is left over from
  // before the file was converted.
  return ascii_lower_case(name).starts_with("utf") ? "" : name;
}

std::string choose_encoding(PeekedSource& source, const std::string& named) {
  const std::string_view start = source.start();
  for (std::size_t mark = 0; mark < kByteOrderMarks.size(); ++mark) {
    if (!start.starts_with(kByteOrderMarks[mark])) continue;
    source.skip(kByteOrderMarks[mark].size());
    return std::string(kMarkedEncodings[mark]);
  }
  if (const auto utf16 = unmarked_utf16(start); !utf16.empty()) return std::string(utf16);
  const std::string stated = named.empty() ? declared_in_xml(start) : named;
  return stated.empty() ? std::string(kUtf8) : stated;
}

}  // namespace

bool is_known_encoding(const std::string& name) {
  return !name.empty() && open_converter(name).isValid() != 0;
}

DecodedSource decode_text(std::unique_ptr<ByteSource> bytes, const std::string& named,
                          std::string_view name) {
  auto source = std::make_unique<PeekedSource>(std::move(bytes), kByteOrderMarks);
  std::string encoding = choose_encoding(*source, named);
  if (ucnv_compareNames(encoding.c_str(), std::string(kUtf8).c_str()) == 0) {
    return {.text = std::move(source), .encoding = std::string(kUtf8)};
  }
  auto converter = open_converter(encoding);
  if (converter.isNull() != 0) {
    throw DataError(fmt::format("{} declares the unknown encoding '{}'; name its own with encoding",
                                name, encoding));
  }
  return {.text = std::make_unique<ConvertedSource>(std::move(source), std::move(converter)),
          .encoding = std::move(encoding)};
}

std::string explain_invalid_text(std::string_view encoding) {
  return fmt::format(
      "not valid {}; name the file's own with encoding, or set on_invalid to skip or replace",
      encoding);
}

}  // namespace onmt
