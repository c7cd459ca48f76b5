#include "onmt/formats/torch/torch_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "data/base/binary.h"
#include "data/base/errors.h"
#include "onmt/formats/torch/zip_archive.h"

namespace onmt {
namespace {

constexpr std::uint64_t kMostPickleBytes = 64 << 20;
constexpr std::size_t kLongestName = 256;
constexpr std::size_t kMostAxes = 8;
constexpr std::size_t kMostTensors = 100'000;
constexpr std::string_view kZipStart = "PK\x03\x04";
// The older format starts with a pickle of this long number, after two bytes for its protocol.
constexpr std::string_view kOlderMagic = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";

constexpr std::string_view kRebuildTensor = "torch._utils._rebuild_tensor_v2";
constexpr std::string_view kRebuildParameter = "torch._utils._rebuild_parameter";
// The storages come first, in the order of ElementType and then of kElementBytes.
constexpr std::array<std::string_view, 22> kAllowedNames{
    "torch.HalfStorage", "torch.BFloat16Storage", "torch.FloatStorage", "torch.DoubleStorage",
    "torch.LongStorage", "torch.IntStorage", "torch.CharStorage", "torch.ByteStorage",
    "torch.BoolStorage", kRebuildTensor, kRebuildParameter, "collections.OrderedDict",
    "argparse.Namespace", "builtins.set", "__builtin__.set",
    // OpenNMT-py 1 and 2 keep their vocabularies in objects of these.
    "collections.Counter", "collections.defaultdict", "functools.partial", "onmt.inputters.",
    "torchtext.", "torch.int64", "torch.float32"};
constexpr std::array<std::uint64_t, 9> kElementBytes{2, 2, 4, 8, 8, 4, 1, 1, 1};

struct StorageId {
  std::size_t type;  // Its place in kAllowedNames.
  std::string_view key;
};

// Parses the persistent id ("storage", type, key, device, count), and in the older format a view
// that is None.
std::optional<StorageId> storage_id(const Pickled& reference) {
  if (reference.kind != Pickled::Kind::reference || reference.arguments->items.size() < 5)
    return std::nullopt;
  const auto& parts = reference.arguments->items;
  const auto type = static_cast<std::size_t>(std::ranges::find(kAllowedNames, parts[1]->text) -
                                             kAllowedNames.begin());
  if (type >= kElementBytes.size() || parts[2]->kind != Pickled::Kind::text ||
      parts[2]->text.size() > kLongestName ||
      (parts.size() > 5 && parts[5]->kind != Pickled::Kind::none)) {
    return std::nullopt;
  }
  return StorageId{.type = type, .key = parts[2]->text};
}

// Anything but an integer gives -1, which no sound tensor has.
std::int64_t integer_of(const Pickled* value) {
  return value->kind == Pickled::Kind::integer ? value->integer : -1;
}

std::vector<std::int64_t> integers_of(const Pickled* list) {
  if (list->kind != Pickled::Kind::list || list->items.size() > kMostAxes) return {-1};
  std::vector<std::int64_t> values(list->items.size());
  std::ranges::transform(list->items, values.begin(), integer_of);
  return values;
}

bool is_call(const Pickled& value, std::string_view name, std::size_t fewest_arguments) {
  return value.kind == Pickled::Kind::call && value.text == name &&
         value.arguments->items.size() >= fewest_arguments;
}

}  // namespace

TorchFile::TorchFile(const Path& path) : file_(open_foreign_file(path)) {
  const std::string start = file_->read_at(0, std::min<std::uint64_t>(file_->size(), 32));
  if (start.starts_with(kZipStart)) {
    open_zip();
  } else if (start.starts_with('\x80') && start.find(kOlderMagic) != std::string::npos) {
    open_older();
  } else {
    throw DataError(
        fmt::format("{} was not written by torch.save; give a .pt file of OpenNMT-py, or a model's "
                    "whole folder",
                    name()));
  }
}

void TorchFile::open_zip() {
  archive_ = std::make_shared<const ZipArchive>(*file_);
  const std::string first = archive_->names().front();
  folder_ = first.substr(0, first.find('/') + 1);
  const auto size = archive_->size_of(folder_ + "data.pkl");
  if (!size) throw DataError(fmt::format("{} is a zip file, but not one of torch.save", name()));
  if (*size > kMostPickleBytes) refuse("its pickle is larger than any model's");
  if (archive_->size_of(folder_ + "byteorder") && archive_->read(folder_ + "byteorder") != "little")
    throw DataError(fmt::format("{} is from a big-endian machine, and cannot be read", name()));
  pickles_ = archive_->read(folder_ + "data.pkl");
  unpickler_ = std::make_unique<Unpickler>(pickles_, kAllowedNames, name());
  root_ = &unpickler_->next();
}

// Five pickles: the magic number, a version, the machine, the object, and its storages' keys. Each
// storage then has its number of elements and their bytes.
void TorchFile::open_older() {
  pickles_ = file_->read_at(0, std::min(file_->size(), kMostPickleBytes));
  unpickler_ = std::make_unique<Unpickler>(pickles_, kAllowedNames, name());
  for (int count = 0; count < 4; ++count) root_ = &unpickler_->next();
  const Pickled& keys = unpickler_->next();
  std::map<std::string_view, std::uint64_t> element_bytes;
  for (const Pickled& object : unpickler_->objects()) {
    if (const auto id = storage_id(object)) element_bytes[id->key] = kElementBytes.at(id->type);
  }
  if (keys.items.size() > kMostTensors) refuse("it has more storages than any model");
  std::uint64_t begin = unpickler_->bytes_read();
  for (const Pickled* key : keys.items) {
    const auto found = element_bytes.find(key->text);
    if (found == element_bytes.end()) refuse("it lists a storage of no tensor");
    if (file_->size() - begin < sizeof(std::uint64_t)) refuse("it ends early");
    const auto count =
        BinaryReader(file_->read_at(begin, sizeof(std::uint64_t)), "").number<std::uint64_t>();
    begin += sizeof count;
    if (count > (file_->size() - begin) / found->second) refuse("it ends early");
    places_[key->text] = {.begin = begin, .bytes = count * found->second};
    begin += count * found->second;
  }
}

void TorchFile::attach_storage(std::string_view key, StoredTensor& tensor) const {
  const std::string entry = fmt::format("{:.300}data/{}", folder_, key);
  tensor.storage_name = name() + ' ' + entry;
  if (const auto size = archive_ ? archive_->size_of(entry) : std::nullopt) {
    tensor.storage_bytes = *size;
    tensor.read = [archive = archive_, entry](const BytesVisitor& visit) {
      archive->read(entry, visit);
    };
  } else if (const auto found = places_.find(key); found != places_.end()) {
    const Place place = found->second;
    tensor.storage_bytes = place.bytes;
    tensor.read = [file = file_, place](const BytesVisitor& visit) {
      file->read_in_parts(place.begin, place.bytes, visit);
    };
  } else {
    refuse(fmt::format("it lacks the storage {:.80}", key));
  }
}

StoredTensor TorchFile::tensor(std::string_view name, const Pickled& value) const {
  const Pickled& call = is_call(value, kRebuildParameter, 1) ? *value.arguments->items[0] : value;
  const auto id =
      is_call(call, kRebuildTensor, 4) ? storage_id(*call.arguments->items[0]) : std::nullopt;
  if (!id) refuse(fmt::format("{:.80} is not a tensor", name));
  const auto& arguments = call.arguments->items;
  StoredTensor stored{.type = std::min(static_cast<ElementType>(id->type), ElementType::other),
                      .shape = integers_of(arguments[2]),
                      .strides = integers_of(arguments[3]),
                      .offset = integer_of(arguments[1])};
  attach_storage(id->key, stored);
  if (!stored.is_sound()) refuse(fmt::format("{:.80} does not lie within its storage", name));
  return stored;
}

StoredTensors TorchFile::tensors(const Pickled& state_dict) const {
  const auto& items = state_dict.items;
  if (!state_dict.is_mapping() || items.size() > 2 * kMostTensors)
    refuse("it has no mapping of names to weights");
  StoredTensors found;
  for (std::size_t at = 0; at + 1 < items.size(); at += 2) {
    const std::string_view key = items[at]->text;
    if (items[at]->kind != Pickled::Kind::text || key.size() > kLongestName)
      refuse("a weight has no name");
    found[std::string(key)] = tensor(key, *items[at + 1]);
  }
  return found;
}

void TorchFile::refuse(std::string_view finding) const {
  throw DataError(fmt::format("{} is damaged, or holds no model: {}", name(), finding));
}

}  // namespace onmt
