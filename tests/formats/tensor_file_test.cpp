#include <ATen/ops/arange.h>
#include <ATen/ops/empty.h>

#include "data/base/checksum.h"
#include "data/base/text.h"
#include "onmt/formats/checkpoint/checkpoint_paths.h"
#include "onmt/formats/checkpoint/tensor_file.h"
#include "tests/support/checks.h"

namespace onmt::test {
namespace {

at::Tensor matrix() {
  return at::arange(6, at::kFloat).view({2, 3}).t();
}

void write_sample() {
  write_tensor_file("file",
                    {.metadata = {{"note", "a \"quoted\"\nü"}},
                     .tensors = {{"bytes", at::arange(3, at::kByte)}, {"matrix", matrix()}}});
}

// Edits the header, as a later release or a faulty writer might, and mends its checksum.
void edit_header(std::string_view from, std::string_view to) {
  std::string bytes = replace_all(read_file("file"), from, to);
  const std::size_t covered = bytes.find("header_checksum") + 18 + 16;
  const std::size_t end = bytes.size() - 27;
  bytes.replace(covered - 16, 16, to_hex(checksum(bytes.substr(covered, end - covered))));
  write_file("file", bytes);
}

TEST_CASE_METHOD(ScratchFolder, "a tensor file gives back its tensors and text") {
  write_sample();
  const TensorFile file("file");
  CHECK(file.metadata("note") == "a \"quoted\"\nü");
  CHECK(file.read("matrix").equal(matrix()));
  CHECK(file.read("bytes").equal(at::arange(3, at::kByte)));
  CHECK_THAT(error_of([&] { file.read_into("matrix", at::empty({2, 3})); }),
             ContainsSubstring("has shape [3, 2]"));
  CHECK(list_files(".") == Tokens{"file"});
}

TEST_CASE_METHOD(ScratchFolder, "any flipped bit or cut in a tensor file is detected") {
  write_sample();
  for (const std::string& damaged : damaged_copies(read_file("file"))) {
    write_file("file", damaged);
    CHECK_THROWS_AS(TensorFile("file").verify(), DataError);
  }
}

TEST_CASE_METHOD(ScratchFolder, "a later format is refused, and not taken for damage") {
  write_sample();
  edit_header(R"("format_version":"1")", R"("format_version":"2")");
  const std::string message = error_of([] {
    try {
      TensorFile("file").verify();
    } catch (const DataError&) {
      FAIL("it was taken for damage");
    }
  });
  CHECK_THAT(message, ContainsSubstring("checkpoint format 2"));
}

TEST_CASE_METHOD(ScratchFolder, "a shape that does not fit its bytes is refused") {
  write_sample();
  edit_header("[3,2]", "[9,9]");
  CHECK_THAT(error_of([] { TensorFile("file").verify(); }),
             ContainsSubstring("matrix is described wrongly"));
}

TEST_CASE_METHOD(ScratchFolder, "a model prefix means the best checkpoint, else the newest") {
  for (const char* name : {"m_step_9.safetensors", "m_step_10.safetensors",
                           "m_step_11.safetensors.tmp", "m_step_x.safetensors"}) {
    write_file(name, "");
  }
  CHECK(resolve_model_path("m") == "m_step_10.safetensors");
  mark_best_checkpoint("m", 9);
  CHECK(resolve_model_path("m") == "m_step_9.safetensors");
  CHECK(resolve_model_path("m_step_10.pt") == "m_step_10.safetensors");
  CHECK_THAT(error_of([] { resolve_model_path("other"); }),
             ContainsSubstring("other_step_N.safetensors"));
  remove_unfinished_checkpoints("m");
  CHECK(list_files(".").size() == 4);
}

}  // namespace
}  // namespace onmt::test
