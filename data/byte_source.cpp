#include "data/byte_source.h"

#include <fmt/format.h>
#include <zlib.h>

#include <array>
#include <new>
#include <utility>

#include "data/errors.h"

namespace onmt {
namespace {

constexpr std::string_view kGzipMagic = "\x1f\x8b";

struct UnreadableFormat {
  std::string_view magic;
  std::string_view advice;
};

constexpr std::array<UnreadableFormat, 6> kUnreadableFormats{{
    {.magic = "\xff\xfe", .advice = "UTF-16; convert it with iconv -f UTF-16 -t UTF-8"},
    {.magic = "\xfe\xff", .advice = "UTF-16; convert it with iconv -f UTF-16 -t UTF-8"},
    {.magic = "\x28\xb5\x2f\xfd", .advice = "compressed with zstd; unpack it, or use gzip"},
    {.magic = "\xfd\x37zXZ", .advice = "compressed with xz; unpack it, or use gzip"},
    {.magic = "PK\x03\x04", .advice = "a zip archive; unpack it"},
    {.magic = "BZh91AY&SY", .advice = "compressed with bzip2; unpack it, or use gzip"},
}};

// Gives back the bytes that were read to learn the format, then the rest of the file.
class PlainSource final : public ByteSource {
 public:
  PlainSource(File file, std::string start) : file_(std::move(file)), start_(std::move(start)) {}

  std::size_t read_some(std::span<char> buffer) override {
    if (start_.empty()) return file_.read_some(buffer);
    const std::size_t count = start_.copy(buffer.data(), buffer.size());
    start_.erase(0, count);
    return count;
  }

  [[nodiscard]] bool is_ready() const override { return !start_.empty() || file_.is_ready(); }

 private:
  File file_;
  std::string start_;
};

class GzipSource final : public ByteSource {
 public:
  GzipSource(File file, std::string start)
      : name_(file.name()), packed_(std::move(file), std::move(start)) {
    constexpr int kGzipWrapper = 16;
    if (inflateInit2(&stream_, MAX_WBITS + kGzipWrapper) != Z_OK) throw std::bad_alloc();
  }
  GzipSource(const GzipSource&) = delete;
  GzipSource& operator=(const GzipSource&) = delete;
  ~GzipSource() override { inflateEnd(&stream_); }

  std::size_t read_some(std::span<char> buffer) override {
    stream_.next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream_.avail_out = static_cast<uInt>(buffer.size());
    while (stream_.avail_out == buffer.size()) {
      if (stream_.avail_in == 0 && !refill()) {
        if (between_members_) return 0;
        throw DataError(
            fmt::format("{} is cut short: its gzip data ends early; fetch it again", name_));
      }
      // Files joined with cat hold several gzip members.
      if (between_members_) inflateReset(&stream_);
      const int status = inflate(&stream_, Z_NO_FLUSH);
      if (status != Z_OK && status != Z_STREAM_END) {
        throw DataError(fmt::format("{} is damaged (gzip: {}); fetch it again", name_,
                                    stream_.msg != nullptr ? stream_.msg : zError(status)));
      }
      between_members_ = status == Z_STREAM_END;
    }
    return buffer.size() - stream_.avail_out;
  }

  [[nodiscard]] bool is_ready() const override {
    return stream_.avail_in > 0 || packed_.is_ready();
  }

 private:
  bool refill() {
    stream_.next_in = reinterpret_cast<Bytef*>(input_.data());
    stream_.avail_in = static_cast<uInt>(packed_.read_some(input_));
    return stream_.avail_in > 0;
  }

  std::string name_;
  PlainSource packed_;
  std::array<char, 1 << 16> input_{};
  z_stream stream_{};
  bool between_members_ = false;
};

// No magic number holds a line feed, so a first short line on a pipe is never kept waiting.
std::string read_start(File& file) {
  std::string start;
  std::array<char, 16> buffer{};
  while (start.size() < buffer.size() && start.find('\n') == std::string::npos) {
    const std::size_t count = file.read_some(buffer);
    if (count == 0) break;
    start.append(buffer.data(), count);
  }
  return start;
}

}  // namespace

std::unique_ptr<ByteSource> open_byte_source(File file) {
  std::string start = read_start(file);
  if (start.starts_with(kGzipMagic)) {
    return std::make_unique<GzipSource>(std::move(file), std::move(start));
  }
  for (const auto& format : kUnreadableFormats) {
    if (start.starts_with(format.magic)) {
      throw DataError(fmt::format("{} is {}", file.name(), format.advice));
    }
  }
  return std::make_unique<PlainSource>(std::move(file), std::move(start));
}

}  // namespace onmt
