#include "data/input/byte_source.h"

#include <fmt/format.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <new>
#include <utility>
#include <vector>

#include "data/base/errors.h"
#include "data/input/foreign_files.h"

namespace onmt {
namespace {

class FileSource final : public ByteSource {
 public:
  explicit FileSource(File file) : file_(std::move(file)), size_(file_.size()) {}

  std::size_t read_some(std::span<char> buffer) override {
    const std::size_t count = file_.read_some(buffer);
    read_ += count;
    return count;
  }

  [[nodiscard]] bool is_ready() const override { return file_.is_ready(); }

  [[nodiscard]] double share_read() const override {
    return size_ == 0 ? 0 : std::min(static_cast<double>(read_) / static_cast<double>(size_), 1.0);
  }

 private:
  File file_;
  std::uint64_t size_;
  std::uint64_t read_ = 0;
};

using std::string_view_literals::operator""sv;

// What zstd allows by default, and twice what xz -9 needs.
constexpr std::uint64_t kMaxWindowBytes = 128 << 20;

// Runs a library's decoder over a source. Files joined with cat hold several streams.
class Unpacker : public ByteSource {
 public:
  Unpacker(std::unique_ptr<ByteSource> packed, std::string name, std::string_view format)
      : packed_(std::move(packed)), name_(std::move(name)), format_(format) {}
  Unpacker(const Unpacker&) = delete;
  Unpacker& operator=(const Unpacker&) = delete;

  std::size_t read_some(std::span<char> buffer) final {
    while (!(has_ended_ && is_whole_)) {
      if (input_.empty() && !filled_output_ && !has_ended_) {
        input_ = std::span(storage_).first(packed_->read_some(storage_));
        has_ended_ = input_.empty();
      }
      const Step step = unpack(input_, buffer, has_ended_);
      input_ = input_.subspan(step.consumed);
      is_whole_ = step.ends_stream || (is_whole_ && step.consumed == 0);
      filled_output_ = step.produced == buffer.size();
      if (step.produced > 0) return step.produced;
      if (has_ended_ && !is_whole_) {
        throw DataError(
            fmt::format("{} is cut short: its {} data ends early; fetch it again", name_, format_));
      }
    }
    return 0;
  }

  [[nodiscard]] bool is_ready() const final {
    return !input_.empty() || filled_output_ || has_ended_ || packed_->is_ready();
  }
  [[nodiscard]] double share_read() const final { return packed_->share_read(); }
  [[nodiscard]] std::uint64_t window_bytes() const final {
    return decoder_bytes() + packed_->window_bytes();
  }

 protected:
  struct Step {
    std::size_t consumed;
    std::size_t produced;
    bool ends_stream;
  };

  virtual Step unpack(std::span<char> input, std::span<char> output, bool is_last) = 0;
  [[nodiscard]] virtual std::uint64_t decoder_bytes() const { return 0; }

  [[noreturn]] void refuse_as_damaged(std::string_view finding) const {
    throw DataError(fmt::format("{} is damaged ({}: {}); fetch it again", name_, format_, finding));
  }
  [[noreturn]] void refuse_window() const {
    throw DataError(
        fmt::format("{} needs more than the limit of {} MiB to unpack; pipe it through {} -dc",
                    name_, kMaxWindowBytes >> 20U, format_));
  }

 private:
  std::unique_ptr<ByteSource> packed_;
  std::string name_;
  std::string_view format_;
  std::array<char, 1 << 16> storage_{};
  std::span<char> input_;
  bool filled_output_ = false;  // If so, the decoder may hold more output.
  bool is_whole_ = false;
  bool has_ended_ = false;
};

class Gzip final : public Unpacker {
 public:
  Gzip(std::unique_ptr<ByteSource> packed, std::string name)
      : Unpacker(std::move(packed), std::move(name), "gzip") {
    constexpr int kGzipWrapper = 16;
    if (inflateInit2(&stream_, MAX_WBITS + kGzipWrapper) != Z_OK) throw std::bad_alloc();
  }
  ~Gzip() override { inflateEnd(&stream_); }

 protected:
  Step unpack(std::span<char> input, std::span<char> output, bool /*is_last*/) override {
    stream_.next_in = reinterpret_cast<Bytef*>(input.data());
    stream_.avail_in = static_cast<uInt>(input.size());
    stream_.next_out = reinterpret_cast<Bytef*>(output.data());
    stream_.avail_out = static_cast<uInt>(output.size());
    const int status = inflate(&stream_, Z_NO_FLUSH);
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
      refuse_as_damaged(stream_.msg != nullptr ? stream_.msg : zError(status));
    }
    if (status == Z_STREAM_END) inflateReset(&stream_);
    return {input.size() - stream_.avail_in, output.size() - stream_.avail_out,
            status == Z_STREAM_END};
  }

 private:
  z_stream stream_{};
};

class Zstd final : public Unpacker {
 public:
  Zstd(std::unique_ptr<ByteSource> packed, std::string name)
      : Unpacker(std::move(packed), std::move(name), "zstd"), context_(ZSTD_createDCtx()) {
    if (context_ == nullptr) throw std::bad_alloc();
  }
  ~Zstd() override { ZSTD_freeDCtx(context_); }

