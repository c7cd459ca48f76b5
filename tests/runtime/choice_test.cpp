#include <catch2/generators/catch_generators.hpp>

#include "onmt/runtime/device.h"
#include "onmt/runtime/distributed/launch.h"
#include "onmt/runtime/memory_budget.h"
#include "tests/support/checks.h"
#include "tests/support/recipes.h"

namespace onmt::test {
namespace {

gpu::Cards cards(std::size_t count, bool have_bf16 = true) {
  return {.visible = std::vector<gpu::Card>(count, {.name = "T4", .has_bf16 = have_bf16}),
          .why_none = "there is no driver"};
}

Device for_training(std::string_view flags, const gpu::Cards& present,
                    const Neighbours& neighbours = {}) {
  return choose_device(training_device_options(parse_flags(Command::train, flags).settings),
                       present, /*cpu_has_bf16=*/false, neighbours);
}

Device for_translation(std::string_view flags, const gpu::Cards& present) {
  return choose_device(translation_device_options(parse_flags(Command::translate, flags).settings),
                       present, /*cpu_has_bf16=*/true);
}

std::size_t started_by(std::string_view flags) {
  return ranks_to_start(rank_options(parse_flags(Command::train, flags).settings));
}

TEST_CASE("device, gpu_ranks, gpuid and gpu choose the device") {
  constexpr Neighbours kSecond{.index = 1, .count = 2};
  CHECK(for_training("", cards(0)).place.str() == "cpu");
  CHECK(for_training("", cards(4)).place.str() == "cuda:0");
  CHECK(for_training("", cards(4), kSecond).place.str() == "cuda:1");
  CHECK(for_training("", cards(1), kSecond).place.str() == "cuda:0");
  CHECK(for_training("-gpu_ranks 2 3", cards(4), kSecond).place.str() == "cuda:1");
  CHECK(for_training("-gpuid 2 3", cards(4), kSecond).place.str() == "cuda:3");
  CHECK(for_training("-gpu_ranks", cards(4)).place.str() == "cpu");
  CHECK(for_training("-gpu_ranks 0 -device cpu", cards(4)).place.str() == "cpu");
  CHECK(for_training("-gpu_ranks 0 -device auto", cards(0)).place.str() == "cpu");
  CHECK(for_translation("", cards(4)).place.str() == "cuda:0");
  CHECK(for_translation("-gpu 2", cards(4)).place.str() == "cuda:2");
  CHECK(for_translation("-gpu -1", cards(4)).place.str() == "cpu");
}

TEST_CASE("training is in bf16 where the card has it, and translation in fp32") {
  CHECK(for_training("", cards(1)).compute_type == c10::kBFloat16);
  CHECK(for_training("", cards(1, false)).compute_type == c10::kFloat);
  CHECK(for_training("-model_dtype fp16", cards(1)).compute_type == c10::kHalf);
  CHECK(for_translation("", cards(1)).compute_type == c10::kFloat);
  CHECK_THAT(error_of([] { for_training("-model_dtype bf16", cards(1, false)); }),
             ContainsSubstring("the T4 does not have"));
}

TEST_CASE("a recipe for fp16 trains on the CPU in the type that is fast there") {
  CHECK(for_training("-model_dtype fp16", cards(0)).compute_type ==
        for_training("", cards(0)).compute_type);
  CHECK(for_training("-model_dtype fp16 -device cpu", cards(1)).compute_type != c10::kHalf);
}

TEST_CASE("a card that the build has no code for is refused, with the remedy") {
  gpu::Cards present{.visible = {{.name = "V100", .capability = 70}}, .least_capability = 75};
  CHECK_THAT(
      error_of([&] { for_training("", present); }),
      ContainsSubstring("V100 has compute capability 7.0") && ContainsSubstring("ONMT_CUDA=12"));
  present.least_capability = 50;
  CHECK(for_training("", present).capability == 70);
}

TEST_CASE("the reserve for a context follows its growth, and not what other processes hold") {
  constexpr std::uint64_t kMiB = 1 << 20;
  const auto reserve = [](std::uint64_t at_start, std::uint64_t growth) {
    return context_bytes({.total = 16384 * kMiB,
                          .free = (16384 - 100 - at_start - growth) * kMiB,
                          .pooled = 100 * kMiB,
                          .used_at_start = at_start * kMiB}) /
           kMiB;
  };
  CHECK(reserve(320, 64) == 320 + 64 + 192);
  CHECK(reserve(320, 500) == 1024);
  CHECK(reserve(9000, 64) == 640 + 64 + 192);
}

TEST_CASE("cuBLAS and the driver running out of memory count as a shortage, and no other error") {
  const auto fits = [](const char* message) {
    return fits_in_memory([&] { throw c10::Error(message); });
  };
  CHECK(!fits("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"));
  CHECK(!fits("CUDA error: out of memory"));
  CHECK_THROWS_AS(fits("CUDA error: an illegal memory access was encountered"), c10::Error);
}

TEST_CASE("a GPU that is not there is an error that names -device cpu") {
  const auto names_remedy = ContainsSubstring("-device cpu");
  const char* flags = GENERATE("-device cuda", "-gpu_ranks 0", "-gpuid 0");
  CHECK_THAT(error_of([&] { for_training(flags, cards(0)); }),
             names_remedy && ContainsSubstring("there is no driver"));
  CHECK_THAT(error_of([] { for_training("-gpuid 2", cards(2)); }), names_remedy);
  CHECK_THAT(error_of([] { for_training("", cards(2), {.count = 3}); }), names_remedy);
  CHECK_THAT(error_of([] { for_translation("-gpu 0", cards(0)); }), names_remedy);
}

TEST_CASE("world_size and the listed GPUs decide how many ranks are started") {
  CHECK(started_by("") == 0);
  CHECK(started_by("-world_size 1 -gpu_ranks 0") == 0);
  CHECK(started_by("-world_size 3") == 3);
  CHECK(started_by("-gpuid 0 1") == 2);
  CHECK(started_by("-gpuid 0 1 -device cpu") == 0);
  CHECK(started_by("-world_size 4 -gpu_ranks 0 1 -device cpu") == 4);
  const auto refusal = [](const char* flags) { return error_of([&] { started_by(flags); }); };
  CHECK_THAT(refusal("-world_size 4 -gpu_ranks 0 1"), ContainsSubstring("mpirun or srun"));
  CHECK_THAT(refusal("-world_size 1 -gpu_ranks 0 1"), ContainsSubstring("make them agree"));
  CHECK_THAT(refusal("-gpuid 1 1"), ContainsSubstring("twice"));
  CHECK_THAT(refusal("-gpuid 1 -gpu_ranks 0 1"), ContainsSubstring("keep one"));
}

}  // namespace
}  // namespace onmt::test
