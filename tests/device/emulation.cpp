#include "tests/device/emulation.h"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <memory>
#include <stdexcept>
#include <vector>

namespace onmt::test::emulation {

int running_thread = 0;

namespace {

using ops::cuda::kWarp;

enum class State : std::uint8_t { ready, at_shuffle, at_warp_barrier, at_barrier, done };

// Where a fibre or the scheduler goes on. swapcontext would make a system call at each switch, so
// it only starts a fibre.
struct Continuation {
  std::array<void*, 5> registers{};
};

[[noreturn, gnu::noipa]] void jump_to(Continuation& next) {
  __builtin_longjmp(next.registers.data(), 1);
}

[[gnu::noipa]] void switch_over(Continuation& own, Continuation& next) {
  if (__builtin_setjmp(own.registers.data()) == 0) jump_to(next);
}

struct Fibre {
  std::vector<char> stack = std::vector<char>(std::size_t{64} << 10U);
  Continuation continuation;
  State state = State::done;
  std::uint32_t offered = 0;  // In a shuffle.
  std::uint32_t received = 0;
  int partner = 0;
};

struct Block {
  Continuation scheduler;
  std::vector<std::unique_ptr<Fibre>> fibres;
  const std::function<void()>* body = nullptr;

  static Block& instance() {
    static Block block;
    return block;
  }
  Fibre& at(int thread) { return *fibres[static_cast<std::size_t>(thread)]; }
};

void pause(State state) {
  Block& block = Block::instance();
  Fibre& own = block.at(running_thread);
  own.state = state;
  switch_over(own.continuation, block.scheduler);
}

[[noreturn]] void serve() {
  for (;;) {
    pause(State::done);
    (*Block::instance().body)();
  }
}

[[gnu::noipa]] void add_fibre(Block& block) {
  running_thread = static_cast<int>(block.fibres.size());
  Fibre& fibre = *block.fibres.emplace_back(std::make_unique<Fibre>());
  ucontext_t start{};
  ::getcontext(&start);
  start.uc_stack.ss_sp = fibre.stack.data();
  start.uc_stack.ss_size = fibre.stack.size();
  ::makecontext(&start, serve, 0);
  if (__builtin_setjmp(block.scheduler.registers.data()) == 0) ::setcontext(&start);
}

// Runs a warp until all of its threads are at the block's barrier or done, and returns which.
State run_warp(Block& block, int first, bool is_reversed) {
  for (;;) {
    for (int lane = 0; lane < kWarp; ++lane) {
      running_thread = first + (is_reversed ? kWarp - 1 - lane : lane);
      Fibre& fibre = block.at(running_thread);
      if (fibre.state != State::done) switch_over(block.scheduler, fibre.continuation);
    }
    const State state = block.at(first).state;
    for (int thread = first; thread < first + kWarp; ++thread) {
      Fibre& fibre = block.at(thread);
      if (fibre.state != state) throw std::logic_error("a warp's threads wait at different places");
      if (state == State::at_shuffle) fibre.received = block.at(fibre.partner).offered;
    }
    if (state == State::at_barrier || state == State::done) return state;
  }
}

}  // namespace

Faults& planted_faults() {
  static Faults faults;
  return faults;
}

std::set<std::string>& barriers_seen() {
  static std::set<std::string> seen;
  return seen;
}

std::set<std::string_view>& kernels_seen() {
  static std::set<std::string_view> seen;
  return seen;
}

void run_block(int block_index, int threads, const std::function<void()>& body) {
  Block& block = Block::instance();
  // After an exception, fibres are stranded in the middle of a kernel.
  if (!std::ranges::all_of(block.fibres,
                           [](const auto& each) { return each->state == State::done; }))
    block.fibres.clear();
  while (std::ssize(block.fibres) < threads) add_fibre(block);
  block.body = &body;
  for (int thread = 0; thread < threads; ++thread) block.at(thread).state = State::ready;
  const bool is_reversed = block_index % 2 != 0;
  const int warps = threads / kWarp;
  for (int waiting = warps; waiting > 0;) {
    waiting = 0;
    for (int warp = 0; warp < warps; ++warp) {
      const int first = kWarp * (is_reversed ? warps - 1 - warp : warp);
      waiting += run_warp(block, first, is_reversed) == State::at_barrier ? 1 : 0;
    }
    if (waiting != 0 && waiting != warps) throw std::logic_error("some warps miss a barrier");
  }
}

void wait_at_barrier(bool is_for_block, const char* file, int line) {
  const std::string& skipped = planted_faults().skipped_barrier;
  if (running_thread == 0 || !skipped.empty()) {
    const std::string_view path = file;
    const std::string name =
        std::string(path.substr(path.rfind('/') + 1)) + ':' + std::to_string(line);
    if (name == skipped) return;
    barriers_seen().insert(name);
  }
  pause(is_for_block ? State::at_barrier : State::at_warp_barrier);
}

std::uint32_t exchange_with_lane(std::uint32_t word, int lanes) {
  Fibre& own = Block::instance().at(running_thread);
  own.offered = word;
  own.partner = running_thread ^ lanes;
  pause(State::at_shuffle);
  return own.received;
}

}  // namespace onmt::test::emulation
