cmake_minimum_required(VERSION 3.25)
project(onmt VERSION 0.1.0 LANGUAGES CXX)

option(ONMT_WITH_ONEDNN "Use oneDNN for matrix products on the CPU" ON)
option(ONMT_WITH_MPI "Train on several ranks; with a CUDA LibTorch it needs NCCL too" ON)
option(ONMT_WITH_UNPACKERS "Read archives and Parquet files, with libarchive and Arrow" ON)
option(ONMT_INSTALL_OPENNMT_NAMES "Also install the commands under OpenNMT-py's names" OFF)
option(ONMT_BUILD_TESTS "Build the tests" ON)
option(ONMT_SANITIZE_OPS "Also run the tests of ops under ASan and UBSan" OFF)
option(ONMT_UNITY_BUILD "Compile several files at a time, with precompiled headers" ON)
option(ONMT_FUZZ "Build only the fuzz targets; see the fuzz preset" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/units.cmake)

# Designated initialisers leave fields at their defaults on purpose.
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wconversion;-Wshadow;-Wno-missing-field-initializers>")
include_directories(${PROJECT_SOURCE_DIR})

# onmt_text does not link LibTorch, so onmt-preprocess starts without loading it. Since one recipe
# serves all commands, it also holds the option declarations of the other folders.
onmt_find_sources(neural_sources data transforms onmt)
onmt_find_sources(document_sources onmt/documents)
list(REMOVE_ITEM neural_sources ${document_sources})
set(text_sources ${neural_sources})
list(FILTER text_sources INCLUDE REGEX "options\\.cpp$|/spec\\.cpp$|^(data|transforms)/|\
^onmt/(formats/torch|log|metrics|options|preprocess|recipe)/")
list(REMOVE_ITEM text_sources onmt/recipe/train_from/resolve.cpp)
list(REMOVE_ITEM neural_sources ${text_sources})
set(serve_sources ${neural_sources})
list(FILTER serve_sources INCLUDE REGEX "^onmt/serve/")
list(REMOVE_ITEM neural_sources ${serve_sources})

add_library(onmt_text STATIC ${text_sources})
onmt_join_units(onmt_text ${ONMT_COMMON_HEADERS})
target_link_libraries(onmt_text
  PUBLIC absl::flat_hash_map absl::flat_hash_set fmt::fmt ICU::uc nlohmann_json::nlohmann_json
    Threads::Threads
  PRIVATE absl::crc32c CLI11::CLI11 EXPAT::EXPAT ICU::i18n LibLZMA::LibLZMA
    protobuf::libprotobuf-lite sentencepiece sentencepiece_train simdutf::simdutf
    yaml-cpp::yaml-cpp ZLIB::ZLIB zstd::libzstd ${XXHASH_LIBRARY}
    # Only onmt-model needs it, and with OpenSSL it would take megabytes of every run's memory.
    "-Wl,--push-state,--as-needed,${ZIP_LIBRARY},--pop-state")
# The linker drops libzip only if no unit that the other commands need holds these files.
set_source_files_properties(onmt/formats/torch/torch_file.cpp onmt/formats/torch/zip_archive.cpp
  onmt/formats/torch/numpy_file.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(onmt_text SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR} ${ZIP_INCLUDE_DIR})
# The commands find the unpackers from their own folder, in the build as in an installed prefix.
file(RELATIVE_PATH unpacker_folder ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBEXECDIR}/onmt)
target_compile_definitions(onmt_text PRIVATE ONMT_VERSION="${PROJECT_VERSION}"
  ONMT_UNPACKER_FOLDER="${unpacker_folder}"
  ONMT_TORCH_VERSION="${Torch_VERSION}" ONMT_FEATURES="${features}")
# At -O2 the compiler does not vectorise the scan of each line.
set_source_files_properties(data/base/text.cpp PROPERTIES
  COMPILE_OPTIONS -O3 SKIP_PRECOMPILE_HEADERS ON)

# Only onmt-translate and onmt-serve read documents, and the linker drops their libraries from the other commands.
add_library(onmt_documents STATIC ${document_sources})
onmt_join_units(onmt_documents ${ONMT_COMMON_HEADERS})
target_link_libraries(onmt_documents PUBLIC onmt_text PRIVATE ICU::i18n
  "-Wl,--push-state,--as-needed,${LIBXML2_LIBRARY},${CMARK_EXTENSIONS_LIBRARY},${CMARK_LIBRARY},--pop-state")
target_include_directories(onmt_documents SYSTEM PRIVATE ${LIBXML2_INCLUDE_DIR} ${CMARK_INCLUDE_DIR})

if(ONMT_FUZZ)
  add_subdirectory(tests/fuzz)
  return()
endif()

# What all code that computes with tensors is compiled and linked with.
add_library(onmt_compute INTERFACE)
find_package(OpenMP REQUIRED)
# oneDNN must be linked before LibTorch, which holds its own copy and exports a few of its symbols.
# In the other order those replace oneDNN's, which then falls back to much slower code.
# So must the C++ library: a wheel's LibTorch exports a copy of std::filesystem that crashes.
target_link_libraries(onmt_compute INTERFACE
  onmt_text $<$<BOOL:${ONMT_WITH_ONEDNN}>:DNNL::dnnl> stdc++ torch hwy::hwy)
