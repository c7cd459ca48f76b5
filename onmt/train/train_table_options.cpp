#include "data/options/option_kinds.h"
#include "onmt/train/learning_options.h"
#include "onmt/train/validation_options.h"

namespace onmt {

using namespace option_kinds;

std::vector<OptionSpec> batch_rows() {
  return {
      choice("batch_type", "sents", "sents tokens",
             "Unit of batch_size. Tokens are sentences times the batch's longest max(source, "
             "target + 2)."),
      integer("batch_size", "", kPositive,
              "Only a single pair can exceed it. Unset: 64 sentences or 4096 tokens."),
      integer("batch_size_multiple", "1", kPositive,
              "A full batch gives up pairs until their number is a multiple of this."),
      staged(integer("accum_count", "1", kPositive, "Batches per step and rank.")),
      staged(integer("accum_steps", "0", {}, "The step after which each of those values holds.")),
      choice("valid_batch_type", "", "sents tokens",
             "Unit of valid_batch_size. Unset: batch_type."),
      integer("valid_batch_size", "", kPositive,
              "It changes speed and memory, not the result. Unset: as for training."),
      integer("bucket_size", "262144", kPositive,
              "Pairs that are read, shuffled and sorted together."),
      integer("num_workers", "2", {.max = 256},
              "Background threads that transform a bucket; 0 means 1. The batches do not depend on "
              "it."),
  };
}

std::vector<OptionSpec> learning_rows() {
  return {
      choice("optim", "sgd",
             "sgd adam adamw fusedadam sparseadam adamw8bit pagedadamw8bit pagedadamw32bit",
             "The last five mean adam or adamw."),
      real("learning_rate", "1.0", kAboveZero, "Multiplied by the schedule's factor."),
      real("adam_beta1", "0.9", kBelowOne, "Decay of Adam's mean."),
      real("adam_beta2", "0.999", kBelowOne, "Decay of Adam's mean square."),
      real("adam_eps", "1e-8", kAboveZero, "Added to the root of the mean square."),
      real("weight_decay", "", {},
           "For all parameters. adamw shrinks them by this times the rate; the others add it times "
           "the parameter to its gradient. Unset: 0, or 0.01 for an optim that ends in bit."),
      choice(
          "decay_method", "none", kNames<DecayMethod>,
          "The factor at step s, with w warmup_steps. none: 1, with cuts from "
          "start_decay_steps. noam: min(s^-0.5, s w^-1.5) / sqrt(hidden_size). noamwd: noam with "
          "the cuts. rsqrt: max(s, w)^-0.5. inverse_sqrt: min(s / w, sqrt(w / s)). cosine: s / "
          "w, then half a cosine down to 0 at train_steps."),
      integer("warmup_steps", "4000", {},
              "Steps over which the rate rises. noam, noamwd and inverse_sqrt need at least 1."),
      real("learning_rate_decay", "0.5", {.max = 1, .includes_min = false},
           "The factor of each cut."),
      integer("start_decay_steps", "50000", {}, "The step of the first cut."),
      integer("decay_steps", "10000", kPositive, "Steps between cuts."),
      real("max_grad_norm", "5", {},
           "Clip the gradients' joint L2 norm to this; 0 is no clipping."),
      choice("normalization", "sents", "sents tokens",
             "Divide a step's loss by its pairs, or by its target tokens with end tokens."),
      real("label_smoothing", "0", kBelowOne,
           "Probability spread evenly over the vocabulary in the training loss."),
      staged(real("dropout", "0.3", kBelowOne,
                  "On embeddings, and on what each layer or sublayer gives.")),
      staged(real("attention_dropout", "0.1", kBelowOne,
                  "On a Transformer's attention probabilities.")),
      staged(real("activation_dropout", "", kBelowOne,
                  "Inside the feed-forward layers. Unset: dropout.")),
      staged(integer("dropout_steps", "0", {},
                     "The step after which each value of those three holds. A single value holds "
                     "throughout.")),
      real("average_decay", "0", kBelowOne,
           "If above 0, validation and checkpoints use a moving average, in which the newest "
           "weights count this much; 1e-4 is usual."),
      integer("average_every", "1", kPositive, "Updates between changes of that average."),
      choice("model_dtype", "auto", "auto fp32 bf16 fp16",
             "Type of the matrix products; weights stay fp32. auto is bf16 where the device has "
             "it, else fp32. fp16 is for older GPUs, and scales the loss; on the CPU it counts as "
             "auto."),
      integer("seed", "-1", {.min = -1, .max = 0x1p53}, "-1 draws one, which is logged and saved."),
  };
}

std::vector<OptionSpec> run_rows() {
  return {
      path("save_model", "model", "Prefix of the checkpoints and the metrics file."),
      path("train_from", "",
           "Start a new run from this checkpoint's model, weights, vocabulary, optimizer and step. "
           "Checkpoints under save_model win over it."),
      choice("reset_optim", "none", "none keep_states states all",
             "With train_from: states leaves out the optimizer's moments, keep_states its options, "
             "and all both of these and the step."),
      boolean("override_opts", "false",
              "With train_from: the model options and transforms that the recipe states win over "
              "the checkpoint's, if the weights still fit."),
      boolean("update_vocab", "false",
              "With train_from: use the recipe's vocabulary. Tokens that the checkpoint has keep "
              "their weights."),
      boolean("dry_run", "false",
              "Train a few steps, save nothing, and report the memory, time and disk that the run "
              "needs."),
      integer("train_steps", "100000", kOrMinusOne,
              "The step at which training ends; 0 and -1 are no limit."),
      integer("train_epochs", "", kPositive,
              "End after this many passes of the corpus that takes longest at its weight. "
              "train_steps then counts only if you set it."),
      boolean("single_pass", "false",
              "End when every pair has been seen once, whatever the weights and train_steps."),
      duration("max_time", "Save and stop this long after the command started."),
      integer(
          "save_checkpoint_steps", "5000", {},
          "Save every N steps, at each best validation and at the end; 0 leaves out the first."),
      integer("save_checkpoint_epochs", "", kPositive,
              "Save every N epochs. save_checkpoint_steps then counts only if you set it."),
      duration("save_checkpoint_time", "Also save when this long has passed since the last save."),
      integer("keep_checkpoint", "-1", kOrMinusOne,
              "Keep the newest N checkpoints and the best; -1 keeps all."),
      integer("report_every", "50", kPositive, "Steps between log and metrics lines."),
      boolean("tensorboard", "false", "Write TensorBoard event files."),
      path("tensorboard_log_dir", "runs/onmt", "Each run gets a folder for them in this one."),
  };
}

std::vector<OptionSpec> validation_rows() {
  return {
      integer("valid_steps", "10000", kPositive, "Validate every N steps, and at the end."),
      integer("valid_epochs", "", kPositive,
              "Validate every N epochs. valid_steps then counts only if you set it."),
      list("valid_metrics", "BLEU chrF CHRF",
           "Translate the validation set and score it. The first chooses the best checkpoint."),
      bleu_tokenizer_option(),
      integer("valid_beam_size", "1", {.min = 1, .max = 1024}, "For those translations."),
      path("dump_preds", "", "A folder for them, as preds.valid_step_N.txt."),
      boolean("scoring_debug", "false",
              "OpenNMT-py needs it beside dump_preds; this toolkit does not."),
      integer("early_stopping", "0", {},
              "Stop after this many validations that are worse than the best, or this many that "
              "are neither better nor worse; 0 never stops."),
      list("early_stopping_criteria", kNames<Metric>,
           "All of them must be better, or all worse. If set, the first chooses the best "
           "checkpoint. "
           "Unset: ppl and accuracy."),
  };
}

}  // namespace onmt
