#include "onmt/recipe/compat/foreign_options.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "data/base/errors.h"
#include "data/base/text.h"

namespace onmt {
namespace {

using Text = std::string_view;

// Another toolkit's name for an option, and ours.
constexpr auto kOldNames = std::to_array<std::pair<Text, Text>>({
    {"rnn_size", "hidden_size"},
    {"num_kv", "heads_kv"},
    {"enc_rnn_size", "enc_hid_size"},
    {"dec_rnn_size", "dec_hid_size"},
    {"fix_word_vecs_enc", "freeze_word_vecs_enc"},
    {"fix_word_vecs_dec", "freeze_word_vecs_dec"},
    {"override-opts", "override_opts"},
    {"lambda_prior_lambda", "lm_prior_lambda"},
    {"lambda_prior_tau", "lm_prior_tau"},
    {"top_k", "random_sampling_topk"},
    {"top_p", "random_sampling_topp"},
    {"temperature", "random_sampling_temp"},
    {"model_path", "model"},
});

// Reading one of these as the key that was meant would train another model than OpenNMT-py does.
constexpr auto kIgnoredKeys = std::to_array<std::pair<Text, Text>>({
    {"num_worker", "num_workers"},
    {"subword_nbest", "src_subword_nbest"},
    {"subword_alpha", "src_subword_alpha"},
    {"subword_type", "src_subword_type"},
    {"subword_model", "src_subword_model"},
    {"onmttok_kwargs", "src_onmttok_kwargs"},
});

// These are accepted and ignored, since none would change the model or the data here. Many only
// tune a feature that is refused below.
constexpr Text kObsolete =
    // Preprocessing.
    "max_shard_size lower shuffle dynamic_dict features_vocabs_prefix subword_prefix "
    "subword_prefix_is_joiner src_dir sample_rate window window_size window_stride "
    "image_channel_size dump_fields dump_transforms vocab_sample_queue_size "
    // Training.
    "bucket_size_init bucket_size_increment prefetch_factor save_format "
    "max_generator_batches queue_size pool_factor epochs gpu_rank device_id gpu_verbose_level "
    "gpu_backend master_ip master_port apex_opt_level loss_scale exp exp_host log_file_level "
    "train_metrics train_eval_steps start_epoch start_checkpoint_at start_decay_at "
    // Models.
    "num_experts_per_tok cnn_kernel_width bidir_edges bridge_extra_node state_dim n_edge_types "
    "n_node n_steps src_ggnn_size aan_useffn copy_attn_type copy_attn_force reuse_copy_attn "
    "copy_loss_by_seqlength lm_prior_lambda lm_prior_tau "
    "quant_type w_bit group_size feat_merge "
    "feat_vec_size feat_vec_exponent "
    // Transforms.
    "reversible_tokenization permute_sent_ratio rotate_ratio insert_ratio random_ratio mask_ratio "
    "mask_length poisson_lambda replace_length doc_length max_context "
    // Translation.
    "fast max_sent_length report_bleu report_rouge dump_beam profile "
    // Eole.
    "use_amp torch_compile self_attn_backend tensorboard_log_dir_dated log_attention_entropy "
    "attention_entropy_types attention_entropy_layers attention_entropy_aggregation "
    "max_position_embeddings eole_version inference";

// These are real options of some commands, and obsolete in the one that is named.
constexpr Text kObsoleteInTrain = "verbose";
constexpr Text kObsoleteInPreprocess =
    "seed report_every heads_kv sliding_window lambda_align full_context_alignment";
constexpr Text kObsoleteInTranslate =
    "shard_size share_vocab self_attn_type world_size gpu_ranks model_task heads_kv sliding_window "
    "zero_out_prompt_loss response_patterns lambda_align full_context_alignment";

// Options that ask for a feature which is not implemented.
struct Refused {
  Text names;
  Text harmless;  // The values that switch it off, with spaces between.
  Text feature;
};

constexpr auto kRefused = std::to_array<Refused>({
    {"n_src_feats src_feats_defaults src_feats_vocab", "0", "word features"},
    {"data_type model_type", "text", "input other than text"},
    {"lm_prior_model", "0", "a language model as a prior"},
    {"generator_function global_attention_function", "softmax log_softmax", "sparsemax"},
    {"multiquery parallel_residual shared_layer_norm num_experts", "0",
     "this variant of the Transformer"},
    {"copy_attn", "0", "copy attention"},
    {"coverage_attn lambda_coverage", "0", "coverage attention"},
    {"context_gate", "", "context gates"},
    {"truncated_decoder", "0", "truncated back-propagation"},
    {"quant_layers", "0", "training quantized layers"},
    {"parallel_mode", "data_parallel", "tensor parallelism"},
    {"pre_word_vecs_enc pre_word_vecs_dec", "", "pickled vectors; src_embeddings reads text"},
    {"src_noise src_noise_prob data_to_noise", "0", "this noise; see tokendrop and tokenmask"},
    {"gpt2_pretok", "0", "GPT-2's tokenization"},
    {"langid lang_id", "", "language identification"},
    {"add_estimator path_sco", "0", "quality estimation"},
});

bool lists(Text names, Text name) {
  return std::ranges::count(split_tokens(names), name) > 0;
}

void append_names(Text names, std::vector<Text>& all) {
  for_each_token(names, [&](Text name) { all.push_back(name); });
}

bool is_ours(std::span<const OptionGroup> groups, Text name) {
  return find_option(groups, Command::train, name) != nullptr ||
         find_option(groups, Command::translate, name) != nullptr;
}

Text obsolete_only_in(Command command) {
  if (command == Command::preprocess) return kObsoleteInPreprocess;
  return command == Command::translate ? kObsoleteInTranslate : kObsoleteInTrain;
}

bool is_harmless(const std::string& word, Text harmless) {
  const std::optional<double> number = parse_boolean(word) == false ? 0 : parse_real(word);
  return word.empty() || word == "None" || lists(harmless, word) ||
         (number && lists(harmless, fmt::to_string(*number + 0.0)));
}

}  // namespace

std::string_view meant_by_ignored_key(std::string_view key) {
  const auto* found = std::ranges::find(kIgnoredKeys, key, &std::pair<Text, Text>::first);
  return found == kIgnoredKeys.end() ? "" : found->second;
}

std::string_view present_name(Command command, std::string_view name) {
  if (name == "compute_dtype") return command == Command::translate ? "precision" : "model_dtype";
  const auto* found = std::ranges::find(kOldNames, name, &std::pair<Text, Text>::first);
  return found == kOldNames.end() ? name : found->second;
}

std::string present_value(std::string_view name, const std::string& value) {
  if (name != "compute_dtype") return value;
  // Eole also takes PyTorch's names, such as torch.bfloat16.
  return replace_all(replace_all(replace_all(value, "torch.", ""), "bfloat", "bf"), "float", "fp");
}

std::vector<std::string_view> obsolete_option_names(std::span<const OptionGroup> groups) {
  std::vector<Text> names;
  append_names(kObsolete, names);
  std::erase_if(names, [&](Text name) { return is_ours(groups, name); });
  return names;
}

std::vector<std::string_view> refused_option_names(std::span<const OptionGroup> groups) {
  std::vector<Text> names;
  for (const Refused& refused : kRefused) append_names(refused.names, names);
  std::erase_if(names, [&](Text name) { return is_ours(groups, name); });
  return names;
}

const OptionSpec* find_foreign_option(std::span<const OptionGroup> groups, Command command,
                                      std::string_view name) {
  static const std::vector<OptionSpec> options = [] {
    std::vector<OptionSpec> all;
    const auto add = [&](Text known) { all.push_back(option_kinds::words(known, "")); };
    for (const Refused& refused : kRefused) for_each_token(refused.names, add);
    for (const Text list :
         {kObsolete, kObsoleteInTrain, kObsoleteInPreprocess, kObsoleteInTranslate})
      for_each_token(list, add);
    return all;
  }();
  const OptionSpec* found = find_option(options, name);
  if (found == nullptr || find_option(groups, command, "config") == nullptr) return nullptr;
  return !is_ours(groups, name) || lists(obsolete_only_in(command), name) ? found : nullptr;
}

void refuse_unimplemented(std::span<const OptionGroup> groups, const Settings& settings,
                          Faults& faults) {
  for (const Refused& refused : kRefused) {
    for (const std::string& name : split_tokens(refused.names)) {
      for (const std::string& word : settings.words_or_none(name)) {
        if (is_harmless(word, refused.harmless) || is_ours(groups, name)) continue;
        faults.add(fmt::format("{} is '{:.80}', but this release does not implement {}", name, word,
                               refused.feature));
      }
    }
  }
}

void collect_obsolete_options(Recipe& recipe) {
  std::vector<Text> names = obsolete_option_names(recipe.groups);
  append_names(obsolete_only_in(recipe.command), names);
  std::erase_if(names, [&](Text name) {
    return !recipe.settings.is_given(name) ||
           std::ranges::count(recipe.other_commands_keys, name) > 0;
  });
  recipe.obsolete_keys.assign(names.begin(), names.end());
  if (recipe.settings.has("epochs"))
    recipe.warnings.emplace_back("epochs does not end the run; set train_epochs for that");
  if (recipe.settings.has("start_decay_at"))
    recipe.warnings.emplace_back("start_decay_at does not lower the rate; set start_decay_steps");
}

}  // namespace onmt
