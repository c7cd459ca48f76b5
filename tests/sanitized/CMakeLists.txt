# The tests of ops again, with the ops and their SIMD and CUDA kernels under ASan and UBSan. These tests do
# not install the block pool, so each tensor is a heap block of its own, whose ends ASan guards.
set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)

onmt_find_sources(sources ${PROJECT_SOURCE_DIR}/onmt/ops)
add_executable(sanitized_op_tests ${sources} ../../onmt/ops/no_cuda.cpp)
onmt_join_units(sanitized_op_tests)
# The CUDA kernels are small, and would be too slow without inlining.
add_library(sanitized_kernels OBJECT ../device/emulated_kernels.cpp)
target_compile_options(sanitized_kernels PRIVATE
  ${sanitizers} -O1 -g1 -fno-strict-aliasing --param=asan-use-after-return=0)
target_link_libraries(sanitized_kernels PRIVATE onmt_compute)
# Instrumented kernels take minutes each to optimise, so they stay at the tests' -O0.
# Without inlining, the check for uses of a returned function's stack would double their run time.
target_compile_options(sanitized_op_tests PRIVATE ${sanitizers} -g1 --param=asan-use-after-return=0)
# Kernels that this processor cannot run would double the time and check nothing.
include(CheckSourceRuns)
check_source_runs(CXX [[int main() { return !__builtin_cpu_supports("avx512f"); }]] HAS_AVX512)
if(NOT HAS_AVX512)
  target_compile_options(sanitized_op_tests PRIVATE -UHWY_DISABLED_TARGETS
    "-DHWY_DISABLED_TARGETS=(ONMT_UNUSED_TARGETS|HWY_AVX3|HWY_AVX3_DL|HWY_AVX3_ZEN4)")
endif()
target_link_options(sanitized_op_tests PRIVATE ${sanitizers})
# The linker takes the rest, such as the thread pool, from the ordinary library.
target_link_libraries(sanitized_op_tests PRIVATE
  op_tests sanitized_kernels onmt_cuda_backend onmt_neural OpenMP::OpenMP_CXX Catch2::Catch2WithMain)

# One process runs them all, since loading LibTorch under ASan takes longer than most tests.
add_test(NAME "ops and kernels are clean under ASan and UBSan" COMMAND sanitized_op_tests ~[mutation])
# It is the longest test, so it starts first.
set_tests_properties("ops and kernels are clean under ASan and UBSan" PROPERTIES COST 1000 TIMEOUT 1200
  ENVIRONMENT LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/leaks.supp)
