# In place of cuda.yml, for drivers from 525 to 579 and for cards older than Turing.
  - libtorch=2.10.0=cuda129*
  - gxx_linux-64=14
  - cuda-version=12.9
  # Later releases do not run on cards older than Turing.
  - cudnn=9.10
  - cuda-nvcc
  - cuda-cudart-dev
  - cuda-nvrtc-dev
  - cuda-nvtx-dev
  - libcublas-dev
  - libcusparse-dev
  - libcusolver-dev
  - nccl
