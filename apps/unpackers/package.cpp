// unpack-package reads and replaces members of a zip file, such as a .docx. Its standard input is
// frames (onmt/documents/formats/word/package_frames.h), of which the first is that file.
//
// unpack-package read     takes names, and writes a frame with each one's content.
// unpack-package replace  takes names and contents in turn, and writes the new zip file. The other
//                         members are copied without being unpacked.

#include <zip.h>

#include <iostream>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>

#include "onmt/documents/base/document.h"
#include "onmt/documents/formats/word/package_frames.h"

namespace {

class Package {
 public:
  // The bytes must outlive this object.
  explicit Package(std::string_view bytes)
      : bytes_(zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr), zip_source_free) {
    archive_.reset(zip_open_from_source(bytes_.get(), 0, nullptr));
    if (!archive_) {
      throw std::runtime_error(
          "it is not a zip file, or is damaged; a .doc or a file with a password must be saved as "
          "a "
          "plain .docx first");
    }
    zip_source_keep(bytes_.get());  // The archive has taken one reference.
    zip_uint64_t room = onmt::kMostDocumentBytes;
    for (zip_int64_t index = zip_get_num_entries(archive_.get(), 0); index-- > 0;) {
      zip_stat_t member;
      check(zip_stat_index(archive_.get(), static_cast<zip_uint64_t>(index), 0, &member) == 0);
      if (member.size > room) {
        throw std::runtime_error("it unpacks to more than the limit of " +
                                 std::to_string(onmt::kMostDocumentBytes >> 20) + " MiB; split it");
      }
      room -= member.size;
    }
  }

  std::string read(const std::string& name) {
    const zip_stat_t member = find(name);
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
        zip_fopen_index(archive_.get(), member.index, 0), zip_fclose);
    check(file != nullptr);
    // The checksum is verified only by a read that meets the end.
    std::string content(member.size + 1, '\0');
    const zip_int64_t count = zip_fread(file.get(), content.data(), content.size());
    if (std::cmp_not_equal(count, member.size) || zip_fread(file.get(), &content.back(), 1) != 0)
      throw std::runtime_error("its member " + name + " is damaged");
    content.pop_back();
    return content;
  }

  // The content must outlive this object. The member keeps its time, so that runs are repeatable.
  void replace(const std::string& name, std::string_view content) {
    const zip_stat_t member = find(name);
    zip_source_t* source = zip_source_buffer(archive_.get(), content.data(), content.size(), 0);
    check(source != nullptr && zip_file_replace(archive_.get(), member.index, source, 0) == 0 &&
          zip_file_set_mtime(archive_.get(), member.index, member.mtime, 0) == 0);
  }

  std::string finish() && {
    check(zip_close(archive_.get()) == 0);
    std::ignore = archive_.release();
    zip_stat_t whole;
    const bool is_open =
        zip_source_stat(bytes_.get(), &whole) == 0 && zip_source_open(bytes_.get()) == 0;
    std::string bytes(is_open ? whole.size : 0, '\0');
    if (!is_open || zip_source_read(bytes_.get(), bytes.data(), bytes.size()) != std::ssize(bytes))
      throw std::runtime_error("the new zip file cannot be made");
    return bytes;
  }

 private:
  void check(bool is_done) {
    if (!is_done) throw std::runtime_error(zip_strerror(archive_.get()));
  }

  zip_stat_t find(const std::string& name) {
    zip_stat_t member;
    if (zip_stat(archive_.get(), name.c_str(), ZIP_FL_NOCASE, &member) != 0)
      throw std::runtime_error("it has no member " + name + ", so it is not a whole .docx");
    return member;
  }

  std::unique_ptr<zip_source_t, decltype(&zip_source_free)> bytes_;
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive_{nullptr, zip_discard};
};

std::string answer_request(bool replaces, std::string_view frames) {
  Package package(onmt::take_frame(frames));
  std::string contents;
  while (!frames.empty()) {
    const std::string name(onmt::take_frame(frames));
    if (replaces) {
      package.replace(name, onmt::take_frame(frames));
    } else {
      onmt::append_frame(contents, package.read(name));
    }
  }
  return replaces ? std::move(package).finish() : contents;
}

}  // namespace

int main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);
  try {
    const std::string_view action = argc == 2 ? argv[1] : "";
    if (action != "read" && action != "replace")
      throw std::runtime_error("usage: unpack-package read|replace");
    std::ostringstream frames;
    frames << std::cin.rdbuf();
    std::cout << answer_request(action == "replace", frames.view());
    return std::cout.flush() ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what();
    return 1;
  }
}
