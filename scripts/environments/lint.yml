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
  # For their headers.
  - cuda-version=13
  - cuda-cudart-dev
  - cuda-crt-dev_linux-64
  - nccl
