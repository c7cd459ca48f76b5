# Transformer big for WMT's millions of raw pairs, with about 25,000 tokens a step. It has not been
# trained to a result. With several GPUs, add world_size and divide accum_count by it.
data:
  train:
    path_src: wmt/train.en
    path_tgt: wmt/train.de
    transforms: [clean, tokenize, filtertoolong]
  valid:
    path_src: wmt/newstest2013.en
    path_tgt: wmt/newstest2013.de
    transforms: [tokenize]
dedupe: true
learn_subwords_size: 32000
preset: transformer-big
accum_count: 6
average_decay: 0.0005
valid_metrics: [BLEU, chrF]
early_stopping: 10
early_stopping_criteria: [BLEU]
save_model: run/wmt-big/model
tensorboard: true
