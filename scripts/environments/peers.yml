# What the benchmark compares with; peers.txt adds the packages that conda-forge lacks.
# pyonmttok has no wheel past Python 3.12, for which 2.13 is the newest PyTorch build.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch=2.13.0=cpu_mkl*
  - sentencepiece-spm=0.2.1
  - pip
