# English-German from OPUS downloads, as they come. Put the files in corpora/opus, then:
#   onmt-preprocess -config config-examples/opus.yaml -dump_samples   # Read the report it logs.
#   onmt-train -config config-examples/opus.yaml
data:
  # The first corpus gives the validation set, so put the cleanest first.
  news:
    path_tmx: corpora/opus/News-Commentary.de-en.tmx.gz
    weight: size
  europarl:
    path_src: corpora/opus/Europarl.de-en.en
    path_tgt: corpora/opus/Europarl.de-en.de
    weight: size
  crawl:
    path_tsv: corpora/opus/ParaCrawl.en-de.tsv.zst
    tsv_columns: [1, 2]
    tsv_quotes: false
    on_invalid: skip
    # As many pairs as the two above together, however large it is.
    weight: 2
src_lang: en
tgt_lang: de
dedupe: true
valid_split: 2000

transforms: [normalize, clean, tokenize, filtertoolong]
src_seq_length: 200
tgt_seq_length: 200
pretokenize: true

preset: transformer-base
train_epochs: 3
save_data: run/opus/data
save_model: run/opus/model
