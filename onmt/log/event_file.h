#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string_view>
#include <utility>

#include "data/base/file.h"

// Writes scalars in TensorBoard's event format.
namespace onmt {

double seconds_since_1970();

// One event file. Nothing is buffered, so a killed run loses no value. One thread uses it. Throws
// IoError.
class EventFile {
 public:
  // Makes a new file in a folder that exists. It tells TensorBoard to drop the points from
  // `first_step` on that the folder's earlier files hold.
  EventFile(const Path& folder, std::int64_t first_step,
            std::function<double()> clock = seconds_since_1970);

  // Pairs of tag and value. The format keeps single precision.
  void add_scalars(std::int64_t step,
                   std::initializer_list<std::pair<std::string_view, double>> scalars);

 private:
  std::function<double()> clock_;
  File file_;
};

}  // namespace onmt
