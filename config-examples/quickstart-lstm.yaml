# OpenNMT's first model: with no model options, a 2 x 500 LSTM that trains with SGD.
# The text is taken as it is, so it should be tokenized, with spaces between the tokens.
data:
  corpus_1:
    path_src: corpus/src-train.txt
    path_tgt: corpus/tgt-train.txt
  valid:
    path_src: corpus/src-val.txt
    path_tgt: corpus/tgt-val.txt
save_model: run/lstm/model
train_steps: 10000
valid_steps: 500
save_checkpoint_steps: 500
keep_checkpoint: 3
valid_metrics: [BLEU]
bleu_tokenizer: none
