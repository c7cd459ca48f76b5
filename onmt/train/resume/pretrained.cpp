#include "onmt/train/resume/pretrained.h"

#include "data/base/paths.h"
#include "data/word_vectors.h"
#include "onmt/runtime/progress.h"
#include "onmt/log/log.h"

namespace onmt {

void load_embeddings(const PretrainedEmbeddings& embeddings, const Vocabularies& vocabularies,
                     const Model& model) {
  const LongWork reading;
  const ops::Parameter* loaded = nullptr;
  for (const Side side : kSides) {
    const Path& path = embeddings.files[side];
    const ops::Parameter& table = model.embeddings(side);
    if (path.empty() || &table == loaded) continue;
    loaded = &table;
    require_readable(path, side_name(side) + "_embeddings");
    const at::Tensor values = table.value.cpu().zero_();
    const std::size_t found =
        read_word_vectors(path, embeddings.has_header, vocabularies[side],
                          {values.data_ptr<float>(), static_cast<std::size_t>(values.numel())});
    table.value.copy_(values);
    table.refresh_compute_weight();
    log::info("{} has vectors for {} of {} {} tokens; the others start at zero", path.string(),
              found, vocabularies[side].size(), side_name(side));
  }
}

}  // namespace onmt
