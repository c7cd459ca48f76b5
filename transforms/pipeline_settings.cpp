#include "transforms/pipeline_settings.h"

#include <algorithm>

namespace onmt {

bool PipelineSettings::uses(std::string_view transform) const {
  return std::ranges::find(transforms, transform) != transforms.end();
}

bool PipelineSettings::tokenizes() const {
  return std::ranges::find_first_of(transforms, kTokenizers) != transforms.end();
}

bool PipelineSettings::samples_subwords(Side side) const {
  return sampling[side].is_active(subword_types[side]);
}

bool PipelineSettings::is_random() const {
  return samples_subwords(Side::source) || samples_subwords(Side::target) || uses(kUppercase) ||
         std::ranges::find_first_of(transforms, kTokenNoise) != transforms.end();
}

PipelineSettings PipelineSettings::without(std::span<const std::string_view> removed) const {
  PipelineSettings rest = *this;
  for (const std::string_view transform : removed) std::erase(rest.transforms, transform);
  return rest;
}

PipelineSettings PipelineSettings::for_translation() const {
  PipelineSettings rest =
      without(kTokenNoise).without(std::array{kFilterTooLong, kClean, kUppercase});
  rest.sampling = {};
  rest.truncation = {};
  return rest;
}

}  // namespace onmt
