#include "onmt/log/failure.h"

#include <new>
#include <string_view>

#include "data/base/errors.h"

namespace onmt {

Failure current_failure() {
  try {
    throw;
  } catch (const UsageError& error) {
    return {.status = 2, .message = error.what()};
  } catch (const std::bad_alloc&) {
    return {.message = "out of memory"};
  } catch (const std::exception& error) {
    // LibTorch appends a stack trace to its messages.
    const std::string_view message = error.what();
    return {.message = std::string(message.substr(0, message.find("\nException raised from")))};
  }
}

}  // namespace onmt
