# Transformer-Tiny of Wu et al. (ACL 2021), "Good for Misconceived Reasons", with its published
# settings. Run scripts/get-multi30k --tokenized first. docs/performance.md has the rest.
data:
  multi30k:
    path_src: corpora/multi30k/tok/train.en
    path_tgt: corpora/multi30k/tok/train.de
  valid:
    path_src: corpora/multi30k/tok/val.en
    path_tgt: corpora/multi30k/tok/val.de
save_data: run/multi30k-paper/data
save_model: run/multi30k-paper/model
seed: 1

transforms: [bpe]
src_subword_model: run/multi30k-paper/merges
learn_subwords: true
learn_subwords_size: 10000
add_source_eos: true
share_vocab: true

encoder_type: transformer
decoder_type: transformer
layers: 4
hidden_size: 128
transformer_ff: 256
heads: 4
norm_position: post
norm_eps: 1e-5
position_encoding: true
position_encoding_type: SinusoidalConcat
add_qkvbias: true
add_ffnbias: true
generator_bias: false
share_embeddings: true
share_decoder_embeddings: true
param_init_method: transformer

dropout: [0.3]
attention_dropout: [0]
activation_dropout: [0]
label_smoothing: 0.1
normalization: tokens

optim: adam
adam_beta2: 0.98
decay_method: inverse_sqrt
learning_rate: 0.005
warmup_steps: 2000
max_grad_norm: 25

# Up to 8,192 tokens a step, from two batches of different lengths.
batch_type: tokens
batch_size: 4096
accum_count: [2]
train_steps: 8000
max_time: 59m

valid_epochs: 1
early_stopping: 10
early_stopping_criteria: [ppl]
save_checkpoint_epochs: 1
keep_checkpoint: 10
report_every: 100
