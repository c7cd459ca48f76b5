#include "onmt/inference/engine/ensemble.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "data/base/errors.h"
#include "onmt/formats/checkpoint/packed_cache.h"
#include "onmt/inference/engine/search_queue.h"
#include "onmt/log/log.h"
#include "onmt/log/units.h"
#include "onmt/model/output_shortlist.h"
#include "onmt/ops/cpu/gemm/packed_weight.h"
#include "onmt/runtime/memory_budget.h"
#include "transforms/pipeline.h"

namespace onmt {
namespace {

// The most memory that the model's weights take while it is loaded.
std::uint64_t weight_bytes(const ModelDescription& description, const Device& device) {
  const auto shapes = description.make_model(device.compute_type, at::kMeta);
  const ParameterSet& parameters = shapes->parameters();
  if (!device.packed_type) return parameters.value_bytes() + parameters.compute_weight_bytes();
  const ops::Parameter* source = &shapes->embeddings(Side::source);
  const ops::Parameter* target = &shapes->embeddings(Side::target);
  const ops::Parameter* output = shapes->output_layer().weight;
  const std::uint64_t tables =
      source->value.nbytes() + (source == target ? 0 : target->value.nbytes());
  const std::uint64_t packed =
      parameters.value_bytes() - tables + (output == target ? output->value.nbytes() : 0);
  if (device.packed_type == ops::cpu::kInt4) {
    const std::uint64_t in_bytes = output->value.nbytes();
    return tables + (in_bytes / 4) +
           ((packed - in_bytes) / ops::cpu::kGroupWeights * ops::cpu::kNibbleWords);
  }
  return tables + (*device.packed_type == at::kChar ? packed / 4 : packed);
}

// The output layer once more by rows, and the rows of the common tokens twice while they are
// packed.
std::uint64_t shortlist_bytes(const ModelDescription& description, const Device& device) {
  const bool is_int8 = device.packed_type == at::kChar || device.packed_type == ops::cpu::kInt4;
  const std::uint64_t rows = description.vocabularies.target.tokens().size() +
                             (2 * description.shortlist->common().size());
  return rows * static_cast<std::uint64_t>(description.options.hidden_size) * (is_int8 ? 1 : 4);
}

}  // namespace

Ensemble::Ensemble(std::span<const Path> checkpoints, const std::optional<Path>& base_model,
                   const LoadOptions& options)
    : options_(options) {
  for (const Path& path : checkpoints) {
    const ModelDescription& own = files_.emplace_back(TensorFile(path), base_model).description();
    const ModelDescription& first = description();
    if (files_.size() > 1 && !describe_token_conflicts(own, first).empty()) {
      throw UsageError(
          fmt::format("model: {} and {} have different vocabularies or transforms, so they cannot "
                      "be an ensemble: {}",
                      checkpoints[0].string(), path.string(),
                      fmt::join(describe_token_conflicts(own, first), "; ")));
    }
  }
  if (base_model && std::ranges::none_of(files_, is_adapter, &MergedModel::file))
    log::warning("base_model has no effect: the model is no adapter");
}

std::vector<Path> Ensemble::bases() const {
  std::vector<Path> paths;
  for (const MergedModel& file : files_) {
    if (const auto& base = file.base()) paths.emplace_back(base->name());
  }
  return paths;
}

// A GPU or an ensemble scores all tokens anyway, so there it would only cost quality.
bool Ensemble::uses_shortlist(const Device& device) const {
  return options_.allows_shortlist && description().shortlist && device.packed_type &&
         files_.size() == 1;
}

MemoryNeed Ensemble::need_of(const Device& device, const MemoryBudget& budget, const JobSize& job,
                             std::size_t source_tokens, std::size_t output_tokens) const {
  SearchOptions options = job.search;
  options.max_length =
      std::min(options.max_length, std::max(output_tokens, options.min_length + 1));
  if (job.only_scores) options.beam_size = options.n_best = 1;
  constexpr std::uint64_t kLeastForSearch = 8 * kMebibyte;
  std::uint64_t weights = uses_shortlist(device) ? shortlist_bytes(description(), device) : 0;
  std::uint64_t search = 0;
  for (const MergedModel& file : files_) {
    const ModelDescription& own = file.description();
    weights += weight_bytes(own, device);
    search +=
        search_bytes(own.options, own.vocabularies.target.tokens().size(), options, source_tokens);
  }
  const std::uint64_t program =
      budget.other_bytes(resident_other_bytes() + compute_overhead_bytes() +
                         (transform_cache_bytes(description().pipeline, UINT32_MAX) / 2));
  const std::uint64_t threads = budget.is_for_host() ? thread_reserve_bytes() : 0;
  const std::uint64_t phrases = budget.is_for_host() ? job.phrase_bytes : 0;
  const std::uint64_t documents = budget.is_for_host() ? job.document_bytes : 0;
  return {{{"the weights", weights, "use a smaller model or ensemble, or -precision int8"},
           {fmt::format("the search for a sentence of {} tokens", source_tokens),
            std::max(search, kLeastForSearch),
            "lower beam_size, n_best, max_length or max_input_length"},
           {"the threads' reserve", threads, "lower threads"},
           {"the input's decompressor", budget.is_for_host() ? job.unpacking_bytes : 0,
            "unpack the input first"},
           {"the phrase table", phrases, "shorten it"},
           {"the document, glossary and memory", documents, "split or shorten them"},
           {"the program", program - threads - phrases - documents}}};
}

void Ensemble::refuse(const Device& device, const MemoryBudget& budget, const JobSize& job) const {
  throw UsageError(need_of(device, budget, job, job.longest_source(), SIZE_MAX)
                       .describe_shortage("translating", budget));
}

void Ensemble::require_room(const Device& device, const MemoryBudget& budget,
                            const JobSize& job) const {
  // Few translations run to a huge max_length, so that must not cost threads, or refuse the job.
  const std::size_t source = job.longest_source();
  budget.fit_threads(device, need_of(device, budget, job, source, 2 * source).total());
  if (need_of(device, budget, job, 4, 16).total() > budget.limit()) refuse(device, budget, job);
}

std::unique_ptr<Model> Ensemble::read(const MergedModel& file, const Device& device) const {
  const ModelDescription& own = file.description();
  auto model = own.make_model(device.compute_type, device.place);
  const bool has_shortlist = uses_shortlist(device);
  if (has_shortlist) model->parameters().expect_shortlist();
  std::optional<PackedCache> cache;
  if (options_.keeps_packed && device.packed_type &&
      PackedCache::serves(file.file(), *device.packed_type))
    cache.emplace(file.file(), *device.packed_type, has_shortlist);
  model->parameters().fill(own.for_search(file.weights()), device.packed_type,
                           file.scaled_weights(), [&](const ops::Parameter& parameter) {
                             return cache ? cache->read(parameter) : std::nullopt;
                           });
  if (cache) cache->keep(model->parameters());
  if (has_shortlist)
    model->set_shortlist(std::make_shared<OutputShortlist>(own.shortlist, model->output_layer()));
  return model;
}

std::vector<const Model*> Ensemble::load(const Device& device, const MemoryBudget& budget,
                                         const JobSize& job) {
  require_room(device, budget, job);
  if (device.packed_type.value_or(device.compute_type) == at::kHalf &&
      description().options.attention.buckets > 0)
    log::warning("T5's activations can overflow in fp16; use -precision bf16 or fp32");
  const auto read_all = [&] {
    for (const MergedModel& file : files_) {
      models_.push_back(read(file, device));
      log::info("Loaded {}{}", file.file().name(),
                file.base() ? ", an adapter of " + file.base()->name() : "");
    }
  };
  if (!fits_in_memory(read_all)) refuse(device, budget, job);
  if (options_.allows_shortlist && description().shortlist) {
    log::info("{}", uses_shortlist(device)
                        ? "Search uses the model's shortlist"
                        : "The shortlist is not used, since it helps only one model on the CPU");
  }
  std::vector<const Model*> loaded;
  loaded.reserve(models_.size());
  for (const auto& model : models_) loaded.push_back(model.get());
  return loaded;
}

}  // namespace onmt
