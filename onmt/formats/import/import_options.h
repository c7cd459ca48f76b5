#pragma once

#include <optional>

#include "data/base/file.h"
#include "data/base/sides.h"
#include "data/base/text.h"

// What an importer is given.
namespace onmt {

// These take the place of what a checkpoint of OpenNMT-py, Eole or Marian says.
struct ImportOverrides {
  BothSides<Path> subword_models;  // Empty if not given.
  BothSides<Path> subword_vocabularies;
  BothSides<Path> vocabularies;  // Only for Marian.
  std::optional<Tokens> transforms;

  bool operator==(const ImportOverrides&) const = default;
};

struct ImportOptions {
  Path model;
  Path output;
  ImportOverrides overrides;
};

}  // namespace onmt
