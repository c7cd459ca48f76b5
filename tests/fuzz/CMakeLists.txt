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
target_link_libraries(fuzz-documents PRIVATE onmt_documents)

# The two targets for checkpoints need a few of the files that use LibTorch. They call nothing that
# makes a model, so the linker can drop the functions that need the rest.
set(sources runtime/long_work.cpp formats/checkpoint/tensor_file.cpp
  formats/checkpoint/model_file.cpp train/resume/run_state.cpp)
list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/onmt/)
add_library(fuzzed_checkpoints OBJECT ${sources})
target_link_libraries(fuzzed_checkpoints PUBLIC onmt_text torch)
target_compile_options(fuzzed_checkpoints PRIVATE -ffunction-sections)
target_link_options(fuzzed_checkpoints INTERFACE LINKER:--gc-sections,-z,start-stop-gc)
target_link_libraries(fuzz-checkpoint PRIVATE fuzzed_checkpoints)
target_link_libraries(fuzz-metadata PRIVATE fuzzed_checkpoints)
