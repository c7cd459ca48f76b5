#pragma once

#include <optional>

#include "data/base/file.h"
#include "data/base/sides.h"
#include "data/base/text.h"
#include "data/options/option.h"

// The options of onmt-model import.
namespace onmt {

struct Recipe;

// These take the place of what an OpenNMT-py checkpoint says.
struct ImportOverrides {
  BothSides<Path> subword_models;  // Empty if not given.
  BothSides<Path> subword_vocabularies;
  std::optional<Tokens> transforms;

  bool operator==(const ImportOverrides&) const = default;
};

struct ImportOptions {
  Path model;
  Path output;
  ImportOverrides overrides;
};

std::vector<OptionSpec> import_rows();

// Throws UsageError.
ImportOptions import_options(const Recipe& recipe);

}  // namespace onmt
