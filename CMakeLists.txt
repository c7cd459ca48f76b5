cmake_minimum_required(VERSION 3.25)
project(onmt VERSION 0.1.0 LANGUAGES CXX)

option(ONMT_WITH_ONEDNN "Use oneDNN for matrix products on the CPU" ON)
option(ONMT_WITH_MPI "Train on several ranks; with a CUDA LibTorch it needs NCCL too" ON)
option(ONMT_INSTALL_OPENNMT_NAMES "Also install the commands under OpenNMT-py's names" OFF)
option(ONMT_BUILD_TESTS "Build the tests" ON)
option(ONMT_FUZZ "Build only the fuzz targets; see the fuzz preset" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(cmake/dependencies.cmake)

# Designated initialisers leave fields at their defaults on purpose.
add_compile_options(-Wall -Wextra -Wconversion -Wshadow -Wno-missing-field-initializers)
include_directories(${PROJECT_SOURCE_DIR})

# A static library of every source under the given folders.
function(onmt_library name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "FOLDERS;PUBLIC;PRIVATE")
  list(TRANSFORM ARG_FOLDERS APPEND "/*.cpp")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARG_FOLDERS})
  # Each of these needs an optional library, and is added by name.
  list(FILTER sources EXCLUDE REGEX "/(cuda|mpi)/[^/]*$|/no_[^/]*$")
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
endfunction()

# These three do not link LibTorch, so onmt-preprocess starts without loading it.
onmt_library(onmt_data FOLDERS data
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE absl::flat_hash_map EXPAT::EXPAT ICU::i18n ICU::uc LibLZMA::LibLZMA simdutf::simdutf
    ZLIB::ZLIB zstd::libzstd ${XXHASH_LIBRARY})
# At -O2 the compiler does not vectorise the scan of each line.
set_property(SOURCE data/text.cpp PROPERTY COMPILE_OPTIONS -O3)
target_include_directories(onmt_data SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
onmt_library(onmt_transforms FOLDERS transforms
  PUBLIC onmt_data absl::flat_hash_map absl::flat_hash_set ICU::uc
  PRIVATE ICU::i18n protobuf::libprotobuf-lite sentencepiece sentencepiece_train)
onmt_library(onmt_text FOLDERS onmt/foreign onmt/log onmt/metrics onmt/recipe onmt/preprocess
  PUBLIC onmt_transforms
  PRIVATE absl::crc32c CLI11::CLI11 protobuf::libprotobuf-lite yaml-cpp::yaml-cpp
    # Only onmt-model needs it, and with OpenSSL it would take megabytes of every run's memory.
    "-Wl,--push-state,--as-needed,${ZIP_LIBRARY},--pop-state")
target_include_directories(onmt_text SYSTEM PRIVATE ${ZIP_INCLUDE_DIR})
set_property(SOURCE onmt/recipe/command_line.cpp onmt/preprocess/pretokenize.cpp
  PROPERTY COMPILE_DEFINITIONS ONMT_VERSION="${PROJECT_VERSION}")
set_property(SOURCE onmt/recipe/command_line.cpp APPEND PROPERTY COMPILE_DEFINITIONS
  ONMT_TORCH_VERSION="${Torch_VERSION}" ONMT_FEATURES="${features}")

if(ONMT_FUZZ)
  add_subdirectory(tests/fuzz)
  return()
endif()

find_package(OpenMP REQUIRED)
# oneDNN must be linked before LibTorch, which holds its own copy and exports a few of its symbols.
# In the other order those replace oneDNN's, which then falls back to much slower code.
# So must the C++ library: a wheel's LibTorch exports a copy of std::filesystem that crashes.
onmt_library(onmt_neural
  FOLDERS onmt/device onmt/ops onmt/checkpoint onmt/model onmt/convert onmt/decode onmt/ranks
    onmt/train onmt/import
  PUBLIC onmt_text $<$<BOOL:${ONMT_WITH_ONEDNN}>:DNNL::dnnl> stdc++ torch hwy::hwy
  PRIVATE OpenMP::OpenMP_CXX)
# On x86-64 the kernels are compiled for AVX-512 with and without bf16, AVX2 and the baseline.
# They keep vectors in arrays, which vectors of unknown size do not allow.
target_compile_definitions(onmt_neural PUBLIC
  "ONMT_UNUSED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_SPR|HWY_AVX10_2|HWY_ALL_SVE|HWY_RVV)"
  "HWY_DISABLED_TARGETS=(ONMT_UNUSED_TARGETS|HWY_AVX3_DL)")
# It moves their branches on a row's type out of the loops.
set_property(SOURCE onmt/ops/cpu/loss_kernels.cpp onmt/ops/cpu/norm_kernels.cpp
  onmt/ops/cpu/row_kernels.cpp PROPERTY COMPILE_OPTIONS -O3)
if(ONMT_WITH_ONEDNN)
  set_property(SOURCE onmt/device/device.cpp onmt/ops/cpu/library_product.cpp
    onmt/ops/cpu/matrix_product.cpp
    PROPERTY COMPILE_DEFINITIONS ONMT_WITH_ONEDNN)
endif()

if(ONMT_WITH_CUDA)
  target_sources(onmt_neural PRIVATE onmt/device/cuda/gpu.cpp)
  target_link_libraries(onmt_neural PRIVATE c10_cuda CUDA::cudart)
else()
  target_sources(onmt_neural PRIVATE onmt/device/no_gpu.cpp)
endif()
if(ONMT_WITH_MPI)
  target_sources(onmt_neural PRIVATE onmt/ranks/mpi/network.cpp)
  target_link_libraries(onmt_neural PRIVATE MPI::MPI_CXX ${CMAKE_DL_LIBS})
else()
  target_sources(onmt_neural PRIVATE onmt/ranks/no_network.cpp)
endif()
if(ONMT_WITH_CUDA AND ONMT_WITH_MPI)
  target_sources(onmt_neural PRIVATE onmt/ranks/cuda/nccl.cpp)
  target_include_directories(onmt_neural SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
  target_link_libraries(onmt_neural PRIVATE ${NCCL_LIBRARY})
else()
  target_sources(onmt_neural PRIVATE onmt/ranks/no_nccl.cpp)
endif()

function(onmt_command name library)
  add_executable(onmt-${name} apps/${name}.cpp)
  target_link_libraries(onmt-${name} PRIVATE ${library})
endfunction()
onmt_command(preprocess onmt_text)
onmt_command(train onmt_neural)
onmt_command(translate onmt_neural)
onmt_command(model onmt_neural)
add_custom_target(commands
  DEPENDS onmt-preprocess onmt-train onmt-translate onmt-model synthetic-corpus)

# Helpers of the scripts and tests; not part of the public interface.
function(onmt_tool source library)
  string(REPLACE "_" "-" name ${source})
  add_executable(${name} tools/${source}.cpp)
  target_link_libraries(${name} PRIVATE ${library})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tools)
endfunction()
onmt_tool(synthetic_corpus onmt_data)
onmt_tool(scale_corpus onmt_data)
onmt_tool(option_reference onmt_text)
onmt_tool(completions onmt_text)
onmt_tool(loader_speed onmt_neural)
onmt_tool(product_speed onmt_neural)
onmt_tool(model_logits onmt_neural)
add_custom_target(benchmarked DEPENDS commands scale-corpus loader-speed product-speed)

include(cmake/install.cmake)

if(ONMT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
