#include "data/base/atomic_file.h"

#include <fmt/format.h>

#include <optional>
#include <stdexcept>
#include <utility>

#include "data/base/errors.h"
#include "data/base/paths.h"

namespace onmt {
namespace {

// Creates a folder with an unused temporary name. An existing one is never reused, because it may
// belong to another process or to the user.
Path create_folder_beside(const Path& path) {
  for (int number = 0;; ++number) {
    Path folder = with_suffix(path, fmt::format("{}{}", kTemporarySuffix, number));
    std::error_code error;
    if (std::filesystem::create_directory(folder, error)) return folder;
    if (error && error != std::errc::file_exists)
      throw IoError(fmt::format("cannot create {}: {}", folder.string(), error.message()));
  }
}

}  // namespace

AtomicFile::AtomicFile(Path path)
    : path_(std::move(path)),
      temporary_(with_suffix(path_, kTemporarySuffix)),
      file_(File::create(temporary_)) {}

AtomicFile::~AtomicFile() {
  std::error_code ignored;
  if (!committed_) std::filesystem::remove(temporary_, ignored);
}

File& AtomicFile::unfinished() {
  if (!file_) throw std::logic_error("write to a finished file");
  return *file_;
}

void AtomicFile::finish() {
  if (file_) file_->sync();
  file_.reset();
}

void AtomicFile::commit() {
  finish();
  rename_file(temporary_, path_);
  committed_ = true;
  File::open(folder_of(path_)).sync();
}

void write_atomically(const Path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

AtomicFolder::AtomicFolder(Path path)
    : path_(std::move(path)), temporary_(create_folder_beside(path_)) {}

AtomicFolder::~AtomicFolder() {
  std::error_code ignored;
  if (!committed_) std::filesystem::remove_all(temporary_, ignored);
}

void AtomicFolder::commit() {
  File::open(temporary_).sync();
  // The old folder is moved aside first, because a rename can replace only an empty folder, and NFS
  // cannot exchange two.
  std::optional<Path> previous;
  std::error_code ignored;
  if (path_exists(path_)) {
    previous = create_folder_beside(path_);
    try {
      rename_file(path_, *previous);
    } catch (const IoError&) {
      std::filesystem::remove(*previous, ignored);
      throw;
    }
  }
  try {
    rename_file(temporary_, path_);
  } catch (const IoError&) {
    if (previous) std::filesystem::rename(*previous, path_, ignored);
    throw;
  }
  committed_ = true;
  if (previous) std::filesystem::remove_all(*previous, ignored);
  File::open(folder_of(path_)).sync();
}

}  // namespace onmt
