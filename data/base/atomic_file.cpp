#include "data/base/atomic_file.h"

#include <stdexcept>
#include <utility>

#include "data/base/paths.h"

namespace onmt {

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

}  // namespace onmt
