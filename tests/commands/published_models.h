#pragma once

#include <fmt/ranges.h>

#include <cstring>

#include "data/base/text.h"
#include "tests/commands/workspace.h"

namespace onmt::test {

// The raw floats that model-logits writes.
inline std::vector<float> read_logits(const Path& path) {
  const std::string bytes = read_file(path);
  std::vector<float> logits(bytes.size() / sizeof(float));
  std::memcpy(logits.data(), bytes.data(), bytes.size());
  return logits;
}

// A scratch copy of a tiny folder of each family, and what Transformers says of them;
// scripts/check-published writes both. `in` has the lines that were translated.
struct PublishedModels : ScratchFolder {
  PublishedModels() {
    std::filesystem::copy(source_dir() / "tests/fixtures/published", ".",
                          std::filesystem::copy_options::recursive);
    expected = parse_json(read_file("expected.json"));
    write_file("in", fmt::format("{}\n", fmt::join(expected["t5"]["lines"].get<Tokens>(), "\n")));
  }

  // Translates `in` with the limits under which the expected translations were made.
  static std::string translation(const std::string& model, const std::string& flags = "") {
    return fmt::format(
        "onmt-translate -src in -max_length 6 -max_length_ratio 0 -threads 1 -model {} {}", model,
        flags);
  }

  static void change_json(const Path& path, const Json& changes) {
    Json json = parse_json(read_file(path));
    json.merge_patch(changes);
    write_file(path, json.dump());
  }

  Json expected;
};

}  // namespace onmt::test
