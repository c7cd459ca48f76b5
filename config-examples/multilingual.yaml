# One model from English into three languages. A tag before the source names the target:
#   onmt-translate -model run/multilingual/model -src_prefix '<2fr>'
data:
  german:
    path_src: corpus/en-de.en
    path_tgt: corpus/en-de.de
    src_prefix: <2de>
    weight: 3
  french:
    path_src: corpus/en-fr.en
    path_tgt: corpus/en-fr.fr
    src_prefix: <2fr>
    weight: 3
  # A small corpus is drawn less often, or it would be learned by heart.
  czech:
    path_src: corpus/en-cs.en
    path_tgt: corpus/en-cs.cs
    src_prefix: <2cs>
    weight: 1
  valid:
    path_src: corpus/valid.en
    path_tgt: corpus/valid.de
    src_prefix: <2de>
transforms: [tokenize, prefix, filtertoolong]
preset: transformer-base
valid_metrics: [chrF]
save_model: run/multilingual/model
