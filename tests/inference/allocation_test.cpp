#include <ATen/ops/ones.h>

#include <atomic>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cstdlib>
#include <new>

#include "onmt/ops/cpu/gemm/packed_weight.h"
#include "onmt/runtime/workspace.h"
#include "tests/support/searches.h"

namespace {

std::atomic<std::size_t> allocations = 0;

}  // namespace

// These serve the whole test program, LibTorch included. Every tensor has a handle on the heap.
// NOLINTBEGIN(*-no-malloc)
void* operator new(std::size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(std::max<std::size_t>(bytes, 1))) return memory;
  throw std::bad_alloc();
}

void operator delete(void* memory) noexcept {
  std::free(memory);
}

void operator delete(void* memory, std::size_t /*bytes*/) noexcept {
  std::free(memory);
}
// NOLINTEND(*-no-malloc)

namespace onmt::test {
namespace {

TEST_CASE("a step of beam search allocates only when a list has to grow") {
  constexpr std::size_t kSteps = 400;
  ModelSpec options = small_model_options();
  options.norm.position = GENERATE(NormPosition::post, NormPosition::pre);
  if (options.norm.is_pre()) options.feed_forward.activation = Activation::gated_gelu;
  const at::ScalarType type = GENERATE(at::kFloat, at::kChar);
  // oneDNN makes heap objects at each call.
  const auto demand = ops::cpu::panel_format().has_vnni ? ops::cpu::OneDnnDemand::amx
                                                        : ops::cpu::OneDnnDemand::packs_once;
  if (type == at::kChar && ops::cpu::OneDnnWeight::make(at::ones({24, 24}, type), demand))
    SKIP("int8 goes to oneDNN on this processor");
  const auto model = packed_copy(*random_model(options), type);
  const SearchOptions endless{
      .beam_size = 3, .min_length = kSteps, .max_length = kSteps + 1, .max_length_ratio = 0};
  const SearchJob first{.source = {5, 6, 7}, .options = &endless};
  const SearchJob second{.source = {8, 9}, .options = &endless};
  ModelDecoder decoder({{.model = model.get()}});
  Search search(decoder, kSpecials);
  search.add(std::vector{&first, &second});
  std::size_t allocating_steps = 0;
  for (std::size_t step = 0; step < kSteps; ++step) {
    const std::size_t before = allocations;
    const bool goes_on = search.step().empty();
    if (allocations > before) ++allocating_steps;
    REQUIRE(goes_on);
  }
  // Three kinds of list grow by half or more at a time: the tree, the cache, and its rows in use.
  CHECK(allocating_steps > 0);
  CHECK(allocating_steps < kSteps / 10);
}

TEST_CASE("a workspace hands a matrix out again only when its handles and views are gone") {
  Workspace workspace;
  at::Tensor first = workspace.take(4, 3, at::kFloat);
  const void* address = first.data_ptr();
  CHECK(workspace.take(4, 3, at::kFloat).data_ptr() != address);
  at::Tensor row = first[1];
  first.reset();
  CHECK(workspace.take(4, 3, at::kFloat).data_ptr() != address);
  row.reset();
  CHECK(workspace.take(4, 3, at::kByte).scalar_type() == at::kByte);
  CHECK(workspace.take(4, 2, at::kFloat).data_ptr() != address);
  CHECK(workspace.take(2, 3, at::kFloat).data_ptr() == address);
  CHECK(workspace.take(2, 3, at::kFloat).sizes() == at::IntArrayRef({2, 3}));
  CHECK(workspace.take(9, 3, at::kFloat).storage().nbytes() == sizeof(float) * 9 * 3);
}

}  // namespace
}  // namespace onmt::test
