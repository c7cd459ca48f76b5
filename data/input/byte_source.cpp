#include "data/input/byte_source.h"

#include <algorithm>
#include <utility>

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

}  // namespace onmt
