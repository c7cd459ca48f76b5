# English to German for software and its help, with terms and word alignments, in half an hour on one
# core. Run scripts/get-libreoffice and scripts/align-libreoffice first.
data:
  libreoffice:
    path_src: corpora/libreoffice/train.en
    path_tgt: corpora/libreoffice/train.de
    path_align: corpora/libreoffice/train.align
    weight: size
    transforms: [terminology, tokenize]
  stand_ins:  # These teach the model to copy the words that stand in for placeholders.
    path_src: corpora/libreoffice/stand-ins.en
    path_tgt: corpora/libreoffice/stand-ins.de
    path_align: corpora/libreoffice/stand-ins.align
    weight: size
  valid:
    path_src: corpora/libreoffice/valid.en
    path_tgt: corpora/libreoffice/valid.de
    path_align: corpora/libreoffice/valid.align
transforms: [tokenize]
termbase_path: corpora/libreoffice/terms.tsv
term_example_ratio: 0.5  # So that a message of two words can have a term.
lambda_align: 0.1
alignment_layer: -1
alignment_heads: 1
preset: auto
time_budget: 29m
threads: 1
valid_metrics: [BLEU, chrF]
save_data: run/libreoffice/data
save_model: run/libreoffice/model
seed: 1
