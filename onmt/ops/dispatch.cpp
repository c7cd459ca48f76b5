#include "onmt/ops/dispatch.h"

#include "onmt/ops/cpu/backend.h"
#include "onmt/ops/reference/backend.h"

namespace onmt::ops {
namespace {

thread_local int reference_scopes = 0;

Backend& gpu_backend() {
  static Backend backend = reference_backend();
  return backend;
}

}  // namespace

const Backend& reference_backend() {
  static const Backend backend = reference::make_backend();
  return backend;
}

const Backend& choose_backend(c10::Device device, c10::ScalarType compute_type) {
  static const Backend on_cpu = with_fallback(cpu::make_backend());
  if (!device.is_cpu()) return gpu_backend();
  return compute_type == c10::kHalf ? reference_backend() : on_cpu;
}

void install_gpu_backend(const Backend& partial) {
  gpu_backend() = with_fallback(partial);
}

const Backend& backend_of(const at::Tensor& input) {
  return reference_scopes > 0 ? reference_backend() : choose_backend(input.device(), c10::kFloat);
}

Backend with_fallback(Backend partial) {
  const Backend& complete = reference_backend();
  // A missing op brings with it the fields of the footprint that describe it.
  const auto fill = [&](auto op, auto... fields) {
    if (partial.*op != nullptr) return;
    partial.*op = complete.*op;
    ((partial.footprint.*fields = complete.footprint.*fields), ...);
  };
  fill(&Backend::embed, &Footprint::stores_masks);
  fill(&Backend::linear, &Footprint::row_multiple, &Footprint::copies_weight_gradients);
  fill(&Backend::feed_forward, &Footprint::stores_masks, &Footprint::copies_weight_gradients);
  fill(&Backend::activate, &Footprint::stores_masks, &Footprint::keeps_gate);
  fill(&Backend::layer_norm, &Footprint::stores_masks);
  fill(&Backend::drop_out, &Footprint::stores_masks);
  fill(&Backend::add_residual, &Footprint::stores_masks);
  fill(&Backend::add_and_normalize, &Footprint::stores_masks);
  fill(&Backend::attention, &Footprint::most_pairs, &Footprint::padded_head_multiple,
       &Footprint::longest_unpadded);
  fill(&Backend::self_attention, &Footprint::most_pairs, &Footprint::padded_head_multiple,
       &Footprint::longest_unpadded);
  fill(&Backend::rotate);
  fill(&Backend::store_in_cache);
  fill(&Backend::cached_attention);
  fill(&Backend::cached_attention_weights);
  fill(&Backend::best_tokens);
  fill(&Backend::best_output_tokens);
  fill(&Backend::sample_tokens);
  fill(&Backend::lstm_step, &Footprint::keeps_gates_apart);
  fill(&Backend::gru_step, &Footprint::keeps_gates_apart);
  fill(&Backend::ssru, &Footprint::pads_ssru);
  fill(&Backend::cached_ssru);
  fill(&Backend::linear_passes, &Footprint::copies_weight_gradients, &Footprint::kept_weight_bytes);
  fill(&Backend::attended_source, &Footprint::pads_source);
  fill(&Backend::chunk_loss, &Footprint::loss_chunk_rows, &Footprint::loss_chunk_bytes,
       &Footprint::loss_vectors, &Footprint::copies_weight_gradients);
  fill(&Backend::twin_logit_gradient, &Footprint::twin_logit_copies);
  fill(&Backend::sum_of_squares);
  fill(&Backend::adam_update);
  fill(&Backend::sgd_update);
  fill(&Backend::orthogonalize);
  // A back end that has only one of the two attention ops still needs its own working space.
  if (partial.footprint.attention_bytes == nullptr)
    partial.footprint.attention_bytes = complete.footprint.attention_bytes;
  return partial;
}

ReferenceOpsScope::ReferenceOpsScope() {
  ++reference_scopes;
}

ReferenceOpsScope::~ReferenceOpsScope() {
  --reference_scopes;
}

std::unique_ptr<ReferenceOpsScope> reference_scope_for(c10::Device device,
                                                       c10::ScalarType compute_type) {
  if (&choose_backend(device, compute_type) != &reference_backend()) return nullptr;
  return std::make_unique<ReferenceOpsScope>();
}

}  // namespace onmt::ops
