#include "data/base/paths.h"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cctype>
#include <cerrno>
#include <cstdlib>

#include "data/base/errors.h"

namespace onmt {

Path with_suffix(const Path& prefix, std::string_view suffix) {
  return Path(prefix).concat(suffix);
}

Path as_prefix(const Path& given, std::string_view name) {
  return given.has_filename() ? given : given / name;
}

std::string file_name_part(std::string_view text) {
  std::string part;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (std::isalnum(byte) != 0 || letter == '_' || letter == '-') {
      part += letter;
    } else {
      part += fmt::format("%{:02X}", byte);
    }
  }
  return part;
}

Path folder_of(const Path& path) {
  return path.has_parent_path() ? path.parent_path() : Path(".");
}

Path file_holding(const Path& path) {
  std::error_code missing;
  for (Path start = path; start.has_relative_path(); start = start.parent_path()) {
    if (std::filesystem::is_regular_file(start, missing)) return start;
  }
  return path;
}

bool path_exists(const Path& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

bool is_read_once(const Path& path) {
  std::error_code ignored;
  return path == kStandardInputPath || std::filesystem::is_other(path, ignored);
}

void require_readable(const Path& path, std::string_view key) {
  if (path == kStandardInputPath) return;
  if (::access(path.c_str(), R_OK) != 0) {
    const std::string reason = std::generic_category().message(errno);
    throw UsageError(
        fmt::format("{}: cannot read {}: {}{}", key, path.string(), reason,
                    path.is_relative() ? " (paths are relative to the working directory)" : ""));
  }
  if (std::filesystem::is_directory(path)) {
    throw UsageError(fmt::format("{}: {} is a folder; give a file", key, path.string()));
  }
}

void require_writable_folder(const Path& path, std::string_view key) {
  const Path folder = folder_of(path);
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (!error) {
    // Permission bits do not show a read-only mount or a quota, so make a file.
    std::string probe = (folder / ".onmt-probe-XXXXXX").string();
    const int descriptor = ::mkstemp(probe.data());
    if (descriptor >= 0) {
      ::close(descriptor);
      remove_file(probe);
      return;
    }
    error.assign(errno, std::generic_category());
  }
  throw UsageError(fmt::format("{}: cannot write in the folder {}: {}; choose another place", key,
                               folder.string(), error.message()));
}

void refuse_large_file(const Path& path, std::uint64_t max_bytes) {
  throw DataError(fmt::format("{} is larger than the limit of {} bytes; is it the right file?",
                              path.string(), max_bytes));
}

std::string read_whole_file(const Path& path, std::uint64_t max_bytes) {
  File file = File::open(path);
  if (file.size() > max_bytes) refuse_large_file(path, max_bytes);
  std::string content;
  std::array<char, 1 << 16> buffer{};
  while (const std::size_t count = file.read_some(buffer)) {
    content.append(buffer.data(), count);
    if (content.size() > max_bytes) refuse_large_file(path, max_bytes);
  }
  return content;
}

void rename_file(const Path& from, const Path& to) {
  std::error_code error;
  std::filesystem::rename(from, to, error);
  if (error) throw IoError(fmt::format("cannot write {}: {}", to.string(), error.message()));
}

void remove_file(const Path& path) {
  std::error_code error;
  std::filesystem::remove(path, error);
  if (error) throw IoError(fmt::format("cannot remove {}: {}", path.string(), error.message()));
}

}  // namespace onmt
