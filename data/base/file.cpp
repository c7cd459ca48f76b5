#include "data/base/file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "data/base/errors.h"

namespace onmt {
namespace {

template <class Call>
auto uninterrupted(const Call& call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

int open_descriptor(const Path& path, int flags) {
  return uninterrupted([&] { return ::open(path.c_str(), flags | O_CLOEXEC, 0666); });
}

}  // namespace

File::File(int descriptor, std::string name, std::string_view action)
    : descriptor_(descriptor), name_(std::move(name)) {
  if (descriptor_ < 0) fail(action);
}

File File::open(const Path& path) {
  if (path == kStandardInputPath) return standard_input();
  // Opening must not block, because one program may feed two pipes and open them in either order.
  return {open_descriptor(path, O_RDONLY | O_NONBLOCK), path.string(), "open"};
}

File File::create(const Path& path) {
  return {open_descriptor(path, O_WRONLY | O_CREAT | O_TRUNC), path.string(), "create"};
}

File File::append(const Path& path) {
  return {open_descriptor(path, O_WRONLY | O_CREAT | O_APPEND), path.string(), "write"};
}

File File::nameless(const Path& folder) {
  std::string path = (folder / ".onmt-scratch-XXXXXX").string();
  const std::string name = fmt::format("a scratch file in {}", folder.string());
  File file(::mkostemp(path.data(), O_CLOEXEC), name, "create");
  if (::unlink(path.c_str()) != 0) file.fail("create");
  return file;
}

File File::standard_input() {
  return {::dup(STDIN_FILENO), "standard input", "open"};
}

File File::standard_output() {
  return {::dup(STDOUT_FILENO), "standard output", "open"};
}

std::pair<File, File> File::pipe(const std::string& name) {
  std::array ends{-1, -1};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) ends = {-1, -1};
  return {File(ends[0], name, "open"), File(ends[1], name, "open")};
}

File::File(File&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)), name_(std::move(other.name_)) {}

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(name_, other.name_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void File::fail(std::string_view action) const {
  const std::string reason = std::generic_category().message(errno);
  throw IoError(fmt::format("cannot {} {}: {}", action, name_, reason));
}

std::uint64_t File::size() const {
  struct stat status{};
  if (::fstat(descriptor_, &status) != 0) fail("inspect");
  return static_cast<std::uint64_t>(status.st_size);
}

bool File::may_stay_open() const {
  static const rlim_t most = [] {
    rlimit limit{};
    ::getrlimit(RLIMIT_NOFILE, &limit);
    const rlimit raised{
        .rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 1 << 16)),
        .rlim_max = limit.rlim_max};
    return ::setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
  }();
  // A new descriptor is always the lowest free one.
  return static_cast<rlim_t>(descriptor_) < most / 2;
}

std::size_t File::read_some(std::span<char> buffer) {
  while (true) {
    pollfd request{.fd = descriptor_, .events = POLLIN};
    if (uninterrupted([&] { return ::poll(&request, 1, -1); }) < 0) fail("read");
    const auto count = ::read(descriptor_, buffer.data(), buffer.size());
    if (count >= 0) return static_cast<std::size_t>(count);
    if (errno != EINTR && errno != EAGAIN) fail("read");
  }
}

bool File::is_ready() const {
  pollfd request{.fd = descriptor_, .events = POLLIN};
  return uninterrupted([&] { return ::poll(&request, 1, 0); }) != 0;
}

void File::wait_with(const File& other) const {
  std::array<pollfd, 2> requests{
      {{.fd = descriptor_, .events = POLLIN}, {.fd = other.descriptor_, .events = POLLIN}}};
  if (uninterrupted([&] { return ::poll(requests.data(), requests.size(), -1); }) < 0) fail("read");
}

void File::read_at(std::uint64_t offset, std::span<char> buffer) const {
  while (!buffer.empty()) {
    const auto count = uninterrupted([&] {
      return ::pread(descriptor_, buffer.data(), buffer.size(), static_cast<off_t>(offset));
    });
    if (count < 0) fail("read");
    if (count == 0) {
      throw DataError(fmt::format("{} is cut short: it ends before byte {}", name_, offset + 1));
    }
    buffer = buffer.subspan(static_cast<std::size_t>(count));
    offset += static_cast<std::uint64_t>(count);
  }
}

std::string File::read_at(std::uint64_t offset, std::size_t bytes) const {
  std::string buffer(bytes, '\0');
  read_at(offset, std::span(buffer));
  return buffer;
}

void File::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const auto count =
        uninterrupted([&] { return ::write(descriptor_, bytes.data(), bytes.size()); });
    if (count < 0) fail("write");
    bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

void File::read_in_parts(std::uint64_t offset, std::uint64_t bytes,
                         const std::function<void(std::string_view)>& visit) const {
  std::string part;
  for (std::uint64_t done = 0; done < bytes; done += part.size()) {
    part.resize(std::min<std::uint64_t>(kPartBytes, bytes - done));
    read_at(offset + done, part);
    visit(part);
  }
}

void File::rewind() {
  if (::lseek(descriptor_, 0, SEEK_SET) != 0) fail("write");
}

void File::allocate(std::uint64_t bytes) {
  errno = ::posix_fallocate(descriptor_, 0, static_cast<off_t>(bytes));
  // Some file systems cannot promise space.
  if (errno != 0 && errno != EOPNOTSUPP && errno != EINVAL) fail("write");
}

void File::truncate(std::uint64_t bytes) {
  if (::ftruncate(descriptor_, static_cast<off_t>(bytes)) != 0) fail("shorten");
}

void File::start_sync() const {
  // Only a hint: sync reports any failure.
  ::sync_file_range(descriptor_, 0, 0, SYNC_FILE_RANGE_WRITE);
}

void File::sync() {
  // EINVAL: some network file systems cannot sync a folder.
  if (uninterrupted([&] { return ::fsync(descriptor_); }) != 0 && errno != EINVAL) fail("write");
}

bool File::lock(bool wait) {
  if (uninterrupted([&] { return ::flock(descriptor_, LOCK_EX | (wait ? 0 : LOCK_NB)); }) == 0) {
    return true;
  }
  if (errno != EWOULDBLOCK) fail("lock");
  return false;
}

}  // namespace onmt
