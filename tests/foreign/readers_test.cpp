#include <array>
#include <cstring>

#include "data/base/json.h"
#include "data/base/text.h"
#include "onmt/formats/torch/safetensors.h"
#include "onmt/formats/torch/torch_file.h"
#include "tests/support/checks.h"

namespace onmt::test {
namespace {

using namespace std::string_literals;

// Written by Python; see scripts/oracles/imports/seeds.py.
std::string seed(const std::string& name) {
  return read_file(source_dir() / "tests/fuzz/seeds/foreign" / name);
}

Json unpickled(const std::string& bytes) {
  constexpr std::array<std::string_view, 2> kNames{"argparse.Namespace", "collections.OrderedDict"};
  Unpickler unpickler(bytes, kNames, "input");
  return pickled_to_json(unpickler.next(), "input");
}

// The values of the seeds' fp32 matrix, row by row.
std::vector<float> torch_view(const std::string& bytes) {
  write_file("model.pt", bytes);
  const TorchFile file("model.pt");
  const StoredTensor view = file.tensors(file.root()).at("view");
  std::string storage;
  view.read([&](std::string_view part) { storage += part; });
  std::vector<float> values;
  for (std::int64_t row = 0; row < view.shape.at(0); ++row) {
    for (std::int64_t column = 0; column < view.shape.at(1); ++column) {
      const std::int64_t at = view.offset + (row * view.strides[0]) + (column * view.strides[1]);
      std::memcpy(&values.emplace_back(), &storage.at(static_cast<std::size_t>(4 * at)), 4);
    }
  }
  return values;
}

std::string changed(const std::string& bytes, const std::string& from, const std::string& to) {
  REQUIRE(bytes.find(from) != std::string::npos);
  return replace_all(bytes, from, to);
}

TEST_CASE("import reads a pickle as data") {
  const Json shared{"é", -70000, 1LL << 40, -(1LL << 40), 0.25};
  const Json expected{{"a", shared}, {"b", {{"c", {shared, nullptr, true}}}}};
  CHECK(unpickled(seed("protocol-2.pickle")) == expected);
  CHECK(unpickled(seed("protocol-4.pickle")) == expected);
}

TEST_CASE_METHOD(ScratchFolder, "import refuses a pickle that names other Python objects") {
  const auto refusal = [](const std::string& bytes) { return error_of([&] { unpickled(bytes); }); };
  CHECK_THAT(refusal("cmath\nsqrt\nK\x04\x85R."), ContainsSubstring("Python object math.sqrt"));
  CHECK_THAT(refusal("\x8c\x04math\x8c\x04sqrt\x93."), ContainsSubstring("object math.sqrt"));
  CHECK_THAT(refusal("(imath\nsqrt\n."), ContainsSubstring("instruction 0x69"));
  CHECK_THAT(refusal("ctorchtext.vocab\nGloVe\n."),
             ContainsSubstring("object torchtext.vocab.GloVe"));
  const std::string other = changed(seed("older.pt"), "_rebuild_tensor_v2", "_rebuild_sparse");
  CHECK_THAT(error_of([&] { torch_view(other); }),
             ContainsSubstring("torch._utils._rebuild_sparse"));
}

TEST_CASE("import refuses a pickle that is deep, circular or huge") {
  std::string doubling = "X\x00\x00\x10\x00"s + std::string(1 << 20, 'a');
  for (int level = 0; level < 7; ++level) doubling += "q\x00h\x00h\x00\x87"s;
  for (const std::string& bytes :
       {")" + std::string(100'000, '\x85') + ".", "]q\x00h\x00"s + "a.", doubling + "."}) {
    CHECK_THAT(error_of([&] { unpickled(bytes); }), ContainsSubstring("nested too deeply"));
  }
  CHECK_THAT(error_of([] { unpickled("X\xff\xff\xff\xff."); }), ContainsSubstring("ends early"));
  CHECK_THAT(error_of([] { unpickled("Nr\xff\xff\xff\xff."); }), ContainsSubstring("do not fit"));
  CHECK_THAT(error_of([] { unpickled(std::string(4'000'001, '(')); }),
             ContainsSubstring("more objects"));
}

TEST_CASE_METHOD(ScratchFolder, "import reads views from both of PyTorch's formats") {
  const std::vector<float> expected{5, 9, 6, 10, 7, 11};
  for (const char* name : {"zip.pt", "older.pt"}) {
    const std::string bytes = seed(name);
    CHECK(torch_view(bytes) == expected);
    for (std::size_t size = 0; size < bytes.size(); size += 7) {
      CHECK_THAT(error_of<DataError>([&] { torch_view(bytes.substr(0, size)); }),
                 ContainsSubstring("model.pt"));
    }
  }
  // The float 11 becomes 12.
  const std::string flipped = changed(seed("zip.pt"), "\x00\x00\x30\x41"s, "\x00\x00\x40\x41"s);
  CHECK_THAT(error_of([&] { torch_view(flipped); }), ContainsSubstring("CRC"));
}

TEST_CASE_METHOD(ScratchFolder, "import refuses a tensor that leaves its storage") {
  // The offset 5 with the shape (3, 2), and the strides (1, 4).
  const std::string place = "K\x05K\x03K\x02\x86";
  const std::string strides = "K\x01K\x04\x86";
  const std::string huge = "\x8a\x08\x00\x00\x00\x00\x00\x00\x00\x40"s;
  const std::string bytes = seed("older.pt");
  for (const std::string& wrong :
       {changed(bytes, place, "K\x06K\x03K\x02\x86"),
        changed(bytes, place, "J\xff\xff\xff\xffK\x03K\x02\x86"),
        changed(bytes, strides, "K\x01J\xff\xff\xff\xff\x86"),
        changed(bytes, strides, huge + huge + "\x86"),
        changed(changed(bytes, place, "K\x05K\x63K\x02\x86"), strides, "K\x00K\x00\x86"s)}) {
    CHECK_THAT(error_of([&] { torch_view(wrong); }), ContainsSubstring("within its storage"));
  }
}

TEST_CASE_METHOD(ScratchFolder, "import refuses a damaged safetensors file") {
  const std::string bytes = seed("table.safetensors");
  const auto refusal = [](const std::string& content) {
    write_file("weights", content);
    return error_of<DataError>([] { read_safetensors("weights"); });
  };
  CHECK(refusal(bytes) == "(nothing was thrown)");
  for (std::size_t size = 0; size < bytes.size(); ++size)
    CHECK_THAT(refusal(bytes.substr(0, size)), ContainsSubstring("weights is damaged"));
  CHECK_THAT(refusal(changed(bytes, "[3,4]", "[3,5]")), ContainsSubstring("shape of table"));
  CHECK_THAT(refusal(changed(bytes, "[3,4]", "[3,3]")), ContainsSubstring("shape of table"));
  CHECK_THAT(refusal(changed(bytes, "[0,48]", "[4,52]")), ContainsSubstring("beyond its end"));
  CHECK_THAT(refusal("\x00\x00\x02\x00\x00\x00\x00\x00{\"a\":"s + std::string(65533, '[') +
                     std::string(65533, ']') + "}"),
             ContainsSubstring("malformed"));
  CHECK_THAT(refusal("version https://git-lfs"), ContainsSubstring("git lfs pull"));
}

}  // namespace
}  // namespace onmt::test