 protected:
  Step unpack(std::span<char> input, std::span<char> output, bool /*is_last*/) override {
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{output.data(), output.size(), 0};
    const std::size_t status = ZSTD_decompressStream(context_, &to, &from);
    if (ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation) throw std::bad_alloc();
    if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge) refuse_window();
    if (ZSTD_isError(status) != 0) refuse_as_damaged(ZSTD_getErrorName(status));
    return {from.pos, to.pos, status == 0};
  }
  [[nodiscard]] std::uint64_t decoder_bytes() const override { return ZSTD_sizeof_DCtx(context_); }

 private:
  ZSTD_DCtx* context_;
};

class Xz final : public Unpacker {
 public:
  Xz(std::unique_ptr<ByteSource> packed, std::string name)
      : Unpacker(std::move(packed), std::move(name), "xz") {
    if (lzma_stream_decoder(&stream_, kMaxWindowBytes, LZMA_CONCATENATED) != LZMA_OK) {
      throw std::bad_alloc();
    }
  }
  ~Xz() override { lzma_end(&stream_); }

 protected:
  Step unpack(std::span<char> input, std::span<char> output, bool is_last) override {
    stream_.next_in = reinterpret_cast<std::uint8_t*>(input.data());
    stream_.avail_in = input.size();
    stream_.next_out = reinterpret_cast<std::uint8_t*>(output.data());
    stream_.avail_out = output.size();
    const lzma_ret status = lzma_code(&stream_, is_last ? LZMA_FINISH : LZMA_RUN);
    if (status == LZMA_MEM_ERROR) throw std::bad_alloc();
    if (status == LZMA_MEMLIMIT_ERROR) refuse_window();
    if (status != LZMA_OK && status != LZMA_STREAM_END && status != LZMA_BUF_ERROR) {
      refuse_as_damaged("corrupt data");
    }
    return {input.size() - stream_.avail_in, output.size() - stream_.avail_out,
            status == LZMA_STREAM_END};
  }
  [[nodiscard]] std::uint64_t decoder_bytes() const override { return lzma_memusage(&stream_); }

 private:
  lzma_stream stream_{};
};

template <class Decoder>
std::unique_ptr<ByteSource> unpack_with(std::unique_ptr<ByteSource> packed, std::string name) {
  return std::make_unique<Decoder>(std::move(packed), std::move(name));
}

struct Compression {
  std::string_view signature;
  decltype(&unpack_with<Gzip>) unpack = nullptr;
};

constexpr auto kCompressions = std::to_array<Compression>({
    {"\x1f\x8b", unpack_with<Gzip>},
    {"\x28\xb5\x2f\xfd", unpack_with<Zstd>},
    {"\x50\x2a\x4d\x18", unpack_with<Zstd>},  // pzstd's first frame.
    {"\xfd\x37zXZ\0"sv, unpack_with<Xz>},
});

}  // namespace

NamedSource file_source(File file) {
  std::string name = file.name();
  return {.name = std::move(name), .bytes = std::make_unique<FileSource>(std::move(file))};
}

PeekedSource::PeekedSource(std::unique_ptr<ByteSource> source,
                           std::span<const std::string_view> signatures)
    : source_(std::move(source)), start_(kSampleBytes, '\0') {
  std::size_t size = 0;
  const auto is_begun = [&](std::string_view signature) {
    return size < signature.size() && signature.starts_with({start_.data(), size});
  };
  while (!has_ended_ && size < kSampleBytes &&
         (size == 0 || source_->is_ready() || std::ranges::any_of(signatures, is_begun))) {
    const std::size_t count = source_->read_some(std::span(start_).subspan(size));
    size += count;
    has_ended_ = count == 0;
  }
  start_.resize(size);
}

std::size_t PeekedSource::read_some(std::span<char> buffer) {
  if (start_.empty()) return has_ended_ ? 0 : source_->read_some(buffer);
  const std::size_t count = start_.copy(buffer.data(), buffer.size());
  skip(count);
  return count;
}

bool PeekedSource::is_ready() const {
  return !start_.empty() || has_ended_ || source_->is_ready();
}

std::unique_ptr<ByteSource> open_unpacked(NamedSource packed) {
  auto& [name, source] = packed;
  std::vector<std::string_view> awaited{"PK\x03\x04"};
  for (const Compression& format : kCompressions) awaited.push_back(format.signature);
  // Downloads are sometimes packed twice.
  for (int layer = 0; layer <= 2; ++layer) {
    auto peeked = std::make_unique<PeekedSource>(std::move(source), awaited);
    const std::string_view start = peeked->start();
    if (const ForeignFile* foreign = recognize_file(start))
      throw DataError(foreign->describe(name));
    const auto* format = std::ranges::find_if(kCompressions, [&](const Compression& known) {
      return start.starts_with(known.signature);
    });
    if (format == kCompressions.end()) return peeked;
    source = format->unpack(std::move(peeked), name);
  }
  throw DataError(fmt::format("{} is compressed more than twice over; unpack it", name));
}

}  // namespace onmt
