#pragma once

// Signs of life, by which the other ranks tell a slow process from one that hangs.
namespace onmt {

// Any thread may call it, and long computations call it often.
void note_progress();

// Whether that was called since the last call of this, or a LongWork exists.
bool take_progress();

// Covers work that takes as long as it takes, such as preprocessing or a save.
class LongWork {
 public:
  LongWork();
  LongWork(const LongWork&) = delete;
  LongWork& operator=(const LongWork&) = delete;
  ~LongWork();
};

}  // namespace onmt
