# The linters, apart from the build so that users need not install them.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-tools=22.1
  - clang=22.1
  - shellcheck=0.11
  - ruff=0.16
  - mypy=2.3
  # To compile the CUDA sources.
  - cuda-version=13.0
  - cuda-nvcc
  - gxx_linux-64=14
  - cuda-cudart-dev
  - nccl
