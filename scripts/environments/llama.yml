# llama.cpp, for scripts/bench language-models. The package has no converter, so gguf writes the model.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - llama.cpp=9222=cpu_mkl*
  - gguf=0.17.1
