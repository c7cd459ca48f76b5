# Distils the model of multi30k.yaml into a student, and releases that in int8 with a shortlist:
#
#   onmt-train -config config-examples/multi30k.yaml
#   onmt-train -config config-examples/student.yaml
#   onmt-translate -model run/student/model.int8.safetensors < corpora/multi30k/test2016.en
data:
  corpus:
    path_src: corpora/multi30k/train.en
    path_tgt: corpora/multi30k/train.de
  valid:
    path_src: corpora/multi30k/val.en
    path_tgt: corpora/multi30k/val.de
transforms: [tokenize]
preset: student
teacher: run/multi30k/model
time_budget: 15m
save_model: run/student/model
