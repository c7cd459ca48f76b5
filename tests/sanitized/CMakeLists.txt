# The tests of ops again, with the ops and their SIMD kernels under ASan and UBSan. These tests do
# not install the block pool, so each tensor is a heap block of its own, whose ends ASan guards.
set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)

onmt_find_sources(sources ${PROJECT_SOURCE_DIR}/onmt/ops)
add_executable(sanitized_op_tests ${sources})
onmt_join_units(sanitized_op_tests)
# Warnings are off: the ordinary build gives them, and instrumented code draws false ones.
target_compile_options(sanitized_op_tests PRIVATE ${sanitizers} -Og -g1 -w)
target_link_options(sanitized_op_tests PRIVATE ${sanitizers})
# The linker takes the rest, such as the thread pool, from the ordinary library.
target_link_libraries(sanitized_op_tests PRIVATE
  op_tests onmt_neural OpenMP::OpenMP_CXX Catch2::Catch2WithMain)

# One process runs them all, since loading LibTorch under ASan takes longer than most tests.
add_test(NAME "ops and kernels are clean under ASan and UBSan" COMMAND sanitized_op_tests)
