#include "onmt/runtime/progress.h"

#include <atomic>

namespace onmt {
namespace {

std::atomic<bool> has_progressed{false};
std::atomic<int> long_works{0};

}  // namespace

void note_progress() {
  has_progressed.store(true, std::memory_order_relaxed);
}

bool take_progress() {
  return has_progressed.exchange(false) || long_works > 0;
}

LongWork::LongWork() {
  ++long_works;
}

LongWork::~LongWork() {
  --long_works;
  note_progress();
}

}  // namespace onmt
