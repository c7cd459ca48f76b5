// Times the CUDA kernels on the shapes of Transformer base in bf16. It needs only nvcc, so a
// variant of a kernel can be built and timed beside the card:
//
//   nvcc -std=c++20 -O3 --expt-relaxed-constexpr -arch=native -I. tools/kernel_speed.cu
//       onmt/ops/cuda/card/launch.cu -o kernel-speed

#include <cuda_bf16.h>

#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <random>
#include <vector>

#include "onmt/ops/cuda/card/launch.h"

namespace onmt::ops::cuda {
namespace {

constexpr int kWidth = 512;
constexpr int kHeads = 8;
constexpr int kVocabulary = 32000;
constexpr int kLength = 27;

void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "kernel-speed: CUDA says '%s'\n", cudaGetErrorString(error));
  std::exit(1);
}

// Device memory is kept until the program ends.
template <class Value>
Value* upload(const std::vector<Value>& values) {
  void* copy = nullptr;
  check(cudaMalloc(&copy, values.size() * sizeof(Value)));
  check(cudaMemcpy(copy, values.data(), values.size() * sizeof(Value), cudaMemcpyHostToDevice));
  return static_cast<Value*>(copy);
}

// Numbers between 0 and 1.
Matrix matrix(int rows, int columns, Type type = Type::bf16) {
  std::minstd_rand random;
  std::vector<float> values(static_cast<std::size_t>(rows) * static_cast<std::size_t>(columns));
  for (float& value : values) value = std::uniform_real_distribution<float>()(random);
  void* data = type == Type::fp32
                   ? static_cast<void*>(upload(values))
                   : upload(std::vector<__nv_bfloat16>(values.begin(), values.end()));
  return {data, columns, rows, columns, type};
}

float* floats(int count) {
  return static_cast<float*>(matrix(1, count, Type::fp32).data);
}

template <class Index = std::int32_t>
Index* counting(int count) {
  std::vector<Index> indices(static_cast<std::size_t>(count));
  std::iota(indices.begin(), indices.end(), Index{0});
  return upload(indices);
}

QueryKeyValue thirds(const Matrix& all) {
  return {all.of_columns(0, kWidth), all.of_columns(kWidth, kWidth),
          all.of_columns(2 * kWidth, kWidth)};
}

// `bytes` is the least traffic that the work allows. Small inputs stay in the card's cache, so
// their rate can exceed that of its memory.
template <class Arguments>
void report(const Arguments& kernel, int rows, double bytes) {
  constexpr int kRepeats = 50;
  cudaEvent_t start = nullptr;
  cudaEvent_t end = nullptr;
  check(cudaEventCreate(&start));
  check(cudaEventCreate(&end));
  check(launch_on_stream(kernel, nullptr));
  check(cudaEventRecord(start));
  for (int repeat = 0; repeat < kRepeats; ++repeat) check(launch_on_stream(kernel, nullptr));
  check(cudaEventRecord(end));
  check(cudaEventSynchronize(end));
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start, end));
  const double microseconds = 1e3 * milliseconds / kRepeats;
  std::printf("%-32s %8d %10.1f %8.0f\n", Arguments::kName.data(), rows, microseconds,
              bytes / microseconds / 1e3);
}

