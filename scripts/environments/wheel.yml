# In place of environment.yml's compiler and LibTorch, for the build against wheel.txt's PyTorch.
  - python=3.12
  - pip
  - patchelf
  - gxx_linux-64=14
  - sysroot_linux-64=2.28
  # The kernels run on the wheel's own CUDA runtime, so nvcc must not be newer than that.
  - cuda-version=13.0
  - cuda-nvcc
  - cuda-cudart-dev
  - cuda-nvrtc-dev
  - cuda-nvtx-dev
  - libcublas-dev
