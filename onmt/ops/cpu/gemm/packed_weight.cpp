#include "onmt/ops/cpu/gemm/packed_weight.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/full.h>
#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "onmt/ops/cpu/kernels/tensor_view.h"
#include "onmt/runtime/workspace.h"

namespace onmt::ops::cpu {
namespace {

constexpr std::size_t kWordBytes = 4;

std::size_t words_in(std::size_t bytes) {
  return (bytes + kWordBytes - 1) / kWordBytes;
}

std::int64_t panels_for(std::int64_t outputs) {
  const auto width = static_cast<std::int64_t>(panel_format().width);
  return (outputs + width - 1) / width;
}

// weight: [out, in], of words or of int8. Returns [panels, depth * panel width] words.
at::Tensor cut_into_panels(const at::Tensor& weight) {
  const auto outputs = static_cast<std::size_t>(weight.size(0));
  const std::size_t row_bytes = weight.nbytes() / outputs;
  const std::size_t depth = words_in(row_bytes);
  const std::size_t width = panel_format().width;
  at::Tensor panels =
      at::zeros({panels_for(weight.size(0)), static_cast<std::int64_t>(depth * width)});
  const auto* rows = static_cast<const std::byte*>(weight.const_data_ptr());
  auto* words = panels.data_ptr<float>();
  parallel_for(outputs, 4 * width, [&](std::size_t begin, std::size_t end) {
    for (std::size_t output = begin; output < end; ++output) {
      const std::byte* from = rows + (output * row_bytes);
      float* to = words + (output / width * depth * width) + (output % width);
      std::size_t left = row_bytes;
      for (; left >= kWordBytes; left -= kWordBytes, from += kWordBytes, to += width)
        std::memcpy(to, from, kWordBytes);
      if (left > 0) std::memcpy(to, from, left);
    }
  });
  return panels;
}

// T5's last norm makes a few features 50 times as large as the others, which would leave those
// hardly any of a byte's range. As in SmoothQuant (Xiao et al., 2023), half of that spread is moved
// into the weights. In place of measured activations, it takes a feature's size as its gain over
// its column's norm, since training gives large features small weights. Returns the factors for the
// weight's columns, or nothing for an even gain.
at::Tensor smoothing_factors(const at::Tensor& weight, const at::Tensor& input_gain) {
  constexpr float kOutlier = 8;
  if (!input_gain.defined()) return {};
  const at::Tensor gain = input_gain.abs();
  const auto usual = gain.median().item<float>();
  const bool is_uneven = usual > 0 && gain.max().item<float>() > kOutlier * usual;
  if (!is_uneven) return {};
  const at::Tensor norms = at::zeros_like(gain);
  for (const at::Tensor& rows : weight.split(256)) norms.add_(rows.square().sum(0));
  norms.sqrt_();
  const auto least = norms.mean().item<float>() / kOutlier;
  return least > 0 ? gain.clamp_min(usual).sqrt().div(norms.clamp_min(least)) : at::Tensor();
}

const float* floats_or_null(const at::Tensor& tensor) {
  return tensor.defined() ? tensor.const_data_ptr<float>() : nullptr;
}

at::Tensor part_if_present(const PackedParts& parts, const std::string& name) {
  return parts.contains(name) ? parts.at(name) : at::Tensor();
}

}  // namespace

std::string describe_packing() {
  // Raise it with any change to what a weight is packed into, since users' caches keep the results.
  constexpr int kRevision = 1;
  const PanelFormat format = panel_format();
  return c10::str(kRevision, ' ', format.width, ' ', format.has_vnni, ' ', describe_onednn());
}

PackedWeight::PackedWeight(const at::Tensor& value, at::ScalarType type, Multiplier multiplier,
                           const InputHints& hints)
    : type_(type == kInt4 ? at::kChar : type),
      has_nibbles_(type == kInt4),
      mixes_columns_(hints.has_outliers),
      outputs_(value.size(0)) {
  if (has_nibbles_) {
    largest_byte_ = panel_format().has_vnni ? kEightBits : kSevenBits;
    panels_ = cut_into_panels(to_nibbles(quantize(value, hints.gain)));
    return;
  }
  lay_out(type == at::kChar ? quantize(value, hints.gain) : value.to(type), multiplier);
}

PackedWeight::PackedWeight(const at::Tensor& bytes, const at::Tensor& scales)
    : type_(at::kChar), has_nibbles_(false), mixes_columns_(false), outputs_(bytes.size(0)) {
  allocate_scales();
  steps_.narrow(0, 0, outputs_).copy_(scales.reciprocal());
  // LibTorch's sum would first copy the bytes to 32 bits, which takes longer than all the rest.
  const auto columns = static_cast<std::size_t>(bytes.size(1));
  const auto* weights = bytes.const_data_ptr<std::int8_t>();
  const auto* steps = steps_.const_data_ptr<float>();
  auto* sums = sums_.data_ptr<float>();
  parallel_for(static_cast<std::size_t>(outputs_), 256, [&](std::size_t begin, std::size_t end) {
    for (std::size_t row = begin; row < end; ++row) {
      const std::int8_t* first = weights + (row * columns);
      sums[row] = steps[row] * static_cast<float>(std::accumulate(first, first + columns, 0));
    }
  });
  lay_out(bytes, Multiplier::fastest);
}

PackedWeight::PackedWeight(const PackedParts& parts, at::ScalarType type, std::int64_t outputs,
                           bool has_outliers)
    : type_(type == kInt4 ? at::kChar : type),
      has_nibbles_(type == kInt4),
      mixes_columns_(has_outliers),
      outputs_(outputs),
      largest_byte_(parts.at("largest_byte").item<float>()),
      panels_(part_if_present(parts, "panels")),
      steps_(part_if_present(parts, "steps")),
      sums_(part_if_present(parts, "sums")),
      input_factors_(part_if_present(parts, "input_factors")) {
  if (!panels_.defined())
    onednn_ = OneDnnWeight::restore(parts.at("onednn_bytes"), parts.at("onednn_layout"));
}

PackedParts PackedWeight::parts() const {
  PackedParts all{{"largest_byte", at::full({1}, largest_byte_)},
                  {"panels", panels_},
                  {"steps", steps_},
                  {"sums", sums_},
                  {"input_factors", input_factors_}};
  if (onednn_)
    all.insert({{"onednn_bytes", onednn_->bytes()}, {"onednn_layout", onednn_->layout()}});
  std::erase_if(all, [](const auto& named) { return !named.second.defined(); });
  return all;
}

// weight: [out, in], of the product's type.
void PackedWeight::lay_out(const at::Tensor& weight, Multiplier multiplier) {
  if (multiplier == Multiplier::onednn) {
    onednn_ = OneDnnWeight::make(weight, OneDnnDemand::none);
  } else if (multiplier == Multiplier::fastest && type_ != at::kFloat) {
    const bool panels_are_fast = type_ == at::kChar && panel_format().has_vnni;
    onednn_ =
        OneDnnWeight::make(weight, panels_are_fast ? OneDnnDemand::amx : OneDnnDemand::packs_once);
  }
  const bool has_wide_sums =
      multiplier != Multiplier::onednn && (onednn_ || panel_format().has_vnni);
  largest_byte_ = has_wide_sums ? kEightBits : kSevenBits;
  if (!onednn_) panels_ = cut_into_panels(type_ == at::kChar ? weight : weight.to(at::kFloat));
}

void PackedWeight::allocate_scales() {
  const std::int64_t filled =
      panels_for(outputs_) * static_cast<std::int64_t>(panel_format().width);
  steps_ = at::zeros({filled});
  sums_ = at::zeros({filled});
}

// The words are moved as integers, since some of int8's would be NaN as floats.
at::Tensor PackedWeight::words() const {
  const auto width = static_cast<std::int64_t>(panel_format().width);
  return panels_.view(at::kInt)
      .unflatten(1, {-1, width})
      .transpose(1, 2)
      .contiguous()
      .flatten(0, 1);
}

PackedWeight PackedWeight::select(const at::Tensor& words, const at::Tensor& outputs) const {
  PackedWeight some = *this;
  some.outputs_ = outputs.size(0);
  some.panels_ = cut_into_panels(words.index_select(0, outputs));
  if (type_ != at::kChar) return some;
  some.allocate_scales();
  some.steps_.narrow(0, 0, some.outputs_).copy_(steps_.index_select(0, outputs));
  some.sums_.narrow(0, 0, some.outputs_).copy_(sums_.index_select(0, outputs));
  return some;
}

at::Tensor PackedWeight::quantize(const at::Tensor& value, const at::Tensor& input_gain) {
  const at::Tensor factors = smoothing_factors(value, input_gain);
  if (factors.defined()) input_factors_ = factors.reciprocal();
  allocate_scales();
  at::Tensor quantized = at::empty(value.sizes(), at::kChar);
  quantize_weights(quantized.data_ptr<std::int8_t>(), steps_.data_ptr<float>(),
                   sums_.data_ptr<float>(), view(value),
                   {.factors = floats_or_null(factors), .mixes = mixes_columns_});
  return quantized;
}

// bytes: [out, in]. Returns [out, words of all groups], and corrects the sums.
at::Tensor PackedWeight::to_nibbles(const at::Tensor& bytes) {
  const auto columns = static_cast<std::size_t>(bytes.size(1));
  const std::size_t words = (columns + kGroupWeights - 1) / kGroupWeights * kNibbleWords;
  at::Tensor packed = at::empty({outputs_, static_cast<std::int64_t>(words)}, at::kInt);
  auto* groups = static_cast<std::uint32_t*>(packed.data_ptr());
  const auto* weights = bytes.const_data_ptr<std::int8_t>();
  const auto* steps = steps_.const_data_ptr<float>();
  auto* sums = sums_.data_ptr<float>();
  parallel_for(static_cast<std::size_t>(outputs_), 16, [&](std::size_t begin, std::size_t end) {
    for (std::size_t row = begin; row < end; ++row) {
      sums[row] = steps[row] * static_cast<float>(pack_nibbles(groups + (row * words),
                                                               weights + (row * columns), columns));
    }
  });
  return packed;
}

PackedWeight::Prepared PackedWeight::prepare(const at::Tensor& input, const Matrix& bias,
                                             bool relu) const {
  const Matrix values = view(input);
  const std::int64_t rows = input.size(0);
  const std::int64_t filled = onednn_ ? OneDnnWeight::filled_rows(rows) : rows;
  PanelGemm product{.depth = values.columns,
                    .epilogue = {.bias = bias.start, .relu = relu},
                    .has_nibbles = has_nibbles_};
  at::Tensor operand = input;
  at::Tensor scales;
  if (type_ == at::kChar) {
    product.depth = words_in(values.columns);
    const std::size_t stride = onednn_ ? values.columns : product.depth * kWordBytes;
    operand = new_matrix(filled, static_cast<std::int64_t>(stride), at::kByte);
    scales = new_matrix(rows, 2);
    auto* of_rows = static_cast<RowScale*>(scales.data_ptr());
    quantize_rows(operand.data_ptr<std::uint8_t>(), stride, of_rows, values,
                  {.factors = floats_or_null(input_factors_), .mixes = mixes_columns_},
                  largest_byte_);
    product.epilogue.rows = of_rows;
    product.epilogue.weight_steps = steps_.const_data_ptr<float>();
    product.epilogue.weight_sums = sums_.const_data_ptr<float>();
  } else if (onednn_) {
    operand = at::zeros({filled, input.size(1)}, type_);
    operand.narrow(0, 0, rows).copy_(input);
  } else if (type_ != at::kFloat) {
    operand = input.to(type_).to(at::kFloat);
  }
  product.input = operand.const_data_ptr();
  if (!onednn_) product.panels = view(panels_);
  return {.operand = operand, .scales = scales, .product = product};
}

at::Tensor PackedWeight::apply(const at::Tensor& input, const Matrix& bias, bool relu) const {
  const auto [operand, scales, product] = prepare(input, bias, relu);
  at::Tensor output = new_matrix(operand.size(0), outputs_);
  if (!onednn_) {
    panel_gemm(view(output), product);
    return output;
  }
  onednn_->multiply(output, operand);
  output = output.narrow(0, 0, input.size(0));
  if (type_ == at::kChar || bias.exists() || relu) apply_epilogue(view(output), product.epilogue);
  return output;
}

void PackedWeight::apply_in_slices(const at::Tensor& input, const Matrix& bias, std::size_t columns,
                                   c10::function_ref<void(const Matrix&, std::size_t)> take) const {
  if (onednn_ || available_threads() > 1) {
    take(view(apply(input, bias, /*relu=*/false)), 0);
    return;
  }
  const Prepared prepared = prepare(input, bias, /*relu=*/false);
  const at::Tensor room = new_matrix(input.size(0), static_cast<std::int64_t>(columns));
  Matrix slice = view(room);
  const auto outputs = static_cast<std::size_t>(outputs_);
  for (std::size_t first = 0; first < outputs; first += columns) {
    slice.columns = std::min(columns, outputs - first);
    panel_gemm(slice, prepared.product.from(first));
    take(slice, first);
  }
}

}  // namespace onmt::ops::cpu
