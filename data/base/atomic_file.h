#pragma once

#include <optional>
#include <string_view>

#include "data/base/file.h"

// Writes files and folders so that a crash leaves either the old content or the new, never a part.
namespace onmt {

inline constexpr std::string_view kTemporarySuffix = ".tmp";

// A file that appears whole or not at all. It is written under a temporary name, and removed unless
// it is committed. One thread uses it, and the caller must hold a lock that keeps other writers off
// the same path.
class AtomicFile {
 public:
  explicit AtomicFile(Path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes) { unfinished().write(bytes); }
  void rewind() { unfinished().rewind(); }
  void allocate(std::uint64_t bytes) { unfinished().allocate(bytes); }
  void start_sync() { unfinished().start_sync(); }
  // Syncs and closes the file without renaming it, so that many files can wait for their commit
  // without holding a descriptor each.
  void finish();
  // Finishes, renames the file into place and syncs its folder.
  void commit();

 private:
  File& unfinished();

  Path path_;
  Path temporary_;
  std::optional<File> file_;
  bool committed_ = false;
};

void write_atomically(const Path& path, std::string_view bytes);

// A folder of files that appears whole or not at all. It is filled under a temporary name, and
// removed unless it is committed. One thread uses it. Failures are IoErrors.
class AtomicFolder {
 public:
  // The last component of `path` must be the folder's own name (not "." or empty), and must not be
  // a symbolic link.
  explicit AtomicFolder(Path path);
  AtomicFolder(const AtomicFolder&) = delete;
  AtomicFolder& operator=(const AtomicFolder&) = delete;
  ~AtomicFolder();

  // Where the caller writes and syncs the files.
  [[nodiscard]] const Path& unfinished() const { return temporary_; }
  // Renames the folder into place. An existing folder of that name is deleted, so the caller must
  // first check what it holds.
  void commit();

 private:
  Path path_;
  Path temporary_;
  bool committed_ = false;
};

}  // namespace onmt
