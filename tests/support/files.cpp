#include "tests/support/files.h"

#include <iconv.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>

namespace onmt::test {

ScratchFolder::ScratchFolder() : previous_(std::filesystem::current_path()) {
  std::string name = (std::filesystem::temp_directory_path() / "onmt-test-XXXXXX").string();
  if (::mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make a scratch folder");
  path_ = name;
  std::filesystem::current_path(path_);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::current_path(previous_, ignored);
  std::filesystem::remove_all(path_, ignored);
}

Path source_dir() {
  return ONMT_SOURCE_DIR;
}

Path build_dir() {
  return ONMT_BUILD_DIR;
}

void write_file(const Path& path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

std::string read_file(const Path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

std::vector<std::string> split_lines(const std::string& text) {
  std::istringstream stream(text);
  std::vector<std::string> lines;
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

std::string gzip(std::string_view bytes) {
  gzFile file = gzopen("packed.tmp", "wb");
  gzwrite(file, bytes.data(), static_cast<unsigned>(bytes.size()));
  gzclose(file);
  std::string packed = read_file("packed.tmp");
  std::filesystem::remove("packed.tmp");
  return packed;
}

std::string zstd(std::string_view bytes) {
  std::string packed(ZSTD_compressBound(bytes.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), bytes.data(), bytes.size(), 1));
  return packed;
}

std::string xz(std::string_view bytes) {
  std::string packed(lzma_stream_buffer_bound(bytes.size()), '\0');
  std::size_t size = 0;
  if (lzma_easy_buffer_encode(0, LZMA_CHECK_CRC64, nullptr,
                              reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size(),
                              reinterpret_cast<std::uint8_t*>(packed.data()), &size,
                              packed.size()) != LZMA_OK) {
    throw std::runtime_error("xz failed");
  }
  return packed.substr(0, size);
}

std::string encoded_as(const char* encoding, std::string text) {
  std::string converted(4 * text.size(), '\0');
  char* from = text.data();
  char* to = converted.data();
  std::size_t left = text.size();
  std::size_t room = converted.size();
  iconv_t converter = ::iconv_open(encoding, "UTF-8");
  ::iconv(converter, &from, &left, &to, &room);
  ::iconv_close(converter);
  if (left > 0) throw std::runtime_error("iconv failed");
  return converted.substr(0, converted.size() - room);
}

std::vector<std::string> list_files(const Path& folder) {
  std::vector<std::string> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) files.push_back(entry.path().lexically_relative(folder).string());
  }
  std::ranges::sort(files);
  return files;
}

std::vector<std::string> damaged_copies(const std::string& bytes) {
  std::vector<std::string> copies;
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    copies.push_back(bytes);
    copies.back()[at] = static_cast<char>(bytes[at] ^ (1 << (at % 8)));
    copies.push_back(bytes.substr(0, at));
  }
  copies.push_back(bytes + '\0');
  return copies;
}

}  // namespace onmt::test