# On x86-64 the kernels are compiled for AVX-512 with and without bf16, AVX2 and the baseline.
# They keep vectors in arrays, which vectors of unknown size do not allow.
target_compile_definitions(onmt_compute INTERFACE
  "ONMT_UNUSED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_SPR|HWY_AVX10_2|HWY_ALL_SVE|HWY_RVV)"
  "HWY_DISABLED_TARGETS=(ONMT_UNUSED_TARGETS|HWY_AVX3_DL)"
  $<$<BOOL:${ONMT_WITH_ONEDNN}>:ONMT_WITH_ONEDNN>)

add_library(onmt_neural STATIC ${neural_sources})
target_link_libraries(onmt_neural PUBLIC onmt_compute onmt_documents PRIVATE OpenMP::OpenMP_CXX)
# Only onmt-model downloads, and the linker drops these libraries from the other commands.
target_link_libraries(onmt_neural PRIVATE
  "-Wl,--push-state,--as-needed,${CURL_LIBRARY},${OPENSSL_CRYPTO_LIBRARY},--pop-state")
target_include_directories(onmt_neural SYSTEM PRIVATE ${CURL_INCLUDE_DIR} ${OPENSSL_INCLUDE_DIR})
# In a unit with the teacher, this action of onmt-model would bring them into onmt-train.
set_property(SOURCE onmt/distill/shortlist_command.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
# -O3 moves these kernels' branches on a row's type out of the loops.
set_property(SOURCE onmt/ops/cpu/kernels/row_kernels.cpp PROPERTY COMPILE_OPTIONS -O3)

# The host side of the CUDA back end needs no CUDA. Without it only the tests link this library, and
# they emulate a card.
file(GLOB cuda_backend_sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} onmt/ops/cuda/*.cpp)
add_library(onmt_cuda_backend STATIC ${cuda_backend_sources})
target_link_libraries(onmt_cuda_backend PUBLIC onmt_neural)
onmt_join_units(onmt_cuda_backend)

if(ONMT_WITH_CUDA)
  include(cmake/kernels.cmake)
  target_sources(onmt_neural PRIVATE onmt/runtime/cuda/gpu.cpp onmt/ops/cuda/card/start.cpp)
  target_link_libraries(onmt_neural PRIVATE onmt_cuda_backend onmt_kernels c10_cuda CUDA::cudart)
else()
  target_sources(onmt_neural PRIVATE onmt/runtime/no_gpu.cpp onmt/ops/no_cuda.cpp)
endif()
if(ONMT_WITH_MPI)
  target_sources(onmt_neural PRIVATE onmt/runtime/distributed/mpi/network.cpp)
  target_link_libraries(onmt_neural PRIVATE MPI::MPI_CXX ${CMAKE_DL_LIBS})
else()
  target_sources(onmt_neural PRIVATE onmt/runtime/distributed/no_network.cpp)
endif()
if(ONMT_WITH_CUDA AND ONMT_WITH_MPI)
  target_sources(onmt_neural PRIVATE onmt/runtime/distributed/cuda/nccl.cpp)
  target_include_directories(onmt_neural SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
  target_link_libraries(onmt_neural PRIVATE ${NCCL_LIBRARY})
else()
  target_sources(onmt_neural PRIVATE onmt/runtime/distributed/no_nccl.cpp)
endif()
onmt_join_units(onmt_neural ${ONMT_COMMON_HEADERS} <ATen/core/Tensor.h>)

include(cmake/serve.cmake)

function(onmt_command name library)
  add_executable(onmt-${name} apps/${name}.cpp)
  target_link_libraries(onmt-${name} PRIVATE ${library})
endfunction()
onmt_command(preprocess onmt_text)
onmt_command(train onmt_neural)
onmt_command(translate onmt_neural)
onmt_command(model onmt_neural)
onmt_command(serve onmt_serve)
add_custom_target(commands
  DEPENDS onmt-preprocess onmt-train onmt-translate onmt-model onmt-serve synthetic-corpus)

function(onmt_unpacker name)
  add_executable(unpack-${name} apps/unpackers/${name}.cpp)
  target_link_libraries(unpack-${name} PRIVATE ${ARGN})
  set_target_properties(unpack-${name} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${unpacker_folder})
  add_dependencies(commands unpack-${name})
  install(TARGETS unpack-${name} DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/onmt)
endfunction()
if(ONMT_WITH_UNPACKERS)
  onmt_unpacker(member LibArchive::LibArchive ZLIB::ZLIB)
  onmt_unpacker(parquet Parquet::parquet_shared fmt::fmt)
  onmt_unpacker(catalog ${GETTEXTPO_LIBRARY} nlohmann_json::nlohmann_json)
  target_include_directories(unpack-catalog SYSTEM PRIVATE ${GETTEXTPO_INCLUDE_DIR})
  onmt_unpacker(package ${ZIP_LIBRARY})
  target_include_directories(unpack-package SYSTEM PRIVATE ${ZIP_INCLUDE_DIR})
endif()

# Helpers of the scripts and tests; not part of the public interface.
function(onmt_tool source library)
  string(REPLACE "_" "-" name ${source})
  add_executable(${name} tools/${source}.cpp)
  target_link_libraries(${name} PRIVATE ${library})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tools)
endfunction()
onmt_tool(synthetic_corpus onmt_text)
onmt_tool(scale_corpus onmt_text)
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
