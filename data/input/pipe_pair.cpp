#include "data/input/pipe_pair.h"

#include <algorithm>
#include <array>
#include <deque>
#include <utility>

namespace onmt {
namespace {

constexpr std::size_t kMostBytesAhead = 16 << 20;

struct Pipe {
  File file;
  std::deque<char> ahead;
  bool has_ended = false;

  [[nodiscard]] bool is_ready() const { return !ahead.empty() || has_ended || file.is_ready(); }

  void read_ahead() {
    std::array<char, 1 << 16> buffer{};
    const std::size_t count = file.read_some(buffer);
    ahead.insert(ahead.end(), buffer.data(), buffer.data() + count);
    has_ended = count == 0;
  }
};

class PipeSource final : public ByteSource {
 public:
  PipeSource(std::shared_ptr<Pipe> own, std::shared_ptr<Pipe> other)
      : own_(std::move(own)), other_(std::move(other)) {}

  std::size_t read_some(std::span<char> buffer) override {
    while (!is_ready() && !other_->has_ended && other_->ahead.size() < kMostBytesAhead) {
      own_->file.wait_with(other_->file);
      if (other_->file.is_ready()) other_->read_ahead();
    }
    std::deque<char>& ahead = own_->ahead;
    if (ahead.empty()) return own_->has_ended ? 0 : own_->file.read_some(buffer);
    const auto count = std::min(std::ssize(buffer), std::ssize(ahead));
    std::copy_n(ahead.begin(), count, buffer.begin());
    ahead.erase(ahead.begin(), ahead.begin() + count);
    return static_cast<std::size_t>(count);
  }

  [[nodiscard]] bool is_ready() const override { return own_->is_ready(); }
  [[nodiscard]] double share_read() const override { return 0; }

 private:
  std::shared_ptr<Pipe> own_;
  std::shared_ptr<Pipe> other_;
};

}  // namespace

BothSides<std::unique_ptr<ByteSource>> read_together(BothSides<File> pipes) {
  const auto source = std::make_shared<Pipe>(Pipe{.file = std::move(pipes.source)});
  const auto target = std::make_shared<Pipe>(Pipe{.file = std::move(pipes.target)});
  return {std::make_unique<PipeSource>(source, target),
          std::make_unique<PipeSource>(target, source)};
}

}  // namespace onmt
