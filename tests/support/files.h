#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "data/base/file.h"

namespace onmt::test {

// A new empty folder that is the working directory while the object lives.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

 private:
  Path previous_;
  Path path_;
};

Path source_dir();
Path build_dir();

void write_file(const Path& path, std::string_view bytes);
std::string read_file(const Path& path);
std::vector<std::string> split_lines(const std::string& text);
std::string gzip(std::string_view bytes);
std::string zstd(std::string_view bytes);
std::string xz(std::string_view bytes);
// Converts UTF-8 with iconv, which the product does not use, so it is an independent oracle.
std::string encoded_as(const char* encoding, std::string text);

// Every file under a folder, sorted, as relative paths.
std::vector<std::string> list_files(const Path& folder);

// Copies of the bytes with one bit flipped in each place in turn, and cut short at each length.
std::vector<std::string> damaged_copies(const std::string& bytes);

}  // namespace onmt::test
