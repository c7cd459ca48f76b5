// The readers of other programs' files. A bare pickle is tried too, since few changes to a zip file
// get past its CRCs.

#include <array>

#include "data/base/json.h"
#include "onmt/formats/torch/numpy_file.h"
#include "onmt/formats/torch/safetensors.h"
#include "onmt/formats/torch/torch_file.h"
#include "tests/fuzz/fuzz.h"

namespace onmt::fuzz {
namespace {

void read_all(const StoredTensors& tensors) {
  for (const auto& [name, tensor] : tensors) {
    std::uint64_t bytes = 0;
    tensor.read([&](std::string_view part) { bytes += part.size(); });
    require(tensor.is_sound() && bytes == tensor.storage_bytes);
  }
}

}  // namespace

void run(std::string_view bytes, unsigned choice) {
  if (choice % 4 == 0) {
    constexpr std::array<std::string_view, 3> kNames{"collections.OrderedDict",
                                                     "argparse.Namespace", "__builtin__.set"};
    Unpickler unpickler(bytes, kNames, "input");
    require(!pickled_to_json(unpickler.next(), "input").dump().empty());
  } else if (choice % 4 == 1) {
    read_all(read_safetensors(as_file(bytes)));
  } else if (choice % 4 == 2) {
    const NumpyFile file(as_file(bytes));
    read_all(file.tensors());
    require(file.text("special:model.yml").size() <= 8 * bytes.size());
  } else {
    const TorchFile file(as_file(bytes));
    const Pickled* model = file.root().find("model");
    read_all(file.tensors(model == nullptr ? file.root() : *model));
  }
}

}  // namespace onmt::fuzz
