#pragma once

#include <fmt/format.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "onmt/serve/api/call.h"

namespace onmt {

// Something that requests share, such as memory or places in the queue. Nobody waits for it. Any
// thread may call it, and it outlives its leases.
class Allowance {
 public:
  using Lease = std::shared_ptr<void>;  // What was taken comes back when the last copy ends.

  // `name` completes "more than the server's".
  Allowance(std::uint64_t total, std::string name) : total_(total), name_(std::move(name)) {}

  [[nodiscard]] std::uint64_t total() const { return total_; }
  [[nodiscard]] std::uint64_t used() const { return used_; }

  // Throws HttpError: 413 if there can never be so much, and 429 if there is not now.
  [[nodiscard]] Lease take(std::uint64_t amount) {
    if (amount > total_)
      throw HttpError(
          413, fmt::format("the request needs more than the server's {}; send it in parts", name_));
    std::uint64_t before = used_;
    do {  // NOLINT(cppcoreguidelines-avoid-do-while): the exchange reloads `before`.
      if (before + amount > total_)
        throw HttpError(429, fmt::format("the server's {} is full; try again", name_));
    } while (!used_.compare_exchange_weak(before, before + amount));
    return {this, [amount](Allowance* self) { self->used_ -= amount; }};
  }

 private:
  std::uint64_t total_;
  std::string name_;
  std::atomic<std::uint64_t> used_ = 0;
};

}  // namespace onmt
