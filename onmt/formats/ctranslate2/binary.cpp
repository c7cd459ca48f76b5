#include "onmt/formats/ctranslate2/binary.h"

#include <ATen/ops/scalar_tensor.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>

#include "data/base/atomic_file.h"
#include "data/base/binary.h"
#include "data/base/errors.h"
#include "onmt/formats/checkpoint/scaled_rows.h"
#include "onmt/formats/float_types.h"

namespace onmt {
namespace {

constexpr std::uint32_t kBinaryVersion = 6;
constexpr std::uint32_t kSpecRevision = 7;
// A type is stored as its place here.
constexpr std::array kTypes{at::kFloat, at::kChar, at::kShort, at::kInt, at::kHalf, at::kBFloat16};

void append_string(std::string& bytes, std::string_view text) {
  append_number(bytes, static_cast<std::uint16_t>(text.size() + 1));
  bytes += text;
  bytes += '\0';
}

void add_quantized(CTranslate2Variables& stored, const std::string& name, const at::Tensor& tensor,
                   const Quantization& quantization) {
  if (tensor.dim() == 0) {
    stored[name] = tensor;
  } else if (quantization.matrices == IntegerType::none || !name.ends_with("/weight")) {
    stored[name] = round_weights(name, tensor, quantization.others);
  } else if (quantization.matrices == IntegerType::int8) {
    const auto [values, scales] = scale_rows(tensor);
    stored[name] = values;
    stored[name + "_scale"] = scales;
  } else {
    // One scale, and ten bits, so that CTranslate2's sums of products fit in 32.
    const auto largest = tensor.abs().max().item<float>();
    const float scale = std::min(1024 / largest, std::numeric_limits<float>::max());
    stored[name] = tensor.mul(scale).round_().to(at::kShort);
    stored[name + "_scale"] = at::scalar_tensor(largest == 0 ? 1 : scale, at::kFloat);
  }
}

void write_variable(AtomicFile& file, const std::string& name, const at::Tensor& tensor) {
  if (tensor.nbytes() > std::numeric_limits<std::uint32_t>::max()) {
    throw UsageError(fmt::format(
        "format: CTranslate2 cannot hold {}, which takes 4 GiB or more; use a smaller quantization",
        name));
  }
  std::string head;
  append_string(head, name);
  append_number(head, static_cast<std::uint8_t>(tensor.dim()));
  for (const std::int64_t size : tensor.sizes())
    append_number(head, static_cast<std::uint32_t>(size));
  append_number(head, static_cast<std::uint8_t>(std::ranges::find(kTypes, tensor.scalar_type()) -
                                                kTypes.begin()));
  append_number(head, static_cast<std::uint32_t>(tensor.nbytes()));
  file.write(head);
  const at::Tensor values = tensor.contiguous();
  file.write({static_cast<const char*>(values.const_data_ptr()), values.nbytes()});
}

}  // namespace

void write_ctranslate2_binary(const Path& path, const CTranslate2Variables& variables,
                              const Quantization& quantization) {
  CTranslate2Variables stored;
  std::map<const void*, std::string> first_names;
  std::map<std::string, std::string> aliases;  // CTranslate2 gives an alias its tensor's scale.
  for (const auto& [name, tensor] : variables) {
    const auto [first, is_new] = first_names.emplace(tensor.const_data_ptr(), name);
    if (is_new) {
      add_quantized(stored, name, tensor, quantization);
    } else {
      aliases[name] = first->second;
    }
  }

  AtomicFile file(path);
  std::string head;
  append_number(head, kBinaryVersion);
  append_string(head, "TransformerSpec");
  append_number(head, kSpecRevision);
  append_number(head, static_cast<std::uint32_t>(stored.size()));
  file.write(head);
  for (const auto& [name, tensor] : stored) write_variable(file, name, tensor);
  std::string tail;
  append_number(tail, static_cast<std::uint32_t>(aliases.size()));
  for (const auto& [alias, name] : aliases) {
    append_string(tail, alias);
    append_string(tail, name);
  }
  file.write(tail);
  file.commit();
}

}  // namespace onmt
