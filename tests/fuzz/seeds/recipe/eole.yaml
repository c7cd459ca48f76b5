data:
  a: &files {path_src: a, path_tgt: b}
  valid: {<<: *files}
transforms_configs:
  filtertoolong: {src_seq_length: 9}
training: {model_path: "${HOME}/x", compute_dtype: fp16, dropout: [0.3, 0.1], dropout_steps: [0, 5]}
model:
  architecture: transformer
  encoder: {layers: 1}
  rope_config: {rotary_dim: 4}
  embeddings: {position_encoding_type: Rotary}
