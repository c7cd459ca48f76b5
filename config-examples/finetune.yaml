# Adapts a trained or imported model to a domain. It brings its own architecture and tokenizer.
data:
  domain:
    path_src: domain/src-train.txt
    path_tgt: domain/tgt-train.txt
  # Its scores show how much the model forgets.
  general:
    path_src: corpus/src-val.txt
    path_tgt: corpus/tgt-val.txt
    role: valid
valid_split: 500
preset: finetune
train_from: run/base/model
valid_metrics: [BLEU]
save_model: run/domain/model
