# For a laptop, or a card of 2 GB. Steps are cut to fit, so batch_size need not be lowered.
data:
  train:
    path_src: corpus/src-train.txt
    path_tgt: corpus/tgt-train.txt
valid_split: 1000
transforms: [tokenize, filtertoolong]
preset: transformer-small
memory_limit: 1536MiB
# These two are what the limit cannot shrink: the embeddings, and the pairs that are held at once.
learn_subwords_size: 8000
bucket_size: 32768
keep_checkpoint: 2
save_checkpoint_time: 10m
valid_metrics: [chrF]
save_model: run/low-memory/model
