#pragma once

#include <algorithm>
#include <charconv>
#include <string>
#include <string_view>

// How several strings pass to and from unpack-package: each is its size, a line end and its bytes.
namespace onmt {

inline void append_frame(std::string& frames, std::string_view bytes) {
  frames.append(std::to_string(bytes.size())).append("\n").append(bytes);
}

// Removes and returns the first.
inline std::string_view take_frame(std::string_view& frames) {
  std::size_t size = 0;
  std::from_chars(frames.data(), frames.data() + frames.size(), size);
  frames.remove_prefix(std::min(frames.find('\n'), frames.size() - 1) + 1);
  const std::string_view bytes = frames.substr(0, size);
  frames.remove_prefix(bytes.size());
  return bytes;
}

}  // namespace onmt
