#include <catch2/generators/catch_generators.hpp>
#include <map>

#include "onmt/preprocess/preprocess.h"
#include "tests/support/checks.h"
#include "tests/support/failing_files.h"
#include "tests/support/recipes.h"

namespace onmt::test {
namespace {

namespace fs = std::filesystem;

DataOptions options() {
  Recipe recipe = parse_yaml(Command::preprocess, R"(save_data: out/d
shard_size: 20
transforms: [tokenize]
overwrite: true
data:
  a: {path_src: a.src, path_tgt: a.tgt}
  valid: {path_src: valid.src, path_tgt: valid.tgt}
)");
  return data_options(recipe);
}

// All that training reads.
std::map<std::string, std::string> output() {
  std::map<std::string, std::string> files;
  for (const std::string& name : list_files("out")) files[name] = read_file("out/" + name);
  // A fault may orphan a probe, or a shard that the manifest no longer lists.
  std::erase_if(files, [](const auto& file) {
    return file.first.starts_with('.') || file.first == "d.a.2.shard";
  });
  return files;
}

TEST_CASE_METHOD(
    ScratchFolder,
    "whichever file operation of preprocessing fails, running it again gives the same files") {
  const FileFault fault = GENERATE(FileFault::once, FileFault::from_then_on);
  write_numbered_corpus("a", 50);
  write_numbered_corpus("valid", 5);
  fs::create_directory("out");
  const bool has_earlier_output = GENERATE(false, true);
  if (has_earlier_output) preprocess(options());
  fs::copy("out", "before");
  write_numbered_corpus("a", 33);
  const DataOptions data = options();
  preprocess(data);
  const auto expected = output();

  int call = 0;
  for (;; ++call) {
    CAPTURE(call, has_earlier_output);
    fs::remove_all("out");
    fs::copy("before", "out");
    const std::string error = error_of<std::runtime_error>([&] {
      const FailingFiles failing(call, fault);
      preprocess(data);
    });
    if (!FailingFiles::has_struck()) break;
    CHECK_THAT(error, ContainsSubstring("No space left on device") && ContainsSubstring(" out"));
    // Training sees the new text whole: it takes no half-made file for a finished one.
    CHECK(prepare_new_run(data).corpora[0].stored.pairs() == 33);
    preprocess(data);
    CHECK((output() == expected));
  }
  CHECK(call > 30);
}

}  // namespace
}  // namespace onmt::test
