// Keeps the marks of terms and tags whole through a tokenizer that would cut them.

#include <algorithm>
#include <utility>

#include "transforms/base/mark_finder.h"
#include "transforms/tokenizers/tokenizers.h"

namespace onmt {
namespace {

class MarkKeeper final : public Tokenizer {
 public:
  MarkKeeper(std::unique_ptr<Tokenizer> inner, const Tokens& marks)
      : inner_(std::move(inner)), finder_(marks) {
    for (const Side side : kSides) {
      frames_[side] = {inner_->opening(side), inner_->closing(side)};
      cuts_marks_[side] = std::ranges::any_of(marks, [&](const std::string& mark) {
        Tokens tried{"a", mark + '.'};
        inner_->apply(side, tried);
        return std::ranges::count(tried, mark) == 0;
      });
    }
  }

  [[nodiscard]] Tokens opening(Side side) const override { return inner_->opening(side); }
  [[nodiscard]] Tokens closing(Side side) const override { return inner_->closing(side); }

  void segment(Side side, Tokens& tokens, Random* random) override {
    const auto has_mark = [&](const std::string& token) { return !finder_.find(token).empty(); };
    if (!cuts_marks_[side] || std::ranges::none_of(tokens, has_mark)) {
      inner_->segment(side, tokens, random);
      return;
    }
    const Frame& frame = frames_[side];
    finder_.set_apart(tokens);
    rewrite_between_marks(tokens, [&](Tokens& run) {
      inner_->segment(side, run, random);
      run.resize(run.size() - std::min(run.size(), frame.closing.size()));
      run.erase(run.begin(), run.begin() + std::min(std::ssize(frame.opening), std::ssize(run)));
    });
    tokens.insert(tokens.begin(), frame.opening.begin(), frame.opening.end());
    tokens.insert(tokens.end(), frame.closing.begin(), frame.closing.end());
  }

  void reverse(Tokens& target) const override {
    if (cuts_marks_.target) {
      rewrite_between_marks(target, [&](Tokens& run) { inner_->reverse(run); });
    } else {
      inner_->reverse(target);
    }
  }

 private:
  // What the tokenizer adds around each run of text.
  struct Frame {
    Tokens opening;
    Tokens closing;
  };

  template <class Rewrite>
  void rewrite_between_marks(Tokens& tokens, const Rewrite& rewrite) const {
    Tokens run;
    const auto end_run = [&] {
      if (!run.empty()) rewrite(run);
      tokens.insert(tokens.end(), run.begin(), run.end());
      run.clear();
    };
    for (std::string& token : std::exchange(tokens, {})) {
      const bool is_mark = finder_.is_mark(token);
      if (is_mark) end_run();
      (is_mark ? tokens : run).push_back(std::move(token));
    }
    end_run();
  }

  std::unique_ptr<Tokenizer> inner_;
  MarkFinder finder_;
  BothSides<Frame> frames_;
  BothSides<bool> cuts_marks_;
};

}  // namespace

std::unique_ptr<Transform> keeping_marks_whole(std::unique_ptr<Transform> tokenizer,
                                               const Tokens& marks) {
  return std::make_unique<MarkKeeper>(
      std::unique_ptr<Tokenizer>(&dynamic_cast<Tokenizer&>(*tokenizer.release())), marks);
}

}  // namespace onmt
