find_package(Catch2 3 REQUIRED)
find_library(ICONV_LIBRARY iconv REQUIRED)
include(Catch)

onmt_library(onmt_test_support FOLDERS support PUBLIC onmt_text Catch2::Catch2
  PRIVATE ${ICONV_LIBRARY} LibLZMA::LibLZMA ZLIB::ZLIB zstd::libzstd ${CMAKE_DL_LIBS})
target_compile_definitions(onmt_test_support PRIVATE
  ONMT_SOURCE_DIR="${PROJECT_SOURCE_DIR}" ONMT_BUILD_DIR="${PROJECT_BINARY_DIR}")

function(onmt_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "FOLDERS;LINK")
  list(TRANSFORM ARG_FOLDERS APPEND "/*.cpp")
  file(GLOB sources CONFIGURE_DEPENDS ${ARG_FOLDERS})
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE ${ARG_LINK} onmt_test_support Catch2::Catch2WithMain)
  # Optimising the tests' own code would double the time to build them, for nothing.
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  catch_discover_tests(${name} DISCOVERY_MODE PRE_TEST)
endfunction()

onmt_tests(text_tests FOLDERS data foreign transforms recipe log metrics preprocess
  LINK EXPAT::EXPAT sentencepiece sentencepiece_train)
onmt_tests(neural_tests FOLDERS device ops checkpoint model decode train LINK onmt_neural)
target_compile_options(neural_tests PRIVATE -include tests/support/catch_over_torch.h)
onmt_tests(command_tests FOLDERS commands)
add_dependencies(command_tests installed model-logits)
set_property(SOURCE commands/install_test.cpp PROPERTY COMPILE_DEFINITIONS
  ONMT_CMAKE="${CMAKE_COMMAND}")
if(ONMT_WITH_MPI)
  add_executable(faulty-train ../apps/train.cpp faults/faults.cpp)
  target_link_libraries(faulty-train PRIVATE onmt_neural)
  set_target_properties(faulty-train PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  file(GLOB sources CONFIGURE_DEPENDS ranks/*.cpp)
  target_sources(command_tests PRIVATE ${sources})
  set_property(SOURCE ${sources} PROPERTY COMPILE_DEFINITIONS ONMT_MPIEXEC="${MPIEXEC_EXECUTABLE}")
  add_dependencies(command_tests faulty-train)
endif()
add_subdirectory(fuzz)
