// The table of transforms. A new transform is its own file, a declaration in its folder's header,
// and a row here. The rows' order is that of the help.

#include <algorithm>
#include <vector>

#include "transforms/filters/filters.h"
#include "transforms/noise/noise.h"
#include "transforms/pipeline_settings.h"
#include "transforms/text/prompt.h"
#include "transforms/text/terminology.h"
#include "transforms/text/text_transforms.h"
#include "transforms/tokenizers/tokenizers.h"

namespace onmt {

std::span<const TransformDescriptor> transform_table() {
  // clang-format off
  static const std::vector<TransformDescriptor> table{
      tokenize_transform(),
      sentence_piece_transform(),
      bpe_transform(),
      onmt_tokenize_transform(),
      marian_transform(),
      huggingface_tokenize_transform(),
      m2m_100_transform(),
      filter_too_long_transform(),
      prefix_transform(),
      suffix_transform(),
      prompt_transform(),
      normalize_transform(),
      clean_transform(),
      uppercase_transform(),
      switch_out_transform(),
      token_drop_transform(),
      token_mask_transform(),
      terminology_transform(),
      inline_tags_transform(),
  };
  // clang-format on
  return table;
}

const TransformDescriptor* find_transform(std::string_view name) {
  const auto table = transform_table();
  const auto found = std::ranges::find(table, name, &TransformDescriptor::name);
  return found == table.end() ? nullptr : &*found;
}

}  // namespace onmt
