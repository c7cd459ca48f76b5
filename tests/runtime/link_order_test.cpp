#include <link.h>

#include <catch2/catch_test_macros.hpp>
#include <string>

namespace {

// CMakeLists.txt gives the reason. The results would stay right, so no other test would notice.
TEST_CASE("oneDNN is loaded before LibTorch") {
  std::string libraries;
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* names) {
        *static_cast<std::string*>(names) += library->dlpi_name;
        return 0;
      },
      &libraries);
  if (libraries.find("/libdnnl.so") == std::string::npos) SKIP("this build has no oneDNN");
  CHECK(libraries.find("/libdnnl.so") < libraries.find("/libtorch_cpu.so"));
}

}  // namespace
