# Trains small adapters, and leaves the base as it is. onmt-model merge makes one model of the two.
data:
  domain:
    path_src: domain/src-train.txt
    path_tgt: domain/tgt-train.txt
valid_split: 500
preset: finetune
train_from: run/base/model
lora_layers: [linear_query, linear_values]
lora_rank: 8
lora_alpha: 16
lora_dropout: 0.05
# Adapters start at zero, and take a higher rate than whole weights do.
learning_rate: 0.001
save_model: run/lora/model
