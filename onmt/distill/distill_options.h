#pragma once

#include <cstddef>
#include <vector>

#include "data/base/file.h"
#include "data/base/sides.h"
#include "data/input/line_reader.h"
#include "data/options/yaml.h"

// The options of distillation in onmt-train, and of onmt-model shortlist.
namespace onmt {

struct Recipe;

struct ShortlistSize {
  std::size_t frequent = 1024;
  std::size_t candidates = 50;
};

struct ShortlistOptions {
  Path model;
  Path output;
  BothSides<std::vector<Path>> texts;  // As many targets as sources, or none.
  TextFormat format;
  std::size_t most_pairs = 0;
  ShortlistSize size;
  yaml::Mapping translation;  // Options of onmt-translate, for sources without targets.
};

struct DistillOptions {
  std::vector<Path> teachers;  // Several are an ensemble. May be empty.
  yaml::Mapping translation;   // Their options of onmt-translate.
  bool releases = false;       // The run ends with a released model.
  ShortlistSize shortlist;
};

std::vector<OptionSpec> distill_rows();
std::vector<OptionSpec> shortlist_rows();

// These throw UsageError.
DistillOptions distill_options(const Recipe& recipe);
ShortlistOptions shortlist_options(const Recipe& recipe);

}  // namespace onmt
