#include <fmt/format.h>

#include "tests/commands/workspace.h"

namespace onmt::test {
namespace {

void install(std::string_view flags = "") {
  run_ok(fmt::format("'{}' --install '{}' --prefix 'the prefix' {}", ONMT_CMAKE,
                     build_dir().string(), flags));
}

TEST_CASE_METHOD(Workspace,
                 "an installed prefix runs with no environment, under either set of names") {
  install();
  CHECK_FALSE(std::filesystem::exists("the prefix/bin/onmt_train"));
  install("--component opennmt-names");
  const auto installed = [](const std::string& command) {
    return run_ok("env -i 'the prefix/bin/'" + command).out;
  };
  installed("onmt_build_vocab -config recipe.yaml -n_sample -1");
  installed("onmt_train -config recipe.yaml");
  installed("onmt_average_models -models run/model_step_10.pt run/model -output mean.pt -fp32");
  installed("onmt_release_model --model mean.pt --output final.pt --format pytorch");
  CHECK(
      split_lines(installed("onmt_translate -model final.pt -src test.src -max_length 3")).size() ==
      300);
  for (const std::string command : {"preprocess", "train", "translate", "model"}) {
    CHECK_THAT(installed("onmt-" + command + " --version"),
               ContainsSubstring("onmt-" + command + " 0.") &&
                   ContainsSubstring("\nLibTorch: 2.") && ContainsSubstring("\nFeatures: CPU"));
  }
}

// Loading MPI alone would add a quarter of a second to every translation.
TEST_CASE_METHOD(ScratchFolder, "a command loads no large library that it does not use") {
  const auto libraries = [](const std::string& command) {
    return run_ok("LD_TRACE_LOADED_OBJECTS=1 onmt-" + command).out;
  };
  CHECK_THAT(libraries("preprocess"), !ContainsSubstring("libtorch"));
  CHECK_THAT(libraries("train"), ContainsSubstring("libtorch") && !ContainsSubstring("libzip"));
  CHECK_THAT(libraries("translate"), !ContainsSubstring("libmpi") && !ContainsSubstring("libzip"));
}

TEST_CASE_METHOD(ScratchFolder, "bash completes options, their values and actions") {
  install();
  write_file("complete", R"(source 'the prefix/share/bash-completion/completions/onmt-train'
COMP_WORDS=("$@")
_onmt "$1" "${@: -1}" "${@: -2:1}"
echo "${COMPREPLY[*]}")");
  const auto offered = [](const std::string& words) {
    return run_ok("bash complete " + words).out;
  };
  CHECK(offered("bin/onmt-train -wor") == "-word_vec_size -world_size\n");
  CHECK(offered("onmt-translate --bea") == "--beam_size --beam_rule\n");
  CHECK(offered("onmt_train -device c") == "cpu cuda\n");
  CHECK(offered("onmt-train -config r") == "\n");
  CHECK(offered("onmt-model ''") == "average release info score merge import trim shortlist\n");
  CHECK(offered("onmt-model average -m") == "-models\n");
}

}  // namespace
}  // namespace onmt::test
