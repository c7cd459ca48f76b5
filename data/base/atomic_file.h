#pragma once

#include <optional>
#include <string_view>

#include "data/base/file.h"

namespace onmt {

inline constexpr std::string_view kTemporarySuffix = ".tmp";

// A file that appears whole or not at all. It is written under a temporary name, which is removed
// unless committed. The caller holds a lock that keeps other writers off the same path.
class AtomicFile {
 public:
  explicit AtomicFile(Path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes) { unfinished().write(bytes); }
  void allocate(std::uint64_t bytes) { unfinished().allocate(bytes); }
  void start_sync() { unfinished().start_sync(); }
  // Syncs and closes the file, so that many can await their commit.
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

}  // namespace onmt
