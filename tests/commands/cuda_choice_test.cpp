#include <fmt/format.h>

#include "tests/commands/workspace.h"

namespace onmt::test {
namespace {

// A copy of the build scripts, on a machine whose driver, cards and package manager are mocks.
class MockMachine : public ScratchFolder {
 public:
  MockMachine() {
    run_ok(
        fmt::format("mkdir scripts mocks && cp '{0}/environment.yml' . && "
                    "cp -r '{0}/scripts/lib' '{0}/scripts/environments' scripts",
                    source_dir().string()));
    write_file("mocks/nvidia-smi", R"(#!/bin/sh
[ -n "$DRIVER" ] || { echo "NVIDIA-SMI has failed"; exit 9; }
case $1 in
  --query-gpu=driver_version) for card in $CARDS; do echo "$DRIVER"; done ;;
  --query-gpu=compute_cap)
    [ "${DRIVER%%.*}" -ge 500 ] || { echo 'Field "compute_cap" is not a valid field'; exit 2; }
    for card in $CARDS; do echo "$card"; done ;;
  *) exit 2 ;;
esac
)");
    // It is called as: env create --quiet --prefix FOLDER --file SPEC
    write_file("mocks/micromamba", "#!/bin/sh\nmkdir -p \"$5\" && cp \"$7\" \"$5/spec\"\n");
    run_ok("chmod +x mocks/*");
  }
};

// Prints the major version of CUDA and the preset, and then runs `next`.
Outcome choose_build(std::string_view variables, std::string_view next = "") {
  return run(
      fmt::format("PATH=$PWD/mocks:$PATH ONMT_CUDA= DRIVER= CARDS= {} bash -euo pipefail -c "
                  "'source scripts/lib/environment.sh; choose_build; echo $cuda $preset; {}'",
                  variables, next));
}

struct CudaChoice {
  std::string variables;
  std::string chosen;
  std::string warning;  // Empty if there must be none.
};

void check_choices(const std::vector<CudaChoice>& choices) {
  for (const CudaChoice& choice : choices) {
    INFO(choice.variables);
    const Outcome outcome = choose_build(choice.variables);
    CHECK(outcome.out == choice.chosen + "\n");
    CHECK(outcome.err.empty() == choice.warning.empty());
    CHECK_THAT(outcome.err, ContainsSubstring(choice.warning));
  }
}

TEST_CASE_METHOD(MockMachine, "the scripts choose the newest CUDA that the driver and cards run") {
  check_choices({
      {"DRIVER=580.65.06 CARDS=7.5", "13 cuda", ""},
      {"DRIVER=610.43 CARDS='12.0 9.0'", "13 cuda", ""},
      {"DRIVER=580.65.06 CARDS=[N/A]", "13 cuda", ""},
      {"DRIVER=575.57.08 CARDS=8.9", "12 cuda", ""},
      {"DRIVER=525.60.13 CARDS=8.0", "12 cuda", ""},
      {"DRIVER=580.65.06 CARDS='12.0 7.0 8.6'", "12 cuda", "compute capability 7.0"},
      {"DRIVER=520.61.05 CARDS=7.0", "0 release", "driver 520.61 is too old"},
      {"DRIVER=470.256.02 CARDS=8.0", "0 release", "This build is for the CPU"},
      {"", "0 release", "nvidia-smi finds no working card"},
  });
}

TEST_CASE_METHOD(MockMachine, "ONMT_CUDA overrides the choice, with a warning if it cannot run") {
  check_choices({
      {"ONMT_CUDA=0 DRIVER=580.65.06 CARDS=7.0", "0 release", ""},
      {"ONMT_CUDA=1", "13 cuda", ""},
      {"ONMT_CUDA=1 DRIVER=550.54.14 CARDS=8.0", "12 cuda", ""},
      {"ONMT_CUDA=1 DRIVER=470.256.02 CARDS=8.0", "12 cuda", "CUDA 12 will not run"},
      {"ONMT_CUDA=12", "12 cuda", ""},
      {"ONMT_CUDA=12 DRIVER=580.65.06 CARDS=9.0", "12 cuda", ""},
      {"ONMT_CUDA=13 DRIVER=550.54.14 CARDS=8.0", "13 cuda", "CUDA 13 will not run"},
      {"ONMT_CUDA=13 DRIVER=580.65.06 CARDS=7.0", "13 cuda", "CUDA 13 will not run"},
  });
  const Outcome refused = choose_build("ONMT_CUDA=12.9");
  CHECK(refused.status == 1);
  CHECK(refused.err == "error: ONMT_CUDA is '12.9', but must be 0, 1, 12 or 13\n");
}

TEST_CASE_METHOD(MockMachine, "a change of CUDA's version removes the CUDA build, and only that") {
  const auto installed_spec = [](std::string_view variables) {
    REQUIRE(choose_build(variables, "install_build").status == 0);
    return read_file(".env/cuda/spec");
  };
  CHECK_THAT(installed_spec("ONMT_CUDA=13"), ContainsSubstring("=cuda13"));
  run_ok("mkdir -p build/cuda && touch build/CMakeCache.txt build/cuda/CMakeCache.txt");
  installed_spec("DRIVER=580.65.06 CARDS=9.0");
  CHECK(std::filesystem::exists("build/cuda/CMakeCache.txt"));

  CHECK_THAT(installed_spec("DRIVER=550.54.14 CARDS=9.0"),
             ContainsSubstring("=cuda129") && !ContainsSubstring("=cuda13"));
  CHECK_FALSE(std::filesystem::exists("build/cuda"));
  CHECK(std::filesystem::exists("build/CMakeCache.txt"));
}

}  // namespace
}  // namespace onmt::test
