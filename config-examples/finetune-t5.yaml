# Adapts a published model to Multi30k, which scripts/get-multi30k fetches. The model is downloaded.
train_from: hf:google-t5/t5-small
preset: finetune
data: {multi30k: {path_src: corpora/multi30k/train.en, path_tgt: corpora/multi30k/train.de}}
src_prefix: "translate English to German:"
max_time: 20m
