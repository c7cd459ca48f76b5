#pragma once

#include <string>
#include <string_view>

#include "data/base/file.h"

// Recognises well-known files that are given where they cannot be used, so that the refusal names
// their format and says what works.
namespace onmt {

struct ForeignFile {
  std::string_view name;  // "a Parquet file"
  std::string_view advice;
  // Whether a file with these first bytes is one.
  bool (*matches)(std::string_view start) = nullptr;
  bool is_importable = false;  // onmt-model import may be able to read it.

  // "x is a Parquet file; read it with ..."
  [[nodiscard]] std::string describe(std::string_view file) const;
};

// Returns null for text, and for any other unknown content.
const ForeignFile* recognize_file(std::string_view start);
// The same for an ordinary file, or for the folder of another toolkit's model.
const ForeignFile* recognize_path(const Path& path);

// Whether the text starts as a JSON object does, or an array of objects or strings.
bool starts_as_json(std::string_view start);

}  // namespace onmt
