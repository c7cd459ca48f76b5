#include "onmt/formats/torch/numpy_file.h"

#include <fmt/format.h>

#include <algorithm>

#include "data/base/binary.h"
#include "data/base/errors.h"
#include "onmt/formats/torch/zip_archive.h"

namespace onmt {
namespace {

// An array starts with this, a minor version, the length of its header in two bytes, and the
// header:
// {'descr': '<f4', 'fortran_order': False, 'shape': (1035, 8), }
constexpr std::string_view kArrayStart = "\x93NUMPY\x01";
constexpr std::size_t kBeforeHeader = kArrayStart.size() + 3;
constexpr std::string_view kArraySuffix = ".npy";

// What stands between `opening` and the next `closing`, or nothing.
std::string_view between(std::string_view text, std::string_view opening, char closing) {
  const std::size_t begin = text.find(opening);
  if (begin == std::string_view::npos) return {};
  text.remove_prefix(begin + opening.size());
  return text.substr(0, text.find(closing));
}

}  // namespace

NumpyFile::NumpyFile(const Path& path)
    : name_(path.string()), archive_(std::make_shared<const ZipArchive>(*open_foreign_file(path))) {
  for (const std::string& entry : archive_->names()) {
    if (!entry.ends_with(kArraySuffix)) refuse(fmt::format("{:.80} is no array", entry));
    tensors_[entry.substr(0, entry.size() - kArraySuffix.size())] = describe(entry);
  }
}

// The storage is the whole entry, and the tensor's offset passes over the header.
StoredTensor NumpyFile::describe(const std::string& entry) const {
  const std::string start = archive_->read_start(entry, 1024);
  if (!start.starts_with(kArrayStart) || start.size() < kBeforeHeader)
    refuse(fmt::format("{:.80} is no array", entry));
  const std::size_t length =
      BinaryReader(start.substr(kBeforeHeader - 2, 2), "").number<std::uint16_t>();
  const std::string header = replace_all(start.substr(kBeforeHeader, length), " ", "");
  const std::string_view type = between(header, "'descr':'", '\'');
  const auto [element, width] = [&]() -> std::pair<ElementType, std::size_t> {
    if (type == "<f4") return {ElementType::float32, 4};
    if (type == "<f2") return {ElementType::float16, 2};
    return {ElementType::other, 1};
  }();
  StoredTensor tensor{.type = element,
                      .offset = static_cast<std::int64_t>((kBeforeHeader + length) / width),
                      .storage_bytes = archive_->size_of(entry).value_or(0),
                      .storage_name = entry,
                      .read = [archive = archive_, entry](const BytesVisitor& visit) {
                        archive->read(entry, visit);
                      }};
  for (const std::string& size :
       split_tokens(replace_all(between(header, "'shape':(", ')'), ",", " ")))
    tensor.shape.push_back(parse_number<std::int64_t>(size).value_or(-1));
  tensor.lay_out_by_rows();
  if (header.find("'fortran_order':False") == std::string::npos ||
      (kBeforeHeader + length) % width != 0 || !tensor.is_sound())
    refuse(fmt::format("the header of {:.80} does not match its bytes", entry));
  return tensor;
}

std::string NumpyFile::text(const std::string& name) const {
  if (!tensors_.contains(name)) refuse("it lacks " + name);
  const std::string bytes = archive_->read_start(name + std::string(kArraySuffix), 1 << 20);
  const std::string_view rest = std::string_view(bytes).substr(
      std::min(static_cast<std::size_t>(tensors_.at(name).offset), bytes.size()));
  return std::string(rest.substr(0, rest.find('\0')));
}

void NumpyFile::refuse(std::string_view finding) const {
  throw DataError(fmt::format("{} is damaged, or holds no model of Marian: {}", name_, finding));
}

}  // namespace onmt
