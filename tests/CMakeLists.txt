find_package(Catch2 3 REQUIRED)
find_library(ICONV_LIBRARY iconv REQUIRED)
include(Catch)

# Optimising the tests' own code would double the time to build them, for nothing.
add_compile_options(-O0)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(catch_headers <catch2/catch_test_macros.hpp> <catch2/generators/catch_generators.hpp>
  <catch2/matchers/catch_matchers_string.hpp>)

onmt_find_sources(sources support)
add_library(onmt_test_support STATIC ${sources})
onmt_join_units(onmt_test_support)
target_link_libraries(onmt_test_support PUBLIC onmt_text Catch2::Catch2
  PRIVATE ${ICONV_LIBRARY} LibLZMA::LibLZMA ZLIB::ZLIB zstd::libzstd ${CMAKE_DL_LIBS})
target_compile_definitions(onmt_test_support PRIVATE
  ONMT_SOURCE_DIR="${PROJECT_SOURCE_DIR}" ONMT_BUILD_DIR="${PROJECT_BINARY_DIR}")

# A program of the tests in the given folders.
function(onmt_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "FOLDERS;LINK")
  onmt_find_sources(sources ${ARG_FOLDERS})
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE ${ARG_LINK} onmt_test_support Catch2::Catch2WithMain)
  catch_discover_tests(${name} DISCOVERY_MODE PRE_TEST)
endfunction()

onmt_tests(text_tests FOLDERS data documents foreign layout log metrics preprocess recipe transforms
  LINK onmt_documents EXPAT::EXPAT sentencepiece sentencepiece_train)
onmt_join_units(text_tests ${ONMT_COMMON_HEADERS} ${catch_headers})
target_include_directories(text_tests SYSTEM PRIVATE ${LIBXML2_INCLUDE_DIR} ${CMARK_INCLUDE_DIR})

# The emulated card switches between its threads millions of times, so it is optimised.
add_library(emulation STATIC device/emulation.cpp)
add_library(emulated_kernels OBJECT device/emulated_kernels.cpp)
foreach(target emulation emulated_kernels)
  # The kernels read memory as whatever type suits them, as CUDA allows.
  target_compile_options(${target} PRIVATE -O2 -fno-strict-aliasing)
  target_link_libraries(${target} PRIVATE onmt_compute)
endforeach()

# The tests of ops are compiled once, and linked both with the ordinary and the sanitized ops.
onmt_find_sources(sources ops device)
list(REMOVE_ITEM sources device/emulated_kernels.cpp device/emulation.cpp)
add_library(op_tests OBJECT ${sources})
target_link_libraries(op_tests PUBLIC onmt_compute onmt_test_support emulation)
target_compile_options(op_tests PUBLIC "SHELL:-include tests/support/catch_over_torch.h")
onmt_join_units(op_tests)

onmt_tests(neural_tests FOLDERS formats inference model runtime train 
  LINK op_tests emulated_kernels onmt_cuda_backend onmt_neural)
onmt_join_units(neural_tests ${ONMT_COMMON_HEADERS} <ATen/core/Tensor.h>
  support/catch_over_torch.h ${catch_headers})

if(ONMT_SANITIZE_OPS)
  add_subdirectory(sanitized)
endif()

# The sample Word document is kept as its members, so that changes to it can be read.
file(GLOB_RECURSE docx_members CONFIGURE_DEPENDS documents/samples/docx/*)
add_custom_command(OUTPUT sample.docx DEPENDS ${docx_members}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/documents/samples/docx
  COMMAND ${CMAKE_COMMAND} -E tar cf ${CMAKE_CURRENT_BINARY_DIR}/sample.docx --format=zip
    -- [Content_Types].xml _rels word
  VERBATIM)
add_custom_target(sample_docx DEPENDS sample.docx)

set(folders commands serve students)
if(ONMT_WITH_MPI)
  list(APPEND folders ranks)
endif()
if(ONMT_WITH_UNPACKERS)
  list(APPEND folders unpackers)
  add_dependencies(text_tests unpack-catalog unpack-member unpack-package sample_docx)
  find_program(MSGFMT_EXECUTABLE msgfmt REQUIRED)
  target_compile_definitions(text_tests PRIVATE ONMT_WITH_UNPACKERS ONMT_MSGFMT="${MSGFMT_EXECUTABLE}")
endif()
onmt_tests(command_tests FOLDERS ${folders} LINK onmt_documents)
onmt_join_units(command_tests ${ONMT_COMMON_HEADERS} ${catch_headers})
add_dependencies(command_tests installed model-logits sample_docx)
target_compile_definitions(command_tests PRIVATE $<$<BOOL:${ONMT_WITH_UNPACKERS}>:ONMT_WITH_UNPACKERS>)
target_compile_definitions(command_tests PRIVATE
  ONMT_CMAKE="${CMAKE_COMMAND}" ONMT_MPIEXEC="${MPIEXEC_EXECUTABLE}")
foreach(tool msgfmt xmllint cmark-gfm bsdtar)
  string(REGEX MATCH "^[a-z]+" name ${tool})
  string(TOUPPER ${name} name)
  find_program(${name}_EXECUTABLE ${tool} REQUIRED)
  target_compile_definitions(command_tests PRIVATE ONMT_${name}="${${name}_EXECUTABLE}")
endforeach()
if(ONMT_WITH_MPI)
  add_executable(faulty-train ../apps/train.cpp faults/faults.cpp)
  target_link_libraries(faulty-train PRIVATE onmt_neural)
  add_dependencies(command_tests faulty-train)
endif()
# The tests in which threads share a model, for scripts/check-threads.
add_executable(thread_tests EXCLUDE_FROM_ALL
  commands/workspace.cpp inference/engine_test.cpp serve/serve_test.cpp)
target_link_libraries(thread_tests PRIVATE onmt_neural onmt_test_support Catch2::Catch2WithMain)
target_compile_options(thread_tests PRIVATE "SHELL:-include tests/support/catch_over_torch.h")
add_dependencies(thread_tests onmt-serve onmt-translate)
add_subdirectory(fuzz)
