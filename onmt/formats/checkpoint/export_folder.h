#pragma once

#include <functional>
#include <string_view>

#include "data/base/file.h"

// The folder of an export to another toolkit. It replaces only an earlier export of its kind.
namespace onmt {

struct ExportFolder {
  Path folder;
  std::function<bool(const Path&)> is_export;  // Whether an existing folder is of this kind.
  std::function<bool(std::string_view)>
      is_own_file;  // Whether such a one may have a file of that name.

  // Throws UsageError if the folder cannot be written, or if a file in it would be lost.
  void require_replaceable() const;
  // `fill` writes the files into the folder that it is given. They appear together or not at all.
  void write(const std::function<void(const Path&)>& fill) const;
};

}  // namespace onmt
