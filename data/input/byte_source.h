#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "data/base/file.h"

// Streams of bytes from files and pipes, unpacked if they are compressed.
namespace onmt {

// How much of a file's start is used to tell its format.
inline constexpr std::size_t kSampleBytes = 1 << 16;

// A stream of bytes: a file or pipe, or what is decoded from one. One thread reads it.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  // Reads what is available, waiting for at least one byte. Returns 0 at the end.
  virtual std::size_t read_some(std::span<char> buffer) = 0;

  // True when read_some is unlikely to wait for a writer.
  [[nodiscard]] virtual bool is_ready() const = 0;

  // How much of the underlying file has been read, from 0 to 1. It stays 0 for a pipe.
  [[nodiscard]] virtual double share_read() const = 0;

  // The memory that unpacking may come to hold. It is known once the first bytes have been read.
  [[nodiscard]] virtual std::uint64_t window_bytes() const { return 0; }
};

struct NamedSource {
  std::string name;  // For messages.
  std::unique_ptr<ByteSource> bytes;
};

NamedSource file_source(File file);

// A source whose start can be looked at before it is read.
class PeekedSource final : public ByteSource {
 public:
  // Reads up to kSampleBytes ahead. On a pipe it waits for the first byte, and after that only
  // while the bytes so far could still become one of the signatures.
  PeekedSource(std::unique_ptr<ByteSource> source, std::span<const std::string_view> signatures);

  // Valid until the first read.
  [[nodiscard]] std::string_view start() const { return start_; }
  void skip(std::size_t bytes) { start_.erase(0, bytes); }

  std::size_t read_some(std::span<char> buffer) override;
  [[nodiscard]] bool is_ready() const override;
  [[nodiscard]] double share_read() const override { return source_->share_read(); }
  [[nodiscard]] std::uint64_t window_bytes() const override { return source_->window_bytes(); }

 private:
  std::unique_ptr<ByteSource> source_;
  std::string start_;
  bool has_ended_ = false;  // A terminal reports its end only once.
};

// The content of a file or pipe, unpacked if its first bytes are those of gzip, zstd or xz. Throws
// DataError for a binary format that it recognises (foreign_files.h). Reading throws DataError if
// the data is damaged or cut short.
//
// libarchive cannot do this: it waits for whole blocks of a live pipe, and has no limit on a
// window.
std::unique_ptr<ByteSource> open_unpacked(NamedSource packed);

}  // namespace onmt
