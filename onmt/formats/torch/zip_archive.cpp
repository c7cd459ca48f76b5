#include "onmt/formats/torch/zip_archive.h"

#include <fmt/format.h>
#include <zip.h>

#include "data/base/errors.h"

namespace onmt {

ZipArchive::ZipArchive(const File& file)
    : name_(file.name()), most_entry_bytes_(8 * file.size()), archive_(nullptr, zip_discard) {
  int code = 0;
  archive_.reset(zip_open(name_.c_str(), ZIP_RDONLY, &code));
  if (archive_) return;
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string reason = zip_error_strerror(&error);
  zip_error_fini(&error);
  refuse(code == ZIP_ER_NOZIP ? "its end is missing" : reason);
}

std::string ZipArchive::first_name() const {
  const char* name = zip_get_name(archive_.get(), 0, 0);
  if (name == nullptr) refuse("it is empty");
  return name;
}

std::optional<std::uint64_t> ZipArchive::size_of(const std::string& entry) const {
  zip_stat_t status;
  if (zip_stat(archive_.get(), entry.c_str(), 0, &status) != 0) return std::nullopt;
  if (status.size > most_entry_bytes_)
    refuse(fmt::format("{:.80} claims to have {} bytes", entry, status.size));
  return status.size;
}

std::string ZipArchive::read(const std::string& entry) const {
  const auto size = size_of(entry);
  if (!size) refuse(fmt::format("it lacks {:.80}", entry));
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(
      zip_fopen(archive_.get(), entry.c_str(), 0), zip_fclose);
  if (!file) refuse(fmt::format("{:.80}: {}", entry, zip_strerror(archive_.get())));
  // The CRC is checked on reading past the end.
  std::string bytes(*size + 1, '\0');
  std::uint64_t filled = 0;
  for (zip_int64_t count = 1; count > 0 && filled < bytes.size();) {
    count = zip_fread(file.get(), &bytes[filled], bytes.size() - filled);
    if (count < 0) refuse(fmt::format("{:.80}: {}", entry, zip_file_strerror(file.get())));
    filled += static_cast<std::uint64_t>(count);
  }
  if (filled != *size) refuse(fmt::format("{:.80} has another size than it claims", entry));
  bytes.pop_back();
  return bytes;
}

void ZipArchive::refuse(std::string_view finding) const {
  throw DataError(fmt::format("{} is a damaged zip file: {}; copy it again", name_, finding));
}

}  // namespace onmt
