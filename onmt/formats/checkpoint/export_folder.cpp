#include "onmt/formats/checkpoint/export_folder.h"

#include <fmt/format.h>

#include "data/base/atomic_file.h"
#include "data/base/errors.h"
#include "data/base/paths.h"

namespace onmt {
namespace {

// The path without links, dots or a closing slash, so that the folder can be renamed.
Path real_path(const Path& folder) {
  std::error_code error;
  const Path path = std::filesystem::weakly_canonical(std::filesystem::absolute(folder), error);
  if (error)
    throw UsageError(fmt::format("output: cannot reach {}: {}", folder.string(), error.message()));
  return path.has_filename() ? path : path.parent_path();
}

}  // namespace

void ExportFolder::require_replaceable() const {
  const Path path = real_path(folder);
  const auto refuse = [&](std::string_view finding) {
    throw UsageError(fmt::format("output: {} {}; name a new folder", folder.string(), finding));
  };
  if (std::error_code error; exists(std::filesystem::symlink_status(path, error))) {
    if (!is_directory(path)) refuse("is not a folder");
    if (equivalent(path, ".")) refuse("is the working directory");
    const bool is_earlier = is_export(path);
    for (const auto& entry : std::filesystem::directory_iterator(path, error)) {
      const std::string name = entry.path().filename().string();
      if (!is_earlier || !is_regular_file(entry.symlink_status()) || !is_own_file(name))
        refuse(fmt::format("holds {}, which would be lost", name));
    }
    if (error) refuse("cannot be listed: " + error.message());
  }
  require_writable_folder(path, "output");
}

void ExportFolder::write(const std::function<void(const Path&)>& fill) const {
  AtomicFolder staged(real_path(folder));
  fill(staged.unfinished());
  require_replaceable();  // Something may have been put there meanwhile.
  staged.commit();
}

}  // namespace onmt
