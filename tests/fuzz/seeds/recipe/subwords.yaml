data:
  a: {path_tsv: "-", tsv_columns: [en, 2], tsv_delimiter: comma, scripts_ok: [Han], encoding: latin1}
transforms: [onmt_tokenize, prefix, clean, tokenmask]
src_onmttok_kwargs: "{'mode': 'aggressive', 'joiner_annotate': True}"
tgt_onmttok_kwargs: {mode: space, segment_alphabet: [Han]}
src_subword_type: bpe
src_subword_model: merges
src_prefix: <2de>
preset: transformer-tiny
memory_limit: 1.5GiB
max_time: 1h30m
model: m
