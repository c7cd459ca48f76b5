#include "data/atomic_file.h"

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

#include "data/errors.h"
#include "data/paths.h"

namespace onmt {

AtomicFile::AtomicFile(Path path)
    : path_(std::move(path)),
      temporary_(with_suffix(path_, kTemporarySuffix)),
      file_(File::create(temporary_)) {}

AtomicFile::~AtomicFile() {
  std::error_code ignored;
  if (!committed_) std::filesystem::remove(temporary_, ignored);
}

void AtomicFile::write(std::string_view bytes) {
  if (!file_) throw std::logic_error("write to a finished file");
  file_->write(bytes);
}

void AtomicFile::finish() {
  if (file_) file_->sync();
  file_.reset();
}

void AtomicFile::commit() {
  finish();
  std::error_code error;
  std::filesystem::rename(temporary_, path_, error);
  if (error) throw IoError(fmt::format("cannot write {}: {}", path_.string(), error.message()));
  committed_ = true;
  File::open(folder_of(path_)).sync();
}

void write_atomically(const Path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace onmt
