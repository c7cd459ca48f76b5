# OpenNMT-py's defaults, a 2 x 500 LSTM with SGD on 64 sentences a step. Both toolkits read it as it is.
data:
  corpus_1:
    path_src: corpora/bench/train.sp.en
    path_tgt: corpora/bench/train.sp.de
  valid:
    path_src: corpora/bench/val.sp.en
    path_tgt: corpora/bench/val.sp.de
save_data: run/bench/lstm/data
src_vocab: corpora/bench/vocab.8k
share_vocab: true
bucket_size: 32768
num_workers: 0
seed: 1
