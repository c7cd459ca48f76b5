#include "onmt/formats/checkpoint/tensor_file.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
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

using NamedStreams = std::vector<std::pair<std::string, TensorStream>>;

TensorStream narrowed_stream(const at::Tensor& tensor, const Narrowing& narrowing) {
  const auto read = [=](const TensorStream::Visitor& visit) {
    constexpr std::int64_t kPartElements = 8192;
    const std::int64_t step = (kPartElements / (tensor.numel() / tensor.size(0))) + 1;
    for (std::int64_t first = 0; first < tensor.size(0); first += step) {
      at::Tensor part = tensor.slice(0, first, first + step).cpu();
      if (const at::Tensor& scales = narrowing.row_scales; scales.defined())
        part = part.mul(scales.slice(0, first, first + step).unsqueeze(1)).round_();
      visit(part.to(narrowing.type).contiguous().view({-1}));
    }
  };
  return {.shape = tensor.sizes().vec(), .type = narrowing.type, .read = read};
}

// Wider types first, so that every tensor is aligned for readers that map the file.
NamedStreams in_stored_order(const TensorFileContent& content) {
  NamedStreams all = content.streams;
  for (const auto& [name, tensor] : content.tensors) {
    const auto found = content.narrowed.find(name);
    all.emplace_back(name, found == content.narrowed.end()
                               ? TensorStream::of(tensor)
                               : narrowed_stream(tensor, found->second));
  }
  std::ranges::stable_sort(all, std::greater(),
                           [](const auto& named) { return c10::elementSize(named.second.type); });
  return all;
}

std::uint64_t stored_bytes(const TensorStream& stream) {
  return static_cast<std::uint64_t>(c10::multiply_integers(stream.shape)) *
         c10::elementSize(stream.type);
}

void add_entries(nlohmann::ordered_json& header, const NamedStreams& streams) {
  std::uint64_t offset = 0;
  for (const auto& [name, stream] : streams) {
    const auto* stored = std::ranges::find(kStoredTypes, stream.type);
    if (stored == kStoredTypes.end()) throw std::logic_error("cannot store the type of " + name);
    header[name] = {
        {"dtype", kStoredTypeNames.at(static_cast<std::size_t>(stored - kStoredTypes.begin()))},
        {"shape", stream.shape},
        {"data_offsets", {offset, offset + stored_bytes(stream)}}};
    offset += stored_bytes(stream);
  }
}

// Spaces at the end keep the tensors aligned.
std::string padded_text(const nlohmann::ordered_json& header) {
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');
  return text;
}

void write_header(AtomicFile& file, const std::string& header) {
  std::string length;
  append_number(length, std::uint64_t{header.size()});
  file.write(length);
  file.write(header);
}

// Its length does not depend on the tensors' checksums. Those that `checksums` lacks are zero.
std::string make_header(const TensorFileContent& content, const NamedStreams& streams,
                        std::span<const std::uint64_t> checksums) {
  nlohmann::ordered_json header;
  header["__metadata__"] = {{"header_checksum", std::string(kChecksumDigits, '0')},
                            {"format", kFormat},
                            {"format_version", kVersion}};
  add_entries(header, streams);
  Json by_name = Json::object();
  for (std::size_t index = 0; index < streams.size(); ++index)
    by_name[streams[index].first] = to_hex(index < checksums.size() ? checksums[index] : 0);
  header["__metadata__"]["tensor_checksums"] = by_name.dump();
  for (const auto& [key, value] : content.metadata) header["__metadata__"][key] = value;

  std::string text = padded_text(header);
  text.replace(kHeaderStart.size(), kChecksumDigits,
               to_hex(checksum(std::string_view(text).substr(kCoveredFrom))));
  return text;
}

}  // namespace

std::string_view bytes_of(const at::Tensor& tensor) {
  return {static_cast<const char*>(tensor.const_data_ptr()), tensor.nbytes()};
}

at::Tensor vector_over(std::string_view bytes, at::ScalarType type) {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): LibTorch has no constant tensors.
  return at::from_blob(const_cast<char*>(bytes.data()),
                       {static_cast<std::int64_t>(bytes.size() / c10::elementSize(type))}, type);
}

TensorStream TensorStream::of(const at::Tensor& tensor) {
  return {.shape = tensor.sizes().vec(),
          .type = tensor.scalar_type(),
          .read = [tensor](const Visitor& visit) { visit(tensor.cpu().contiguous().view({-1})); }};
}

void TensorStream::copy_to(const at::Tensor& destination) const {
  std::int64_t done = 0;
  read([&](const at::Tensor& part) {
    destination.view({-1}).narrow(0, done, part.numel()).copy_(part);
    done += part.numel();
  });
}

