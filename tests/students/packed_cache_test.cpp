// A released model's packed weights between starts. The expected translations are those of a start
// that packs the weights itself.

#include <fmt/format.h>

#include <catch2/generators/catch_generators.hpp>
#include <cstring>
#include <filesystem>

#include "data/base/paths.h"
#include "data/base/text.h"
#include "tests/commands/workspace.h"

namespace onmt::test {
namespace {

constexpr const char* kKeptMessage = "Kept the packed weights";
constexpr const char* kStudentFixture = "student-1/model.int8.safetensors";

struct ReleasedModels : KeptRun {
  static void release(const std::string& fixture, const std::string& name,
                      const std::string& quantization = "int8") {
    run_ok(fmt::format("onmt-model release -model '{}' -output {} -quantization {}",
                       (source_dir() / "tests/fixtures" / fixture).string(), name, quantization));
  }

  static std::string command(const std::string& flags) {
    return "onmt-translate -with_score -max_length 8 -src train.src " + flags;
  }

  // Returns the log.
  static std::string check_translations(const std::string& flags) {
    const Outcome outcome = run_ok(command(flags));
    CHECK(outcome.out == run_ok(command(flags + " -keep_packed false")).out);
    return outcome.err;
  }

  static Tokens entries() {
    Tokens names = path_exists("cache/packed") ? list_files("cache/packed") : Tokens();
    std::erase(names, "lock");
    return names;
  }
};

TEST_CASE_METHOD(ReleasedModels, "a released model is packed once for each precision") {
  release(GENERATE(as<std::string>(), kStudentFixture, "published/t5", "import/marian-joint",
                   "language-models/llama"),
          "model");
  for (const std::string flags : {"-model model -precision int8", "-model model -precision int4"}) {
    CHECK_THAT(check_translations(flags), ContainsSubstring(kKeptMessage));
    CHECK_THAT(check_translations(flags), !ContainsSubstring("packed"));
  }
  CHECK(entries().size() == 2);
}

TEST_CASE_METHOD(ReleasedModels, "a later start does not read the matrices that are kept") {
  release(kStudentFixture, "model");
  const std::string flags = "-model model -precision int8";
  const std::string expected = run_ok(command(flags)).out;
  std::string bytes = read_file("model");
  std::uint64_t header_bytes = 0;
  std::memcpy(&header_bytes, bytes.data(), sizeof header_bytes);
  const Json header = Json::parse(bytes.substr(sizeof header_bytes, header_bytes));
  for (const auto& [name, entry] : header.items()) {
    if (!name.starts_with("model.encoder.layers") || !name.ends_with(".int8")) continue;
    bytes.at(sizeof header_bytes + header_bytes +
             entry.at("data_offsets").at(0).get<std::size_t>()) ^= 1;
  }
  write_file("model", bytes);
  CHECK(run_ok(command(flags)).out == expected);
  CHECK_THAT(run(command(flags + " -keep_packed false")).err, ContainsSubstring("checksum"));
}

TEST_CASE_METHOD(ReleasedModels,
                 "an outdated or damaged entry is replaced, and an orphan removed") {
  const std::string flags = "-model model -precision int8";
  release("published/t5", "model");
  check_translations(flags);
  release(kStudentFixture, "model");
  CHECK_THAT(check_translations(flags + " -shortlist false"), ContainsSubstring(kKeptMessage));
  REQUIRE(entries().size() == 1);

  const Path entry = Path("cache/packed") / entries()[0];
  const std::string whole = read_file(entry);
  std::string flipped = whole;
  flipped[whole.size() * 3 / 4] ^= 1;
  for (const std::string& damaged : {flipped, whole.substr(0, whole.size() / 2), std::string()}) {
    write_file(entry, damaged);
    CHECK_THAT(check_translations(flags + " -shortlist false"),
               ContainsSubstring("packed anew") && ContainsSubstring(kKeptMessage));
  }

  std::filesystem::rename("model", "moved");
  write_file(with_suffix(entry, ".tmp"), "left by a killed process");
  check_translations("-model moved -precision int8");
  REQUIRE(entries().size() == 1);
  CHECK(entries()[0].starts_with("moved-"));
}

TEST_CASE_METHOD(ReleasedModels, "a model starts without a cache, and only released ones use it") {
  release(kStudentFixture, "model");
  run_ok(command("-model model -fp32"));
  run_ok(command("-model model -precision int8 -keep_packed false"));
  const Path of_run = source_dir() / "tests/fixtures/student-1/model_step_300.safetensors";
  run_ok(command(fmt::format("-model '{}' -precision int8", of_run.string())));
  CHECK(entries().empty());
  CHECK_THAT(run_ok("env -u ONMT_CACHE -u XDG_CACHE_HOME -u HOME " +
                    command("-model model -precision int8"))
                 .err,
             !ContainsSubstring("packed"));

  std::filesystem::create_directory("cache");
  write_file("cache/packed", "This file is in the folder's way.");
  CHECK_THAT(check_translations("-model model -precision int8"), ContainsSubstring("are not kept"));
}

}  // namespace
}  // namespace onmt::test
