# In place of environment.yml's compiler and LibTorch, for the CUDA build in .env/cuda.
# CUDA 13 needs driver 580 and a Turing card or later; cuda12.yml is for older ones.
  - libtorch=2.10.0=cuda130*
  - gxx_linux-64=14
  - cuda-nvcc
  - cuda-cudart-dev
  - cuda-nvrtc-dev
  - cuda-nvtx-dev
  - libcublas-dev
  - libcusparse-dev
  - libcusolver-dev
  - nccl
