# One libFuzzer target per file; scripts/fuzz builds and runs them. Other builds only compile them.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
if(NOT ONMT_FUZZ)
  add_library(fuzz_objects OBJECT ${sources})
  target_link_libraries(fuzz_objects PRIVATE onmt_compute)
  return()
endif()

foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_executable(fuzz-${name} ${source})
  target_link_libraries(fuzz-${name} PRIVATE onmt_text)
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
endforeach()
target_sources(fuzz-checkpoint PRIVATE ${PROJECT_SOURCE_DIR}/onmt/runtime/long_work.cpp
  ${PROJECT_SOURCE_DIR}/onmt/formats/checkpoint/tensor_file.cpp)
target_link_libraries(fuzz-checkpoint PRIVATE torch)
