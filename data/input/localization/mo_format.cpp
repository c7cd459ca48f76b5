#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "data/input/localization/catalog_reader.h"
#include "data/input/unpacker_process.h"

// Reads a compiled gettext catalogue: a header, two tables of lengths and offsets, and the strings.
namespace onmt {
namespace {

constexpr std::uint32_t kMoMagic = 0x950412de;

// The tables point all over the file, so a pipe or an archive's member is copied to the disk first.
File open_seekable(const Path& path) {
  if (file_holding(path) == path && !is_read_once(path)) return File::open(path);
  const NamedSource source = open_source(path);
  File copy = File::nameless(std::filesystem::temp_directory_path());
  std::string part(kSampleBytes, '\0');
  while (const std::size_t count = source.bytes->read_some(part)) copy.write({part.data(), count});
  return copy;
}

class HeldBytes final : public ByteSource {
 public:
  explicit HeldBytes(std::string_view bytes) : rest_(bytes) {}

  std::size_t read_some(std::span<char> buffer) override {
    const std::size_t count = rest_.copy(buffer.data(), buffer.size());
    rest_.remove_prefix(count);
    return count;
  }
  [[nodiscard]] bool is_ready() const override { return true; }
  [[nodiscard]] double share_read() const override { return 0; }

 private:
  std::string_view rest_;
};

class MoReader final : public CatalogReader {
 public:
  explicit MoReader(const CorpusInput& input)
      : CatalogReader(input),
        name_(input.files.at(0).string()),
        file_(open_seekable(input.files.at(0))),
        size_(file_.size()),
        format_(input.text) {
    is_big_endian_ = size_ >= 4 && number_at(0) != kMoMagic;
    if (size_ < 4 || number_at(0) != kMoMagic) {
      throw DataError(
          fmt::format("{} is no compiled gettext catalogue; unpack it if it is compressed, and "
                      "give a PO file as path_po",
                      name_));
    }
    const std::uint64_t revision = number_at(4);
    if (revision >> 16U > 1)
      throw DataError(
          fmt::format("{} is of a newer kind of MO file; convert it with msgunfmt", name_));
    count_ = number_at(8);
    tables_ = {number_at(12), number_at(16)};
    system_dependent_ = (revision & 0xffffU) > 0 ? number_at(36) : 0;
    require_within(tables_.source, 8 * count_);
    require_within(0, 8 * system_dependent_);
  }

  [[nodiscard]] double share_read() const override {
    return static_cast<double>(next_) / static_cast<double>(count_ + system_dependent_ + 1);
  }

 protected:
  std::optional<CatalogMessage> read_message() override {
    if (next_ == count_ + system_dependent_) return std::nullopt;
    const std::uint64_t index = next_++;
    CatalogMessage message{.line = next_, .originals = {""}, .translations = {""}};
    if (index >= count_) {
      message.drop_reason = kSystemDependent;
      return message;
    }
    BothSides<std::string> texts;
    for (const Side side : kSides) {
      const std::uint64_t entry = tables_[side] + (8 * index);
      const std::uint64_t length = number_at(entry);
      const std::uint64_t offset = number_at(entry + 4);
      require_within(offset, length);
      if (length > kMaxLineBytes) {
        refuse_unless_skipped(fmt::format(
            "it is longer than the limit of {} bytes; set on_invalid to skip it", kMaxLineBytes));
        message.drop_reason = kOverlongLine;
        return message;
      }
      texts[side] = file_.read_at(offset, length);
    }
    if (texts.source.empty() && format_.encoding.empty())
      format_.encoding = catalog_charset(texts.target);
    const std::size_t context = texts.source.find('\x04');
    message.has_context = context != std::string::npos;
    message.originals = decode_forms(texts.source.substr(context + 1), message);
    message.translations = decode_forms(texts.target, message);
    return message;
  }

 private:
  void require_within(std::uint64_t offset, std::uint64_t bytes) const {
    if (offset + bytes > size_)
      throw DataError(
          fmt::format("{} points beyond its end, so it is damaged or cut short", name_));
  }

  [[nodiscard]] std::uint64_t number_at(std::uint64_t offset) const {
    require_within(offset, 4);
    std::string bytes = file_.read_at(offset, 4);
    if (!is_big_endian_) std::ranges::reverse(bytes);
    std::uint64_t number = 0;
    for (const char byte : bytes) number = (number << 8U) | static_cast<unsigned char>(byte);
    return number;
  }

  void refuse_unless_skipped(std::string_view fault) const {
    if (format_.on_invalid == OnInvalid::error)
      throw DataError(fmt::format("{}, entry {}: {}", name_, next_, fault));
  }

  [[nodiscard]] std::string decode(std::string_view bytes, CatalogMessage& message) const {
    if (is_valid_utf8(bytes)) return std::string(bytes);
    const DecodedSource source =
        decode_text(std::make_unique<HeldBytes>(bytes), format_.encoding, name_);
    std::string text;
    std::string part(4096, '\0');
    while (const std::size_t count = source.text->read_some(part)) text.append(part, 0, count);
    if (is_valid_utf8(text)) return text;
    refuse_unless_skipped("the text is " + explain_invalid_text(source.encoding));
    message.was_repaired = true;
    return repair_utf8(text);
  }

  // A zero byte separates the plural forms.
  [[nodiscard]] Tokens decode_forms(std::string_view bytes, CatalogMessage& message) const {
    Tokens forms;
    for (std::size_t begin = 0; begin <= bytes.size();) {
      const std::size_t end = std::min(bytes.find('\0', begin), bytes.size());
      if (forms.size() == kMostPluralForms)
        throw DataError(
            fmt::format("{}, entry {}: it has more than {} plural forms, so it is damaged", name_,
                        next_, kMostPluralForms));
      forms.push_back(decode(bytes.substr(begin, end - begin), message));
      begin = end + 1;
    }
    return forms;
  }

  std::string name_;
  File file_;
  std::uint64_t size_;
  TextFormat format_;
  bool is_big_endian_ = false;
  std::uint64_t count_ = 0;
  std::uint64_t system_dependent_ = 0;  // Further messages, which hold macros such as PRIu64.
  BothSides<std::uint64_t> tables_;
  std::uint64_t next_ = 0;
};

}  // namespace

const CorpusFormat& mo_format() {
  static const CorpusFormat format{
      .name = "mo",
      .path_options = {option_kinds::path("path_mo", "", "Instead, a compiled gettext catalogue.")},
      .uses_languages = true,
      .before_line = ", entry ",
      .open = open_reader<MoReader>};
  return format;
}

}  // namespace onmt
