#include "onmt/ops/base/pending_sum.h"

#include <ATen/ops/stack.h>

#include <vector>

namespace onmt::ops {

PendingSum& PendingSum::operator+=(const PendingSum& other) {
  known_ += other.known_;
  if (other.unread_.defined())
    unread_ = unread_.defined() ? unread_.add(other.unread_) : other.unread_;
  return *this;
}

void PendingSum::fetch(std::initializer_list<PendingSum*> sums) {
  std::vector<at::Tensor> unread;
  for (const PendingSum* sum : sums) {
    if (sum->unread_.defined()) unread.push_back(sum->unread_);
  }
  if (unread.empty()) return;
  const at::Tensor fetched = at::stack(unread).cpu();
  const auto* value = fetched.const_data_ptr<double>();
  for (PendingSum* sum : sums) {
    if (sum->unread_.defined()) *sum = PendingSum(sum->known_ + *value++);
  }
}

double PendingSum::read() const {
  return known_ + (unread_.defined() ? unread_.item<double>() : 0);
}

}  // namespace onmt::ops
