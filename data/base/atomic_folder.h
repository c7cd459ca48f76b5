#pragma once

#include "data/base/file.h"

namespace onmt {

// A folder of files that appears whole or not at all. It is filled under a temporary name, which is
// removed unless committed. Failures are IoErrors.
class AtomicFolder {
 public:
  // `path` ends in the folder's own name, and is no link.
  explicit AtomicFolder(Path path);
  AtomicFolder(const AtomicFolder&) = delete;
  AtomicFolder& operator=(const AtomicFolder&) = delete;
  ~AtomicFolder();

  // Where the caller writes and syncs the files.
  [[nodiscard]] const Path& unfinished() const { return temporary_; }
  // Takes the place of an existing folder and deletes it, so the caller must know what that holds.
  void commit();

 private:
  Path path_;
  Path temporary_;
  bool committed_ = false;
};

}  // namespace onmt