void time_layers(int rows) {
  const double cells = static_cast<double>(rows) * kWidth;
  const Mask mask{.row_keys = counting<std::uint32_t>(rows), .threshold = 1U << 29U};
  const Matrix hidden = matrix(rows, 4 * kWidth);
  report(Transform{.output = hidden, .input = hidden, .relu = true, .mask = mask}, rows,
         16 * cells);
  report(ColumnSums{.sums = floats(4 * kWidth), .input = hidden}, rows, 8 * cells);

  const Normalize norm{.output = matrix(rows, kWidth),
                       .sum = matrix(rows, kWidth, Type::fp32),
                       .stream = matrix(rows, kWidth, Type::fp32),
                       .branch = matrix(rows, kWidth),
                       .gain = matrix(1, kWidth, Type::fp32),
                       .bias = matrix(1, kWidth, Type::fp32),
                       .statistics = matrix(rows, 2, Type::fp32),
                       .epsilon = 1e-6F,
                       .mask = mask};
  report(norm, rows, 12 * cells);
  report(NormalizeBackward{.stream_gradient = matrix(rows, kWidth, Type::fp32),
                           .branch_gradient = matrix(rows, kWidth),
                           .gain_gradient = floats(kWidth),
                           .bias_gradient = floats(kWidth),
                           .output_gradient = norm.branch,
                           .sum_gradient = norm.stream,
                           .sum = norm.sum,
                           .gain = norm.gain,
                           .statistics = norm.statistics,
                           .mask = mask},
         rows, 16 * cells);

  std::vector<std::int32_t> groups;
  for (int first = 0; first + kLength <= rows; first += kLength)
    groups.insert(groups.end(), {first, kLength, first, kLength});
  const Attend attend{.output = norm.output,
                      .log_totals = matrix(rows, kHeads, Type::fp32),
                      .inputs = thirds(matrix(rows, 3 * kWidth)),
                      .groups = upload(groups),
                      .group_count = rows / kLength,
                      .heads = kHeads,
                      .mask = mask};
  report(attend, rows, 8 * cells);
  report(AttendBackward{attend, norm.branch, thirds(hidden)}, rows, 16 * cells);
  const auto strips = static_cast<int>(parts_in(kLength, AttendOnTensorCores::kRows));
  const AttendOnTensorCores fast{attend, strips, strips};
  report(fast, rows, 8 * cells);
  report(AttendOnTensorCoresBackward{fast, norm.branch, thirds(hidden)}, rows, 16 * cells);
}

void time_loss_and_update() {
  constexpr int kRows = 4096;
  report(CrossEntropy{.logits = matrix(kRows, kVocabulary),
                      .bias = matrix(1, kVocabulary, Type::fp32),
                      .targets = counting(kRows),
                      .totals = upload(std::vector<double>(2)),
                      .differentiates = true},
         kRows, 4.0 * kRows * kVocabulary);

  constexpr int kWeights = kVocabulary * kWidth;
  Adam adam{.count = 1, .factors = adam_factors({.rate = 1e-3})};
  adam.tensors[0] = {.value = floats(kWeights),
                     .gradient = floats(kWeights),
                     .mean = floats(kWeights),
                     .mean_square = floats(kWeights),
                     .compute_weight = matrix(1, kWeights).data,
                     .elements = kWeights,
                     .end_block = kWeights / Adam::kBlockElements,
                     .compute_type = Type::bf16};
  report(adam, kVocabulary, 34.0 * kWeights);
}

// 64 sentences with a beam of 5.
void time_decoding() {
  constexpr int kRows = 320;
  std::vector<std::int32_t> keys;
  for (int row = 0; row < kRows; ++row)
    keys.insert(keys.end(), {(2 * kRows) + (row * kLength), (2 * kRows) + ((row + 1) * kLength)});
  for (int place = 0; place < kRows * kLength; ++place) keys.push_back(place);
  const Matrix cache = matrix(kRows * kLength, 2 * kWidth);
  report(AttendCached{.output = matrix(kRows, kWidth),
                      .inputs = {matrix(kRows, kWidth), cache, cache.of_columns(kWidth, kWidth)},
                      .keys = upload(keys),
                      .heads = kHeads},
         kRows, 4.0 * kRows * kLength * kWidth);

  std::vector<std::int32_t> rules;
  for (int row = 0; row < kRows; ++row) rules.insert(rules.end(), {-1, 3 * kRows, (3 * kRows) + 2});
  rules.insert(rules.end(), {1, 2});
  const TokenScores scores{.scores = matrix(kRows, kVocabulary), .rules = upload(rules)};
  ScoredToken* chosen = upload(std::vector<ScoredToken>(10 * kRows));
  report(BestTokens{scores, chosen, 10}, kRows, 2.0 * kRows * kVocabulary);
  report(SampleTokens{scores, chosen, matrix(kRows, kVocabulary, Type::fp32), floats(kRows), 10},
         kRows, 2.0 * kRows * kVocabulary);
}

}  // namespace
}  // namespace onmt::ops::cuda

int main() {
  using namespace onmt::ops::cuda;
  std::printf("%-32s %8s %10s %8s\n", "kernel", "rows", "us", "GB/s");
  for (const int rows : {4096, 16384}) time_layers(rows);
  time_loss_and_update();
  time_decoding();
}
