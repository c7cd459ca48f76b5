# The CUDA kernels and their benchmark, which are all that nvcc compiles.
enable_language(CUDA)
# LibTorch's package puts its own architectures and definitions here.
set(CMAKE_CUDA_FLAGS "")
set(CMAKE_CUDA_STANDARD 20)

# Code for one architecture also runs on later ones of the same major number. Ampere's is kept as
# PTX too, which the driver compiles for any other card.
set(architectures 75-real 80 90-real)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
  list(APPEND architectures 100-real 120-real)
endif()
set(ONMT_CUDA_ARCHITECTURES "${architectures}" CACHE STRING "What the kernels are compiled for")

add_library(onmt_kernels STATIC onmt/ops/cuda/card/launch.cu)
target_compile_options(onmt_kernels PUBLIC $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>)

add_executable(kernel-speed tools/kernel_speed.cu)
target_link_libraries(kernel-speed PRIVATE onmt_kernels)
set_target_properties(kernel-speed PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tools)
set_target_properties(onmt_kernels kernel-speed PROPERTIES
  CUDA_ARCHITECTURES "${ONMT_CUDA_ARCHITECTURES}" CUDA_RUNTIME_LIBRARY Shared)
