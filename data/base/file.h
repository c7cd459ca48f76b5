#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

// Access to files and pipes through their descriptors.
namespace onmt {

using Path = std::filesystem::path;

inline constexpr std::string_view kStandardInputPath = "/dev/stdin";

// Owns an open file descriptor. One thread at a time may use it, except where a method says
// otherwise. Every failure is an IoError with the file's name and the system's reason.
class File {
 public:
  static File open(const Path& path);    // Does not wait for the writer of a named pipe.
  static File create(const Path& path);  // Empties an existing file.
  static File append(const Path& path);  // Creates a missing file.
  // A scratch file for reading and writing, which disappears with this object.
  static File nameless(const Path& folder);
  static File standard_input();
  static File standard_output();
  // The end for reading, and the end for writing.
  static std::pair<File, File> pipe(const std::string& name);

  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::uint64_t size() const;
  [[nodiscard]] int descriptor() const { return descriptor_; }
  // Whether the process has descriptors to spare. The first call raises its limit on them.
  [[nodiscard]] bool may_stay_open() const;

  // Reads what is available, waiting for at least one byte. Returns 0 at the end.
  std::size_t read_some(std::span<char> buffer);
  // True when read_some would return without waiting for a writer.
  [[nodiscard]] bool is_ready() const;
  // Waits until this file or the other is ready.
  void wait_with(const File& other) const;
  // Fills the buffer, or throws DataError if the file ends first. Safe from several threads.
  void read_at(std::uint64_t offset, std::span<char> buffer) const;
  [[nodiscard]] std::string read_at(std::uint64_t offset, std::size_t bytes) const;

  // Visits a range of the file in parts of kPartBytes, and a shorter last one. As safe as read_at.
  static constexpr std::size_t kPartBytes = 1 << 20;
  void read_in_parts(std::uint64_t offset, std::uint64_t bytes,
                     const std::function<void(std::string_view)>& visit) const;

  void write(std::string_view bytes);
  // The next write replaces the file's first bytes.
  void rewind();
  // Reserves disk space for this many bytes.
  void allocate(std::uint64_t bytes);
  void truncate(std::uint64_t bytes);
  // Starts writing to the disk without waiting, so that a later sync has less to do.
  void start_sync() const;
  void sync();

  // Takes an exclusive lock, which ends with this object or the process. Returns false if another
  // holds it and `wait` is false.
  bool lock(bool wait);

 private:
  File(int descriptor, std::string name, std::string_view action);
  [[noreturn]] void fail(std::string_view action) const;

  int descriptor_ = -1;
  std::string name_;
};

}  // namespace onmt
