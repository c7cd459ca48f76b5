#include "onmt/formats/merge.h"

#include "data/base/errors.h"
#include "onmt/formats/model_paths.h"
#include "onmt/log/log.h"
#include "onmt/formats/checkpoint/adapter_file.h"

namespace onmt {

void write_merged(const MergeOptions& options) {
  const MergedModel merged(open_model(options.adapter), options.base_model);
  const std::optional<TensorFile>& base = merged.base();
  if (!base) {
    throw UsageError(
        fmt::format("{} is no adapter, so there is nothing to merge", merged.file().name()));
  }
  require_output_file(options.output, {&merged.file(), 1});
  require_output_file(options.output, {&*base, 1});
  const auto model = merged.description().make_model(at::kFloat);
  for (const ops::Parameter& parameter : model->parameters().all()) merged.read_weight(parameter);
  write_tensor_file(options.output, describe_model(merged.description(), model->parameters()));
  log::info("Wrote {}, from {} and its base {}", options.output.string(), merged.file().name(),
            base->name());
}

}  // namespace onmt
