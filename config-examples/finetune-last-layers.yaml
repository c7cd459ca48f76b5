# Trains the last two decoder layers of a Transformer base, on documents of thousands of tokens.
data:
  domain:
    path_src: domain/src-train.txt
    path_tgt: domain/tgt-train.txt
valid_split: 100
preset: finetune
train_from: run/base/model
train_only: decoder.layers.4-5
activation_checkpointing: true
memory_limit: 1GiB
bucket_size: 2048
save_model: run/last-layers/model