at::Tensor TensorStream::whole() const {
  at::Tensor values = at::empty(shape);
  copy_to(values);
  return values;
}

void TensorStream::read_rows(
    const std::function<void(const at::Tensor&, std::int64_t)>& visit) const {
  constexpr std::int64_t kBlockElements = 1 << 17;
  const std::int64_t width = shape.at(1);
  const at::Tensor block = at::empty({std::min((kBlockElements / width) + 1, shape[0]) * width});
  std::int64_t first_row = 0;
  std::int64_t filled = 0;
  read([&](const at::Tensor& part) {
    for (std::int64_t done = 0; done < part.numel();) {
      const std::int64_t count = std::min(part.numel() - done, block.numel() - filled);
      block.narrow(0, filled, count).copy_(part.narrow(0, done, count));
      done += count;
      filled += count;
      if (filled < std::min(block.numel(), (shape[0] - first_row) * width)) continue;
      visit(block.narrow(0, 0, filled).view({-1, width}), first_row);
      first_row += std::exchange(filled, 0) / width;
    }
  });
}

void write_tensor_file(const Path& path, const TensorFileContent& content) {
  const NamedStreams streams = in_stored_order(content);
  const std::string header = make_header(content, streams, {});
  if (header.size() > kMaxHeaderBytes) {
    throw RunError(
        fmt::format("the header of {} would pass the limit of {} bytes; use a smaller "
                    "vocabulary",
                    path.string(), kMaxHeaderBytes));
  }
  AtomicFile file(path);
  write_header(file, header);
  // Each tensor is read once, so the header gets their checksums afterwards.
  std::vector<std::uint64_t> checksums;
  for (const auto& named : streams) {
    checksums.push_back(checksum_in_parts([&](const BytesVisitor& add) {
      named.second.read([&](const at::Tensor& part) {
        add(bytes_of(part));
        file.write(bytes_of(part));
      });
    }));
  }
  file.rewind();
  write_header(file, make_header(content, streams, checksums));
  file.commit();
}

void write_plain_safetensors(const Path& path,
                             const std::vector<std::pair<std::string, at::Tensor>>& tensors) {
  const NamedStreams streams = in_stored_order({.tensors = tensors});
  nlohmann::ordered_json header;
  header["__metadata__"]["format"] = "pt";
  add_entries(header, streams);
  AtomicFile file(path);
  write_header(file, padded_text(header));
  for (const auto& named : streams)
    named.second.read([&](const at::Tensor& part) { file.write(bytes_of(part)); });
  file.commit();
}

bool starts_as_checkpoint(const Path& path) {
  const File file = File::open(path);
  return file.size() >= kSafetensorsLengthBytes + kHeaderStart.size() &&
         file.read_at(kSafetensorsLengthBytes, kHeaderStart.size()) == kHeaderStart;
}

std::uint64_t tensor_file_bytes(const TensorFileContent& content) {
  const NamedStreams streams = in_stored_order(content);
  std::uint64_t bytes = kSafetensorsLengthBytes + make_header(content, streams, {}).size();
  for (const auto& named : streams) bytes += stored_bytes(named.second);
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

void TensorFile::require_shape(const std::string& tensor, at::IntArrayRef shape) const {
  if (const Entry& entry = entry_of(tensor); shape != entry.shape)
    refuse(fmt::format("tensor {} has shape {}, not {}", tensor, entry.shape, shape.vec()));
}

void TensorFile::read_into(const std::string& tensor, const at::Tensor& destination) const {
  require_shape(tensor, destination.sizes());
  const Entry& entry = entry_of(tensor);
  if (!destination.is_cpu() || destination.scalar_type() != entry.type) {
    stream(tensor).copy_to(destination);
    return;
  }
  file_.read_at(entry.offset,
                std::span(static_cast<char*>(destination.data_ptr()), destination.nbytes()));
  require_checksum(tensor, checksum(bytes_of(destination)));
  note_progress();
}

TensorStream TensorFile::stream(const std::string& tensor) const {
  const Entry& entry = entry_of(tensor);
  const auto read = [this, &entry, tensor](const TensorStream::Visitor& visit) {
    require_checksum(tensor, checksum_in_parts([&](const BytesVisitor& add) {
                       file_.read_in_parts(entry.offset, entry.bytes, [&](std::string_view part) {
                         add(part);
                         visit(vector_over(part, entry.type));
                         note_progress();
                       });
                     }));
  };
  return {.shape = entry.shape, .type = entry.type, .read = read};
}

void TensorFile::verify() const {
  for (const auto& [tensor, entry] : entries_)
    stream(tensor).read([](const at::Tensor& /*part*/) {});
}

}  // namespace onmt
