// A checkpoint's container. The input is the rest of the header, a NUL, and the tensors' bytes; the
// length and checksum before it are set right, or no change would get past them.

#include "data/base/binary.h"
#include "data/base/checksum.h"
#include "onmt/formats/checkpoint/tensor_file.h"
#include "tests/fuzz/fuzz.h"

void onmt::fuzz::run(std::string_view bytes, unsigned choice) {
  const std::string_view rest = bytes.substr(0, bytes.find('\0'));
  const std::string header =
      R"({"__metadata__":{"header_checksum":")" + to_hex(checksum(rest)) + std::string(rest);
  std::string content;
  append_number(content, std::uint64_t{header.size()});
  content.append(header).append(bytes.substr(std::min(rest.size() + 1, bytes.size())));
  const TensorFile file(as_file(choice % 8 == 7 ? bytes : content));
  for (const std::string& name : file.tensor_names())
    require(file.read(name).nbytes() < bytes.size());
  file.verify();
}
