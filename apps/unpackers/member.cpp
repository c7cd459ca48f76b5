// unpack-member ARCHIVE MEMBER writes one file of a zip, tar or other archive to standard output.
// See data/input/unpacker_process.h.

#include <archive.h>
#include <archive_entry.h>
#include <unistd.h>
#include <zlib.h>

#include <array>
#include <cerrno>
#include <clocale>
#include <filesystem>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

namespace {

[[noreturn]] void refuse_damaged(const char* reason) {
  throw std::runtime_error(std::string("the archive is damaged, or is none (") +
                           (reason == nullptr ? "no reason is known" : reason) + ")");
}

// libarchive does not verify gzip's checksum, and tar has none for its members, so zlib unpacks
// such a file.
struct GzipFile {
  std::unique_ptr<gzFile_s, decltype(&gzclose)> file;
  std::array<char, 1 << 16> buffer{};

  // Returns the bytes that it has put in the buffer, or -1 for damage.
  la_ssize_t read() {
    const int count = gzread(file.get(), buffer.data(), static_cast<unsigned>(buffer.size()));
    int error = Z_OK;
    gzerror(file.get(), &error);
    return error == Z_OK ? count : -1;
  }

  static la_ssize_t read_for(archive* reader, void* self, const void** bytes) {
    auto& gzip = *static_cast<GzipFile*>(self);
    *bytes = gzip.buffer.data();
    const la_ssize_t count = gzip.read();
    if (count < 0) archive_set_error(reader, EILSEQ, "gzip's data is wrong");
    return count;
  }
};

void write_member(const char* file, const std::filesystem::path& member) {
  GzipFile gzip{.file = {gzopen(file, "rb"), gzclose}};
  const bool is_gzip = gzip.file && gzdirect(gzip.file.get()) == 0;
  const std::unique_ptr<archive, decltype(&archive_read_free)> reader(archive_read_new(),
                                                                      archive_read_free);
  const auto check = [&](int status, int least) {
    if (status < least) refuse_damaged(archive_error_string(reader.get()));
    return status;
  };
  archive_read_support_filter_all(reader.get());
  archive_read_support_format_zip(reader.get());
  archive_read_support_format_tar(reader.get());
  archive_read_support_format_7zip(reader.get());
  check(is_gzip ? archive_read_open(reader.get(), &gzip, nullptr, GzipFile::read_for, nullptr)
                : archive_read_open_filename(reader.get(), file, 1 << 16),
        ARCHIVE_OK);
  bool is_found = false;
  std::string others;
  for (archive_entry* entry = nullptr;
       check(archive_read_next_header(reader.get(), &entry), ARCHIVE_WARN) != ARCHIVE_EOF;) {
    const char* name = archive_entry_pathname(entry);
    if (name == nullptr || archive_entry_filetype(entry) != AE_IFREG) continue;
    if (std::filesystem::path(name).lexically_normal() == member.lexically_normal()) {
      if (std::exchange(is_found, true))
        throw std::runtime_error("the archive has two files of that name; unpack the right one");
      // A wrong checksum is only a warning to the library.
      check(archive_read_data_into_fd(reader.get(), STDOUT_FILENO), ARCHIVE_OK);
    }
    if (others.size() < 1000) others += std::string(others.empty() ? "" : ", ") + name;
  }
  // The checksum follows the padding at the end of a tar file.
  for (la_ssize_t count = 0; is_gzip && (count = gzip.read()) != 0;) {
    if (count < 0) refuse_damaged("gzip's checksum is wrong");
  }
  if (is_found) return;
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
