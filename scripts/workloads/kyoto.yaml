# The small workload on sentences as long as the Kyoto corpus's, made by joining those of Multi30k.
data:
  corpus_1:
    path_src: corpora/bench/joined.sp.en
    path_tgt: corpora/bench/joined.sp.de
    transforms: [filtertoolong]
  valid:
    path_src: corpora/bench/val.sp.en
    path_tgt: corpora/bench/val.sp.de
src_vocab: corpora/bench/vocab.8k
share_vocab: true
src_vocab_size: 40000
save_data: run/bench/kyoto/data
save_model: run/bench/kyoto/model
seed: 1
encoder_type: transformer
decoder_type: transformer
position_encoding: true
self_attn_type: scaled-dot
enc_layers: 3
dec_layers: 3
hidden_size: 256
word_vec_size: 256
transformer_ff: 1024
heads: 4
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
