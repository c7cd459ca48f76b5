#include "onmt/ops/cpu/embedding_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onmt/ops/cpu/embedding_kernels.cpp"
#include <hwy/foreach_target.h>

#include "onmt/ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onmt::ops::cpu::HWY_NAMESPACE {
namespace {

void embed_range(const Matrix& output, const Matrix& table, const Lookup& lookup,
                 const Matrix& position_table, std::span<const std::int32_t> positions,
                 std::size_t begin, std::size_t end) {
  const Floats scale = splat(lookup.scale);
  for (std::size_t row = begin; row < end; ++row) {
    const Row token = table.row(static_cast<std::size_t>(lookup.ids[row]));
    const Row position = position_table.row(static_cast<std::size_t>(positions[row]));
    const Row to = output.row(row);
    const DropoutMask dropout(lookup.dropout, row);
    for_each_span(output.columns, [&](Span span) ONMT_INLINE_LAMBDA {
      const Floats sum = hn::MulAdd(load(token, span), scale, load_or_zero(position, span));
      store(dropout.apply(sum, span.at), to, span);
    });
  }
}

// Takes the rows whose id falls in the classes [begin, end), so no two threads share a table row.
void scatter_classes(const Matrix& table_gradient, const Matrix& output_gradient,
                     const Lookup& lookup, std::size_t classes, std::size_t begin,
                     std::size_t end) {
  const Floats scale = splat(lookup.scale);
  for (std::size_t row = 0; row < output_gradient.rows; ++row) {
    const auto id = static_cast<std::size_t>(lookup.ids[row]);
    const std::size_t id_class = hash32(static_cast<std::uint32_t>(id)) % classes;
    if (id_class < begin || id_class >= end) continue;
    const Row from = output_gradient.row(row);
    const Row to = table_gradient.row(id);
    const DropoutMask dropout(lookup.dropout, row);
    for_each_span(output_gradient.columns, [&](Span span) ONMT_INLINE_LAMBDA {
      store(hn::MulAdd(dropout.apply(load(from, span), span.at), scale, load(to, span)), to, span);
    });
  }
}

}  // namespace
}  // namespace onmt::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onmt::ops::cpu {

HWY_EXPORT(embed_range);
HWY_EXPORT(scatter_classes);

void embed_rows(const Matrix& output, const Matrix& table, const Lookup& lookup,
                const Matrix& position_table, std::span<const std::int32_t> positions) {
  parallel_for(output.rows, output.grain(), [&](std::size_t begin, std::size_t end) {
    HWY_DYNAMIC_DISPATCH(embed_range)(output, table, lookup, position_table, positions, begin, end);
  });
}

void add_embedding_gradients(const Matrix& table_gradient, const Matrix& output_gradient,
                             const Lookup& lookup) {
  constexpr std::size_t kClasses = 64;
  parallel_for(kClasses, 1, [&](std::size_t begin, std::size_t end) {
    HWY_DYNAMIC_DISPATCH(scatter_classes)(table_gradient, output_gradient, lookup, kClasses, begin,
                                          end);
  });
}

}  // namespace onmt::ops::cpu
#endif
