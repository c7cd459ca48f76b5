#include "onmt/formats/torch/zip_archive.h"

#include <fmt/format.h>
#include <zip.h>

#include <algorithm>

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

Tokens ZipArchive::names() const {
  Tokens all;
  while (const char* name = zip_get_name(archive_.get(), all.size(), 0)) all.emplace_back(name);
  if (all.empty()) refuse("it is empty");
  return all;
}

std::optional<std::uint64_t> ZipArchive::size_of(const std::string& entry) const {
  zip_stat_t status;
  if (zip_stat(archive_.get(), entry.c_str(), 0, &status) != 0) return std::nullopt;
  if (status.size > most_entry_bytes_)
    refuse(fmt::format("{:.80} claims to have {} bytes", entry, status.size));
  return status.size;
}

// An entry that is open for reading.
class ZipArchive::Entry {
 public:
  Entry(const ZipArchive& archive, const std::string& name)
      : archive_(archive),
        name_(name),
        file_(zip_fopen(archive.archive_.get(), name.c_str(), 0), zip_fclose) {
    if (!archive.size_of(name)) archive.refuse(fmt::format("it lacks {:.80}", name));
    if (!file_)
      archive.refuse(fmt::format("{:.80}: {}", name, zip_strerror(archive.archive_.get())));
  }

  // It has fewer bytes only at the end.
  const std::string& next(std::uint64_t wanted) {
    part_.resize(wanted);
    std::uint64_t filled = 0;
    for (zip_int64_t count = 1; count > 0 && filled < wanted;) {
      count = zip_fread(file_.get(), &part_[filled], wanted - filled);
      if (count < 0)
        archive_.refuse(fmt::format("{:.80}: {}", name_, zip_file_strerror(file_.get())));
      filled += static_cast<std::uint64_t>(count);
    }
    part_.resize(filled);
    return part_;
  }

 private:
  const ZipArchive& archive_;
  std::string name_;
  std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file_;
  std::string part_;
};

void ZipArchive::read(const std::string& entry, const BytesVisitor& visit) const {
  Entry open(*this, entry);
  std::uint64_t left = size_of(entry).value_or(0);
  for (std::uint64_t wanted = 0; (wanted = std::min<std::uint64_t>(File::kPartBytes, left)) > 0;
       left -= wanted) {
    const std::string& part = open.next(wanted);
    if (part.size() < wanted) break;
    visit(part);
  }
  // The CRC is checked on reading past the end.
  if (left > 0 || !open.next(1).empty())
    refuse(fmt::format("{:.80} has another size than it claims", entry));
}

std::string ZipArchive::read_start(const std::string& entry, std::uint64_t bytes) const {
  return Entry(*this, entry).next(bytes);
}

std::string ZipArchive::read(const std::string& entry) const {
  std::string bytes;
  read(entry, [&](std::string_view part) { bytes += part; });
  return bytes;
}

void ZipArchive::refuse(std::string_view finding) const {
  throw DataError(fmt::format("{} is a damaged zip file: {}; copy it again", name_, finding));
}

}  // namespace onmt
