# What scripts/quickstart runs, on the synthetic corpus that it generates.
data:
  synthetic:
    path_src: corpora/synthetic/train.src
    path_tgt: corpora/synthetic/train.tgt
  valid:
    path_src: corpora/synthetic/valid.src
    path_tgt: corpora/synthetic/valid.tgt
transforms: [tokenize]
preset: transformer-tiny
save_data: run/quickstart/data
save_model: run/quickstart/model
seed: 1

# The grammar is small, so a shallow model and a short run learn it.
layers: 2
dropout: 0
batch_size: 1024
learning_rate: 0.002
warmup_steps: 100
train_steps: 600
valid_steps: 200
max_time: 90s
