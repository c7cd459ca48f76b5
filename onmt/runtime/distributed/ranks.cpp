#include "onmt/runtime/distributed/ranks.h"

#include <ATen/ops/from_blob.h>
#include <ATen/ops/zeros.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>
#include <future>
#include <map>

#include "data/base/checksum.h"
#include "data/base/errors.h"
#include "onmt/log/log.h"
#include "onmt/runtime/distributed/launch.h"
#include "onmt/runtime/distributed/nccl.h"
#include "onmt/runtime/long_work.h"

namespace onmt {
namespace {

using Clock = Watchdog::Clock;

// Floats in one operation. MPI takes a buffer of that size from the heap; NCCL takes none.
constexpr std::int64_t kHostBucket = 1 << 20;
constexpr std::int64_t kCardBucket = 1 << 26;
// In bf16 a bucket needs a copy, which is kept for the whole run.
constexpr std::int64_t kRoundedCardBucket = 1 << 23;

struct Whereabouts {
  std::array<char, HOST_NAME_MAX + 1> host{};
  cpu_set_t cores{};

  static Whereabouts own() {
    Whereabouts own;
    ::gethostname(own.host.data(), own.host.size() - 1);
    ::sched_getaffinity(0, sizeof(own.cores), &own.cores);
    return own;
  }
};

Neighbours neighbours_of(std::size_t rank, const std::vector<Whereabouts>& all) {
  Neighbours neighbours{.count = 0, .on_same_cores = 0};
  for (std::size_t other = 0; other < all.size(); ++other) {
    if (all[other].host != all[rank].host) continue;
    if (other == rank) neighbours.index = neighbours.count;
    ++neighbours.count;
    if (CPU_EQUAL(&all[other].cores, &all[rank].cores)) ++neighbours.on_same_cores;
  }
  return neighbours;
}

// Runs a call that waits for all ranks and cannot be polled, and ends the process if it takes too
// long. It allows at least a minute, because a cluster takes a while to load a program and wake its
// GPUs.
void within_timeout(std::int64_t timeout, std::string_view event,
                    const std::function<void()>& work) {
  const std::chrono::seconds limit(std::max<std::int64_t>(timeout, 60));
  std::future<void> guard;
  std::promise<void> done;  // Destroyed first, which wakes the guard.
  guard = std::async(std::launch::async, [limit, event, finished = done.get_future()] {
    if (finished.wait_for(limit) == std::future_status::ready) return;
    log::error(fmt::format("not all ranks {} within {} s; check the machines, or raise timeout",
                           event, limit.count()));
    std::_Exit(1);
  });
  work();
}

}  // namespace

Ranks::Ranks(const RankOptions& options)
    : timeout_seconds_(options.timeout_seconds), sum_type_(options.sum_type) {
  const std::size_t launched = find_launch().count;
  if (launched == 1) {
    if (sum_type_ != SumType::fp32) log::warning("gradient_sum_dtype has no effect with one rank");
    return;
  }
  if (options.world_size.value_or(launched) != launched) {
    throw UsageError(
        fmt::format("world_size is {}, but the launcher has started {} ranks; make them agree, or "
                    "remove world_size",
                    options.world_size.value_or(0), launched));
  }
  // A silent rank is given three quarters of the timeout. The rest is for ending all ranks.
  patience_ = std::chrono::milliseconds(options.timeout_seconds * 750);
  std::vector<Whereabouts> all;
  within_timeout(options.timeout_seconds, "started", [&] {
    self_ = network::start();
    all = gather(Whereabouts::own());
  });
  if (self_.count != launched) {
    throw UsageError(fmt::format(
        "the launcher has started {} ranks, but MPI has joined only {}; use srun --mpi=pmix, or {}",
        launched, self_.count, network::launcher().string()));
  }
  neighbours_ = neighbours_of(self_.rank, all);
  std::vector<std::string> hosts;
  hosts.reserve(all.size());
  for (const Whereabouts& rank : all) hosts.emplace_back(rank.host.data());
  watchdog_ = std::make_unique<Watchdog>(self_, std::move(hosts), patience_);
  log::info("Ranks: {}, of which {} on this machine", count(), neighbours_.count);
}

Device Ranks::set_up_devices(const DeviceOptions& options) {
  if (count() == 1) return set_up_device(options);
  const LongWork starting;
  Device device;
  within_timeout(timeout_seconds_, "started their devices", [&] {
    device = set_up_device(options, neighbours_);
    connect(device);
  });
  return device;
}

void Ranks::connect(const Device& device) {
  struct Summary {
    bool is_gpu;
    c10::ScalarType type;
    std::uint64_t card;
  };
  const auto all =
      gather(Summary{device.place.is_cuda(), device.compute_type, checksum(device.identity)});
  std::map<std::uint64_t, std::size_t> users;
  // The others wait below for rank 0's verdict.
  for (std::size_t other = 0; is_first() && other < count(); ++other) {
    if (all[other].is_gpu != all[0].is_gpu || all[other].type != all[0].type) {
      throw UsageError(
          fmt::format("ranks 0 and {} have different kinds of device; set device and model_dtype "
                      "to what all have",
                      other));
    }
    if (const auto [user, is_new] = users.emplace(all[other].card, other);
        all[other].is_gpu && !is_new) {
      throw UsageError(fmt::format(
          "ranks {} and {} have the same GPU; start one rank for each GPU, or use -device cpu",
          user->second, other));
    }
  }
  const std::string id = broadcast(is_first() && all[0].is_gpu ? nccl::make_id() : "");
  if (all[0].is_gpu) nccl::start(id, self_);
  prepare_sums(device.place);
}

void Ranks::prepare_sums(at::Device device) {
  if (device.is_cpu()) {
    if (sum_type_ == SumType::fp32) return;
    // It is outside the tensors' pool, in the memory that is set aside for MPI.
    const auto bits = std::make_shared<std::vector<std::uint16_t>>(kHostBucket);
    rounded_ = at::from_blob(bits->data(), {kHostBucket}, [bits](void* /*data*/) {}, at::kBFloat16);
    return;
  }
  const at::TensorOptions on_card(device);
  if (sum_type_ == SumType::bf16)
    rounded_ = at::zeros({kRoundedCardBucket}, on_card.dtype(at::kBFloat16));
  // NCCL connects and allocates at its first sum, and has other buffers for small sums than for
  // large ones. Later the card may be full, and running out there would end the run.
  for (const std::int64_t size : {kRoundedCardBucket, std::int64_t{1}})
    sum(at::zeros({size}, on_card));
  summed_.reset();
}

void Ranks::throw_if_failed() const {
  if (const auto failure = watchdog_ ? watchdog_->failure() : std::nullopt)
    throw RunError(failure->message);
}

void Ranks::await(const network::Poll& poll, std::optional<Clock::duration> limit) const {
  // MPI moves data only while it is polled, but a long wait should leave the core to others.
  constexpr std::chrono::milliseconds kBusy(50);
  constexpr std::chrono::microseconds kPause(100);
  Clock::duration waited{};
  for (Clock::time_point before = Clock::now(); !poll();) {
    note_progress();
    throw_if_failed();
    // Time in suspension does not count.
    const Clock::time_point now = Clock::now();
    waited += std::min<Clock::duration>(now - std::exchange(before, now), kBusy);
    if (limit && waited > *limit) {
      throw RunError(
          "summing the gradients has stalled, though every rank answers. Run the command again to "
          "continue; if the network is only slow, raise timeout");
    }
    waited < kBusy ? std::this_thread::yield() : std::this_thread::sleep_for(kPause);
  }
  note_progress();
}

void Ranks::gather_in_place(std::span<std::byte> all) {
  if (count() == 1) return;
  throw_if_failed();
  buffer_.assign(all.begin(), all.end());
  await(network::all_gather(buffer_));
  std::ranges::copy(buffer_, all.begin());
}

std::string Ranks::broadcast(const std::string& text) {
  if (count() == 1) return text;
  const std::size_t size = gather(text.size())[0];
  buffer_.resize(size);
  if (is_first()) std::memcpy(buffer_.data(), text.data(), size);
  await(network::broadcast_from_first(buffer_));
  std::string received(size, '\0');
  std::memcpy(received.data(), buffer_.data(), size);
  return received;
}

void Ranks::sum_bucket(const at::Tensor& bucket) const {
  const auto size = static_cast<std::size_t>(bucket.numel());
  network::Poll poll;
  if (!bucket.is_cpu()) {
    poll = nccl::sum(bucket);
  } else if (bucket.scalar_type() == at::kFloat) {
    poll = network::sum({bucket.data_ptr<float>(), size});
  } else {
    poll = network::sum_bf16({static_cast<std::uint16_t*>(bucket.data_ptr()), size});
  }
  // The limit is a little longer than the watchdog's, whose message can name the rank.
  await(poll, patience_ * 6 / 5);
}

void Ranks::sum(const at::Tensor& values) {
  if (count() == 1) return;
  summed_ = values;
  try {
    if (!rounded_.defined()) {
      for (const at::Tensor& bucket : values.split(values.is_cpu() ? kHostBucket : kCardBucket))
        sum_bucket(bucket);
      return;
    }
    for (const at::Tensor& bucket : values.split(rounded_.numel())) {
      const at::Tensor copy = rounded_.narrow(0, 0, bucket.numel()).copy_(bucket);
      sum_bucket(copy);
      bucket.copy_(copy);
    }
  } catch (const RunError&) {
    nccl::stop();
    throw;
  }
}

int Ranks::agree_on_stop() {
  const int signal = std::ranges::max(gather(stop_signal()));
  // The watchdog interrupts work as a signal would.
  throw_if_failed();
  if (signal != 0) ask_to_stop(signal);
  return signal;
}

void Ranks::agree_if_interrupted(const std::function<void()>& work) {
  try {
    work();
  } catch (const Interrupted&) {
    agree_on_stop();
    throw;
  }
}

void Ranks::run_share(const std::function<void()>& work) {
  agree_if_interrupted(work);
  if (count() > 1 && agree_on_stop() != 0) throw Interrupted();
}

void Ranks::leave_time_to_save() {
  if (watchdog_) watchdog_->leave_time_to_save();
}

void Ranks::run_to_end(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception&) {
    if (!watchdog_) throw;
    watchdog_->end(current_failure());
  }
  if (!watchdog_) return;
  watchdog_->finish();
  within_timeout(timeout_seconds_, "ended", [] {
    nccl::stop();
    network::finish();
  });
}

}  // namespace onmt
