# Teaches a small language model Multi30k, which scripts/get-multi30k fetches. The model is downloaded.
# It knows little German, so the rate is high. A model that already translates needs a far lower one.
train_from: hf:HuggingFaceTB/SmolLM2-135M-Instruct
preset: finetune
data: {multi30k: {path_src: corpora/multi30k/train.en, path_tgt: corpora/multi30k/train.de}}
prompt_template: "Translate into German: {src}"
learning_rate: 0.0006
decay_method: wsd
warmup_steps: 20
train_steps: 750
cooldown_steps: 450
label_smoothing: 0
batch_type: sents
batch_size: 16
max_time: 1h
