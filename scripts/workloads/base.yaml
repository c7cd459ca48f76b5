# The base benchmark workload, which OpenNMT-py 3.5.1 runs too. scripts/bench makes its text.
data:
  corpus_1:
    path_src: corpora/bench/train.sp.en
    path_tgt: corpora/bench/train.sp.de
    transforms: [filtertoolong]
  valid:
    path_src: corpora/bench/val.sp.en
    path_tgt: corpora/bench/val.sp.de
src_vocab: corpora/bench/vocab.32k
share_vocab: true
src_vocab_size: 40000
save_data: run/bench/base/data
save_model: run/bench/base/model
seed: 1
encoder_type: transformer
decoder_type: transformer
position_encoding: true
self_attn_type: scaled-dot
enc_layers: 6
dec_layers: 6
hidden_size: 512
word_vec_size: 512
transformer_ff: 2048
heads: 8
dropout: [0.1]
attention_dropout: [0.1]
share_embeddings: true
share_decoder_embeddings: true
batch_type: tokens
batch_size: 4096
valid_batch_size: 2048
normalization: tokens
optim: adam
adam_beta2: 0.98
decay_method: noam
learning_rate: 1.0
warmup_steps: 400
max_grad_norm: 0
param_init: 0
param_init_glorot: true
label_smoothing: 0.1
num_workers: 0
bucket_size: 32768
valid_steps: 100000
save_checkpoint_steps: 100000
