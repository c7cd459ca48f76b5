// Holds the source tree to the layout that docs/architecture.md describes.

#include <algorithm>
#include <array>
#include <catch2/catch_test_macros.hpp>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tests/support/files.h"

namespace onmt::test {
namespace {

// Lowest first. Each covers its subfolders, unless they are listed themselves.
constexpr auto kLayers = std::to_array<std::string_view>({"data/base",          "data/options",
                                                          "data/input",         "data",
                                                          "data/storage",       "transforms",
                                                          "onmt/log",           "onmt/options",
                                                          "onmt/metrics",       "onmt/documents",
                                                          "onmt/runtime",       "onmt/ops",
                                                          "onmt/model",         "onmt/formats",
                                                          "onmt/inference",     "onmt/preprocess",
                                                          "onmt/train",         "onmt/distill",
                                                          "onmt/serve/options", "onmt/recipe",
                                                          "onmt/serve",         "apps"});

// Layers that stay apart although their order would let the first include the second.
constexpr auto kKeptApart = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"onmt/log", "transforms"},
     {"onmt/preprocess", "onmt/runtime"},
     {"onmt/preprocess", "onmt/ops"},
     {"onmt/preprocess", "onmt/model"},
     {"onmt/preprocess", "onmt/formats"},
     {"onmt/preprocess", "onmt/inference"}});

constexpr std::size_t kMostFilesInFolder = 30;

using Includes = std::map<std::string, std::set<std::string>>;

// Each source file with the project's headers that it includes, as paths from the root.
Includes read_includes() {
  constexpr std::string_view kDirective = "#include \"";
  Includes includes;
  for (const char* top : {"apps", "data", "onmt", "transforms"}) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(source_dir() / top)) {
      const Path kind = entry.path().extension();
      if (kind != ".h" && kind != ".cpp" && kind != ".cuh" && kind != ".cu") continue;
      auto& headers = includes[entry.path().lexically_relative(source_dir())];
      std::ifstream file(entry.path());
      for (std::string line; std::getline(file, line);) {
        if (!line.starts_with(kDirective)) continue;
        line.erase(0, kDirective.size());
        headers.insert(line.substr(0, line.find('"')));
      }
    }
  }
  REQUIRE(includes.at("apps/train.cpp").contains("apps/run_command.h"));
  return includes;
}

std::string parent_folder(const std::string& file) {
  return file.substr(0, file.rfind('/'));
}

std::size_t layer_of(const std::string& file) {
  for (std::string folder = file; folder.find('/') != std::string::npos;) {
    folder = parent_folder(folder);
    const auto* found = std::ranges::find(kLayers, folder);
    if (found != kLayers.end()) return static_cast<std::size_t>(found - kLayers.begin());
  }
  FAIL(file << " is in no layer; add its folder to kLayers and to docs/architecture.md");
  return 0;
}

TEST_CASE("a layer includes only itself and the layers below it") {
  for (const auto& [file, headers] : read_includes()) {
    const std::size_t layer = layer_of(file);
    for (const std::string& header : headers) {
      INFO(file << " includes " << header);
      const std::size_t included = layer_of(header);
      CHECK(included <= layer);
      CHECK(std::ranges::count(kKeptApart, std::pair(kLayers[layer], kLayers[included])) == 0);
    }
  }
}

TEST_CASE("no folders include each other, directly or through others") {
  Includes folders;
  for (const auto& [file, headers] : read_includes()) {
    auto& included = folders[parent_folder(file)];
    for (const std::string& header : headers) included.insert(parent_folder(header));
    included.erase(parent_folder(file));
  }
  // Taking away the folders that need no remaining one leaves the cycles and their users.
  const auto is_free = [&](const auto& folder) {
    return std::ranges::none_of(folder.second,
                                [&](const std::string& other) { return folders.contains(other); });
  };
  while (std::erase_if(folders, is_free) > 0) {
  }
  std::vector<std::string> in_or_above_a_cycle;
  in_or_above_a_cycle.reserve(folders.size());
  for (const auto& [folder, included] : folders) in_or_above_a_cycle.push_back(folder);
  CAPTURE(in_or_above_a_cycle);
  CHECK(in_or_above_a_cycle.empty());
}

TEST_CASE("a source folder can be read at a glance") {
  std::map<std::string, std::size_t> files;
  for (const auto& [file, headers] : read_includes()) ++files[parent_folder(file)];
  for (const auto& [folder, count] : files) {
    INFO(folder);
    CHECK(count <= kMostFilesInFolder);
  }
}

}  // namespace
}  // namespace onmt::test
