# For scripts/fuzz: libFuzzer comes with Clang only.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clangxx=22.1
  - compiler-rt=22.1
  - llvm-tools=22.1
  - xz
