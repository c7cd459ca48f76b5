#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "onmt/runtime/device.h"
#include "onmt/runtime/distributed/watchdog.h"

// Data-parallel training: what the processes of one run exchange, and how they stop together.
namespace onmt {

// The processes that train one model together. Without a launcher it is this process alone, and MPI
// is not started. The training command owns it, and only the training thread calls it. Every rank
// must call the methods that exchange something, in the same order. They wait for as long as the
// others make progress, and throw RunError on rank 0 if one has failed.
class Ranks {
 public:
  Ranks() = default;
  // Joins the ranks that a launcher has started. Throws UsageError if the options say otherwise.
  explicit Ranks(const RankOptions& options);

  [[nodiscard]] std::size_t rank() const { return self_.rank; }
  [[nodiscard]] std::size_t count() const { return self_.count; }
  // Only the first rank writes files.
  [[nodiscard]] bool is_first() const { return self_.rank == 0; }
  [[nodiscard]] const Neighbours& neighbours() const { return neighbours_; }

  // Sets up this rank's device and connects it to the others'. Throws UsageError unless all have
  // the same kind and type, and no two share a card.
  Device set_up_devices(const DeviceOptions& options);

  // Each rank's value, by rank.
  template <class Value>
    requires std::is_trivially_copyable_v<Value>
  std::vector<Value> gather(const Value& own) {
    std::vector<Value> all(count(), own);
    gather_in_place(std::as_writable_bytes(std::span(all)));
    return all;
  }
  // Returns rank 0's text on every rank.
  std::string broadcast(const std::string& text);
  // Sums a contiguous fp32 vector on the device over all ranks, in place, a bucket at a time.
  void sum(const at::Tensor& values);

  // The signal that has asked any rank to stop, or 0. It then counts as received here too.
  int agree_on_stop();
  // Runs this rank's part of a job, and throws Interrupted on all ranks or on none.
  void run_share(const std::function<void()>& work);
  // Runs work that comes before a run_share. If this rank is interrupted in it, the other ranks
  // learn of that in their run_share.
  void agree_if_interrupted(const std::function<void()>& work);

  // From now on, another rank's failure leaves rank 0 the time to save.
  void leave_time_to_save();
  // Runs everything that a rank does. If there are several ranks, an exception ends them all, with
  // its message.
  void run_to_end(const std::function<void()>& work);

 private:
  void connect(const Device& device);
  void prepare_sums(at::Device device);
  void sum_bucket(const at::Tensor& bucket) const;
  void gather_in_place(std::span<std::byte> all);
  void throw_if_failed() const;
  // `limit` is for an operation that all ranks are known to have reached.
  void await(const network::Poll& poll, std::optional<Watchdog::Clock::duration> limit = {}) const;

  network::Membership self_;
  Neighbours neighbours_;
  std::int64_t timeout_seconds_ = 0;
  SumType sum_type_ = SumType::fp32;
  Watchdog::Clock::duration patience_{};
  // An operation that was given up may still write to these.
  std::vector<std::byte> buffer_;
  at::Tensor summed_;
  at::Tensor rounded_;  // A bucket in bf16, if gradients are summed in that type.
  std::unique_ptr<Watchdog> watchdog_;
};

}  // namespace onmt
