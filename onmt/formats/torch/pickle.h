#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/base/json_fwd.h"

// Python's pickle format, read safely as data.
namespace onmt {

// One object of a pickle. Objects may be shared, and may contain themselves.
struct Pickled {
  enum class Kind : std::uint8_t {
    none,
    boolean,
    integer,
    real,
    text,
    list,  // Also a tuple.
    dict,
    name,       // The name of a class or function.
    call,       // A call of a name, which is recorded and never made.
    reference,  // A persistent id, which stands for something outside the pickle.
  };

  Kind kind = Kind::none;
  std::int64_t integer = 0;  // Also a boolean.
  double real = 0;
  std::string_view text;  // For a name and its call, "module.name".
  // A list's items, a dict's keys and values in turn, or either as added to a call's result.
  std::vector<const Pickled*> items;
  const Pickled* arguments = nullptr;  // A list, for a call or a reference.
  const Pickled* state = nullptr;      // The state that was set on a call's result, if any.

  [[nodiscard]] bool is_mapping() const;
  // Null unless this is a mapping with that key.
  [[nodiscard]] const Pickled* find(std::string_view key) const;
};

// Reads Python's pickles of protocols 2 to 5 as data. Nothing that they name is imported or called.
// It owns the objects that it returns. One thread calls it.
class Unpickler {
 public:
  // A name that ends in a dot stands for all that start with it, which are then recorded under it.
  // The bytes and the names outlive this object. `origin` names the file in messages.
  Unpickler(std::string_view bytes, std::span<const std::string_view> allowed_names,
            std::string origin);

  // The next pickle of the bytes, valid as long as this object. Throws DataError if it is damaged,
  // is too large, or has a name that is not allowed.
  const Pickled& next();
  [[nodiscard]] std::size_t bytes_read() const { return bytes_read_; }
  // The objects of all pickles so far.
  [[nodiscard]] const std::deque<Pickled>& objects() const { return objects_; }

 private:
  class Machine;

  std::string_view bytes_;
  std::span<const std::string_view> allowed_names_;
  std::string origin_;
  std::size_t bytes_read_ = 0;
  std::size_t instructions_ = 0;
  std::deque<Pickled> objects_;
};

// Plain data, with an argparse.Namespace as a mapping; any other object becomes null. Throws
// DataError, naming `origin`, for text that is not UTF-8, and for data too deep or too large.
Json pickled_to_json(const Pickled& value, std::string_view origin);

}  // namespace onmt
