#pragma once

#include <array>
#include <cstdint>
#include <string>

// The source and the target of a translation, and values that exist once for each.
namespace onmt {

enum class Side : std::uint8_t { source, target };

inline constexpr std::array kSides{Side::source, Side::target};

// "src" or "tgt", as options and files spell it.
inline std::string side_name(Side side) {
  return side == Side::source ? "src" : "tgt";
}

template <class Value>
struct BothSides {
  Value source{};
  Value target{};

  [[nodiscard]] const Value& operator[](Side side) const {
    return side == Side::source ? source : target;
  }
  [[nodiscard]] Value& operator[](Side side) { return side == Side::source ? source : target; }
  bool operator==(const BothSides&) const = default;
};

}  // namespace onmt
