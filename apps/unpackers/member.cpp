// unpack-member ARCHIVE MEMBER writes one file of a zip, tar or other archive to standard output.
// See data/input/unpacker_process.h.

#include <archive.h>
#include <archive_entry.h>
#include <unistd.h>

#include <clocale>
#include <filesystem>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>

namespace {

void write_member(const char* file, const std::filesystem::path& member) {
  const std::unique_ptr<archive, decltype(&archive_read_free)> reader(archive_read_new(),
                                                                      archive_read_free);
  const auto check = [&](int status, int least) {
    if (status >= least) return status;
    const char* reason = archive_error_string(reader.get());
    throw std::runtime_error(std::string("the archive is damaged, or is none (") +
                             (reason == nullptr ? "no reason is known" : reason) + ")");
  };
  archive_read_support_filter_all(reader.get());
  archive_read_support_format_zip(reader.get());
  archive_read_support_format_tar(reader.get());
  archive_read_support_format_7zip(reader.get());
  check(archive_read_open_filename(reader.get(), file, 1 << 16), ARCHIVE_OK);
  std::string others;
  for (archive_entry* entry = nullptr;
       check(archive_read_next_header(reader.get(), &entry), ARCHIVE_WARN) != ARCHIVE_EOF;) {
    const char* name = archive_entry_pathname(entry);
    if (name == nullptr || archive_entry_filetype(entry) != AE_IFREG) continue;
    if (std::filesystem::path(name).lexically_normal() == member) {
      // A wrong checksum is only a warning to the library.
      check(archive_read_data_into_fd(reader.get(), STDOUT_FILENO), ARCHIVE_OK);
      return;
    }
    if (others.size() < 1000) others += std::string(others.empty() ? "" : ", ") + name;
  }
  throw std::runtime_error("the archive has no such file, but has " + others.substr(0, 1000));
}

}  // namespace

int main(int argc, char** argv) {
  // The library converts the members' names to the locale's encoding.
  static_cast<void>(std::setlocale(LC_CTYPE, "C.UTF-8"));  // NOLINT(concurrency-mt-unsafe)
  try {
    if (argc != 3) throw std::runtime_error("usage: unpack-member ARCHIVE MEMBER");
    write_member(argv[1], argv[2]);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what();
    return 1;
  }
}
