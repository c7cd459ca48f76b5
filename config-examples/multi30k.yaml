# English to German image captions, in under 20 minutes on two cores. Run scripts/get-multi30k first.
data:
  multi30k:
    path_src: corpora/multi30k/train.en
    path_tgt: corpora/multi30k/train.de
  valid:
    path_src: corpora/multi30k/val.en
    path_tgt: corpora/multi30k/val.de
transforms: [tokenize]
preset: transformer-tiny
save_data: run/multi30k/data
save_model: run/multi30k/model
max_time: 19m45s
seed: 1
