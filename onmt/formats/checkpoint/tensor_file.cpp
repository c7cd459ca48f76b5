#include "onmt/formats/checkpoint/tensor_file.h"

#include <ATen/ops/empty.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "data/base/atomic_file.h"
#include "data/base/binary.h"
#include "data/base/checksum.h"
#include "data/base/errors.h"
#include "data/base/json.h"
#include "data/input/foreign_files.h"
#include "onmt/formats/torch/safetensors.h"
#include "onmt/runtime/long_work.h"

namespace onmt {
namespace {

constexpr std::string_view kFormat = "onmt-checkpoint";
constexpr std::string_view kVersion = "1";
constexpr std::uint64_t kMaxHeaderBytes = 100'000'000;  // The limit of the safetensors library.

// The header's checksum stands at a fixed place and covers all that follows it in the header.
constexpr std::string_view kHeaderStart = R"({"__metadata__":{"header_checksum":")";
constexpr std::size_t kChecksumDigits = 16;
constexpr std::size_t kCoveredFrom = kHeaderStart.size() + kChecksumDigits;

// The types that a checkpoint may hold, and their names in its header.
constexpr std::array kStoredTypes{at::kFloat, at::kBFloat16, at::kHalf, at::kChar, at::kByte};
constexpr std::array<std::string_view, 5> kStoredTypeNames{"F32", "BF16", "F16", "I8", "U8"};

std::string_view bytes_of(const at::Tensor& tensor) {
  return {static_cast<const char*>(tensor.const_data_ptr()), tensor.nbytes()};
}

// Gives a tensor's bytes as the file stores them. Each object gives them once.
class StoredBytes {
 public:
  StoredBytes(const TensorFileContent& content, const std::pair<std::string, at::Tensor>& named)
      : tensor_(named.second) {
    if (const auto found = content.narrowed.find(named.first); found != content.narrowed.end())
      narrowing_ = &found->second;
  }

  [[nodiscard]] at::ScalarType type() const {
    return narrowing_ == nullptr ? tensor_.scalar_type() : narrowing_->type;
  }
  [[nodiscard]] std::uint64_t size() const {
    return static_cast<std::uint64_t>(tensor_.numel()) * c10::elementSize(type());
  }

  [[nodiscard]] std::uint64_t find_checksum() {
    if (narrowing_ == nullptr) return checksum(bytes_of(tensor_.cpu().contiguous()));
    return checksum_in_parts([&] { return next_rows(); });
  }
  void write_to(AtomicFile& file) {
    if (narrowing_ == nullptr) {
      file.write(bytes_of(tensor_.cpu().contiguous()));
      return;
    }
    for (std::string part = next_rows(); !part.empty(); part = next_rows()) file.write(part);
  }

 private:
  std::string next_rows() {
    constexpr std::int64_t kPartElements = 8192;
    const std::int64_t rows = std::min((kPartElements / (tensor_.numel() / tensor_.size(0))) + 1,
                                       tensor_.size(0) - next_row_);
    at::Tensor part = tensor_.narrow(0, next_row_, rows).cpu();
    if (const at::Tensor& scales = narrowing_->row_scales; scales.defined())
      part = part.mul(scales.narrow(0, next_row_, rows).unsqueeze(1)).round_();
    next_row_ += rows;
    return rows == 0 ? "" : std::string(bytes_of(part.to(narrowing_->type).contiguous()));
  }

  at::Tensor tensor_;
  const Narrowing* narrowing_ = nullptr;
  std::int64_t next_row_ = 0;
};

std::string make_header(const TensorFileContent& content) {
  nlohmann::ordered_json header;
  header["__metadata__"] = {{"header_checksum", std::string(kChecksumDigits, '0')},
                            {"format", kFormat},
                            {"format_version", kVersion}};
  Json checksums = Json::object();
  std::uint64_t offset = 0;
  for (const auto& named : content.tensors) {
    const auto& [name, tensor] = named;
    StoredBytes bytes(content, named);
    const auto* stored = std::ranges::find(kStoredTypes, bytes.type());
    if (stored == kStoredTypes.end()) throw std::logic_error("cannot store the type of " + name);
    header[name] = {
        {"dtype", kStoredTypeNames.at(static_cast<std::size_t>(stored - kStoredTypes.begin()))},
        {"shape", tensor.sizes().vec()},
        {"data_offsets", {offset, offset + bytes.size()}}};
    offset += bytes.size();
    checksums[name] = to_hex(bytes.find_checksum());
  }
  header["__metadata__"]["tensor_checksums"] = checksums.dump();
  for (const auto& [key, value] : content.metadata) header["__metadata__"][key] = value;

  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');  // Keeps the tensors aligned.
  text.replace(kHeaderStart.size(), kChecksumDigits,
               to_hex(checksum(std::string_view(text).substr(kCoveredFrom))));
  return text;
}

}  // namespace

void write_tensor_file(const Path& path, TensorFileContent content) {
  // Wider types first, so that every tensor is aligned for readers that map the file.
  std::ranges::stable_sort(content.tensors, std::greater(), [&](const auto& named) {
    return c10::elementSize(StoredBytes(content, named).type());
  });
  const std::string header = make_header(content);
  if (header.size() > kMaxHeaderBytes) {
    throw RunError(
        fmt::format("the header of {} would pass the limit of {} bytes; use a smaller "
                    "vocabulary",
                    path.string(), kMaxHeaderBytes));
  }
  std::string length;
  append_number(length, std::uint64_t{header.size()});
  AtomicFile file(path);
  file.write(length + header);
  for (const auto& named : content.tensors) StoredBytes(content, named).write_to(file);
  file.commit();
}

std::uint64_t tensor_file_bytes(const TensorFileContent& content) {
  std::uint64_t bytes = kSafetensorsLengthBytes + make_header(content).size();
  for (const auto& named : content.tensors) bytes += StoredBytes(content, named).size();
  return bytes;
}

TensorFile::TensorFile(const Path& path) : file_(File::open(path)) {
  try {
    parse_header(read_verified_header());
  } catch (const Json::exception&) {
    refuse("its header is malformed");
  }
}

void TensorFile::refuse(std::string_view finding) const {
  throw DataError(
      fmt::format("{} is damaged or not a checkpoint of this toolkit: {}", name(), finding));
}

std::string TensorFile::read_verified_header() const {
  const std::string start = file_.read_at(0, std::min<std::uint64_t>(file_.size(), 512));
  if (start.find(kHeaderStart) != kSafetensorsLengthBytes) {
    if (const ForeignFile* foreign = recognize_file(start)) refuse(foreign->describe("it"));
    refuse(start.size() < kSafetensorsLengthBytes + kCoveredFrom ? "it is too short"
                                                                 : "it does not start like one");
  }
  std::string header = read_safetensors_header(file_, kMaxHeaderBytes).value_or("");
  if (header.size() < kCoveredFrom) refuse("its header does not fit in it");
  if (to_hex(checksum(std::string_view(header).substr(kCoveredFrom))) !=
      header.substr(kHeaderStart.size(), kChecksumDigits)) {
    refuse("its header fails its checksum");
  }
  return header;
}

void TensorFile::parse_header(const std::string& header) {
  const Json json = parse_json(header);
  json.at("__metadata__").get_to(metadata_);
  if (metadata("format") != kFormat) refuse("it names another format");
  if (metadata("format_version") != kVersion) {
    throw UsageError(
        fmt::format("{} has checkpoint format {}, and this release reads format {}; upgrade",
                    name(), metadata("format_version"), kVersion));
  }
  const Json checksums = parse_json(metadata("tensor_checksums"));
  const std::uint64_t data_begin = kSafetensorsLengthBytes + header.size();
  std::uint64_t data_end = data_begin;
  for (const SafetensorsEntry& entry :
       parse_safetensors_entries(json, kStoredTypeNames, data_begin, file_.size())) {
    if (entry.flaw == SafetensorsEntry::Flaw::beyond_end) refuse("it is cut short");
    if (entry.flaw != SafetensorsEntry::Flaw::none || entry.type == kStoredTypes.size())
      refuse(fmt::format("tensor {} is described wrongly", entry.name));
    entries_[entry.name] = {.type = kStoredTypes.at(entry.type),
                            .shape = entry.shape,
                            .offset = entry.offset,
                            .bytes = entry.bytes,
                            .checksum = checksums.at(entry.name)};
    data_end += entry.bytes;
  }
  if (data_end != file_.size()) refuse("its size does not match its header");
}

const std::string& TensorFile::metadata(const std::string& key) const {
  if (!has_metadata(key)) refuse(fmt::format("it has no '{}'", key));
  return metadata_.at(key);
}

std::vector<std::string> TensorFile::tensor_names() const {
  std::vector<std::string> names;
  names.reserve(entries_.size());
  for (const auto& [tensor, entry] : entries_) names.push_back(tensor);
  return names;
}

const TensorFile::Entry& TensorFile::entry_of(const std::string& tensor) const {
  if (!entries_.contains(tensor)) refuse(fmt::format("it has no tensor {}", tensor));
  return entries_.at(tensor);
}

void TensorFile::require_checksum(const std::string& tensor, std::uint64_t found) const {
  if (to_hex(found) == entry_of(tensor).checksum) return;
  refuse(fmt::format("tensor {} fails its checksum", tensor));
}

at::Tensor TensorFile::read(const std::string& tensor) const {
  at::Tensor values = at::empty(entry_of(tensor).shape, entry_of(tensor).type);
  read_into(tensor, values);
  return values;
}

void TensorFile::read_into(const std::string& tensor, const at::Tensor& destination) const {
  const Entry& entry = entry_of(tensor);
  if (destination.sizes() != entry.shape) {
    refuse(fmt::format("tensor {} has shape {}, not {}", tensor, entry.shape,
                       destination.sizes().vec()));
  }
  const bool is_direct = destination.is_cpu() && destination.is_contiguous() &&
                         destination.scalar_type() == entry.type;
  const at::Tensor values = is_direct ? destination : at::empty(entry.shape, entry.type);
  file_.read_at(entry.offset, std::span(static_cast<char*>(values.data_ptr()), values.nbytes()));
  require_checksum(tensor, checksum(bytes_of(values)));
  note_progress();
  if (!is_direct) destination.copy_(values);
}

void TensorFile::verify() const {
  constexpr std::uint64_t kPartBytes = 1 << 20;
  for (const auto& [tensor, entry] : entries_) {
    std::uint64_t done = 0;
    const auto next_part = [&] {
      std::string part =
          file_.read_at(entry.offset + done, std::min(kPartBytes, entry.bytes - done));
      done += part.size();
      return part;
    };
    require_checksum(tensor, checksum_in_parts(next_part));
  }
}

}  // namespace onmt
