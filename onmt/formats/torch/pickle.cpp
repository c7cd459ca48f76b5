#include "onmt/formats/torch/pickle.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "data/base/binary.h"
#include "data/base/errors.h"
#include "data/base/json.h"
#include "data/base/text.h"

namespace onmt {
namespace {

using Kind = Pickled::Kind;

// Two vocabularies of 256,000 tokens take a quarter of this.
constexpr std::size_t kMostInstructions = 4'000'000;

// The instructions, named as in Python's pickletools.
enum class Opcode : std::uint8_t {
  mark = '(',
  empty_tuple = ')',
  stop = '.',
  binfloat = 'G',
  binint = 'J',
  binint1 = 'K',
  binint2 = 'M',
  none = 'N',
  binpersid = 'Q',
  reduce = 'R',
  binstring = 'T',
  short_binstring = 'U',
  binunicode = 'X',
  empty_list = ']',
  append = 'a',
  build = 'b',
  global = 'c',
  appends = 'e',
  binget = 'h',
  long_binget = 'j',
  binput = 'q',
  long_binput = 'r',
  setitem = 's',
  tuple = 't',
  setitems = 'u',
  empty_dict = '}',
  proto = 0x80,
  newobj = 0x81,
  tuple1 = 0x85,
  tuple2 = 0x86,
  tuple3 = 0x87,
  newtrue = 0x88,
  newfalse = 0x89,
  long1 = 0x8a,
  short_binunicode = 0x8c,
  empty_set = 0x8f,
  additems = 0x90,
  stack_global = 0x93,
  memoize = 0x94,
  frame = 0x95,
};

class JsonMaker {
 public:
  explicit JsonMaker(std::string_view origin) : origin_(origin) {}

  // NOLINTNEXTLINE(misc-no-recursion): the depth is limited.
  Json make(const Pickled& value, int depth) {
    // Shared objects are copied, so a small pickle can stand for any amount.
    bytes_ += 64 + value.text.size();
    if (depth > kDeepest || bytes_ > kMostBytes) refuse("is too large or nested too deeply");
    if (value.kind == Kind::boolean) return value.integer != 0;
    if (value.kind == Kind::integer) return value.integer;
    if (value.kind == Kind::real) return value.real;
    if (value.kind == Kind::text) {
      if (!is_valid_utf8(value.text)) refuse("has text that is not UTF-8");
      return value.text;
    }
    Json json;
    if (value.kind == Kind::list) {
      json = Json::array();
      for (const Pickled* item : value.items) json.push_back(make(*item, depth + 1));
    } else if (value.is_mapping()) {
      json = Json::object();
      for (std::size_t at = 0; at + 1 < value.items.size(); at += 2) {
        const Json key = make(*value.items[at], depth + 1);
        json[key.is_string() ? key.get<std::string>() : key.dump()] =
            make(*value.items[at + 1], depth + 1);
      }
    } else if (value.text == "argparse.Namespace" && value.state != nullptr) {
      return make(*value.state, depth + 1);
    }
    return json;
  }

 private:
  static constexpr int kDeepest = 8;
  static constexpr std::size_t kMostBytes = 128 << 20;

  [[noreturn]] void refuse(std::string_view finding) const {
    throw DataError(fmt::format("{} {}, so the file is damaged", origin_, finding));
  }

  std::string_view origin_;
  std::size_t bytes_ = 0;
};

}  // namespace

bool Pickled::is_mapping() const {
  return kind == Kind::dict || (kind == Kind::call && text.starts_with("collections."));
}

const Pickled* Pickled::find(std::string_view key) const {
  const Pickled* found = nullptr;
  for (std::size_t at = 0; is_mapping() && at + 1 < items.size(); at += 2) {
    if (items[at]->kind == Kind::text && items[at]->text == key) found = items[at + 1];
  }
  return found;
}

// Runs the instructions of one pickle, on a stack of objects.
class Unpickler::Machine {
 public:
  explicit Machine(Unpickler& owner)
      : owner_(owner), reader_(owner.bytes_.substr(owner.bytes_read_), damage("it ends early")) {}

  const Pickled& run() {
    while (owner_.instructions_++ < kMostInstructions) {
      const auto opcode = static_cast<Opcode>(number<std::uint8_t>());
      if (opcode == Opcode::stop) return *pop();
      execute(opcode);
    }
    throw DataError(damage("it holds more objects than any model does"));
  }

 private:
  [[nodiscard]] std::string damage(std::string_view finding) const {
    return fmt::format("the pickle in {} is damaged: {}", owner_.origin_, finding);
  }

  void require(bool holds) const {
    if (!holds) throw DataError(damage("its instructions do not fit together"));
  }

  template <class Number>
  Number number() {
    owner_.bytes_read_ += sizeof(Number);
    return reader_.number<Number>();
  }

  std::string_view bytes(std::size_t count) {
    const std::string_view taken = reader_.bytes(count);
    owner_.bytes_read_ += count;
    return taken;
  }

  std::string_view line() {
    const std::string_view taken = bytes(owner_.bytes_.substr(owner_.bytes_read_).find('\n'));
    bytes(1);
    return taken;
  }

  void push(Pickled value) { stack_.push_back(&owner_.objects_.emplace_back(std::move(value))); }

  Pickled& top() {
    require(!stack_.empty());
    return *stack_.back();
  }

  Pickled* pop() {
    Pickled* value = &top();
    stack_.pop_back();
    return value;
  }

  std::vector<const Pickled*> pop_last(std::size_t count) {
    require(count <= stack_.size());
    std::vector<const Pickled*> taken(stack_.end() - static_cast<std::ptrdiff_t>(count),
                                      stack_.end());
    stack_.resize(stack_.size() - count);
    return taken;
  }

  std::vector<const Pickled*> pop_marked() {
    require(!marks_.empty() && marks_.back() <= stack_.size());
    const std::size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return pop_last(count);
  }

  void add_items(const std::vector<const Pickled*>& items, Kind container) {
    Pickled& target = top();
    require(container == Kind::dict ? target.is_mapping() && items.size() % 2 == 0
                                    : target.kind == container);
    target.items.insert(target.items.end(), items.begin(), items.end());
  }

  void push_name(std::string_view module, std::string_view name) {
    const std::string whole = fmt::format("{}.{}", module.substr(0, 100), name.substr(0, 100));
    const auto found = std::ranges::find_if(owner_.allowed_names_, [&](std::string_view allowed) {
      return allowed.ends_with('.') ? whole.starts_with(allowed) : whole == allowed;
    });
    if (found != owner_.allowed_names_.end()) {
      push({.kind = Kind::name, .text = *found});
      return;
    }
    throw DataError(
        fmt::format("{} names the Python object {}, which is not on the list of allowed ones; only "
                    "weights and plain data can be imported",
                    owner_.origin_, whole));
  }

  void push_stacked_name() {
    const auto parts = pop_last(2);
    require(parts[0]->kind == Kind::text && parts[1]->kind == Kind::text);
    push_name(parts[0]->text, parts[1]->text);
  }

  void push_call() {
    const auto parts = pop_last(2);
    require(parts[0]->kind == Kind::name && parts[1]->kind == Kind::list);
    push({.kind = Kind::call, .text = parts[0]->text, .arguments = parts[1]});
  }

  // An integer that needs more than 64 bits counts as None; no size or option is that large.
  void push_long(std::string_view digits) {
    if (digits.size() > sizeof(std::int64_t)) {
      push({});
      return;
    }
    std::int64_t value = !digits.empty() && static_cast<signed char>(digits.back()) < 0 ? -1 : 0;
    digits.copy(reinterpret_cast<char*>(&value), digits.size());
    push({.kind = Kind::integer, .integer = value});
  }

  double big_endian_real() {
    std::uint64_t bits = 0;
    for (const char byte : bytes(sizeof bits))
      bits = (bits << 8U) | static_cast<std::uint8_t>(byte);
    return std::bit_cast<double>(bits);
  }

  void recall(std::size_t key) {
    require(key < memo_.size() && memo_[key] != nullptr);
    stack_.push_back(memo_[key]);
  }

  void remember(std::size_t key) {
    require(key <= memo_.size() + 1);  // Python counts its keys up, from 0 or from 1.
    if (key >= memo_.size()) memo_.resize(key + 1);
    memo_[key] = &top();
  }

  void execute(Opcode opcode);

  Unpickler& owner_;
  BinaryReader reader_;
  std::vector<Pickled*> stack_;
  std::vector<std::size_t> marks_;
  std::vector<Pickled*> memo_;
};

void Unpickler::Machine::execute(Opcode opcode) {
  const auto integer = [&](std::int64_t value) { push({.kind = Kind::integer, .integer = value}); };
  const auto text = [&](std::size_t size) { push({.kind = Kind::text, .text = bytes(size)}); };
  const auto list = [&](std::vector<const Pickled*> items) {
    push({.kind = Kind::list, .items = std::move(items)});
  };
  using enum Opcode;
  // clang-format off
  switch (opcode) {
    case proto: bytes(1); break;
    case frame: bytes(8); break;
    case mark: marks_.push_back(stack_.size()); break;
    case none: push({}); break;
    case newtrue: push({.kind = Kind::boolean, .integer = 1}); break;
    case newfalse: push({.kind = Kind::boolean}); break;
    case binint: integer(static_cast<std::int32_t>(number<std::uint32_t>())); break;
    case binint1: integer(number<std::uint8_t>()); break;
    case binint2: integer(number<std::uint16_t>()); break;
    case long1: push_long(bytes(number<std::uint8_t>())); break;
    case binfloat: push({.kind = Kind::real, .real = big_endian_real()}); break;
    case binstring: case binunicode: text(number<std::uint32_t>()); break;
    case short_binstring: case short_binunicode: text(number<std::uint8_t>()); break;
    case empty_tuple: case empty_list: case empty_set: list({}); break;
    case tuple: list(pop_marked()); break;
    case tuple1: list(pop_last(1)); break;
    case tuple2: list(pop_last(2)); break;
    case tuple3: list(pop_last(3)); break;
    case empty_dict: push({.kind = Kind::dict}); break;
    case append: add_items(pop_last(1), Kind::list); break;
    case appends: case additems: add_items(pop_marked(), Kind::list); break;
    case setitem: add_items(pop_last(2), Kind::dict); break;
    case setitems: add_items(pop_marked(), Kind::dict); break;
    case binput: remember(number<std::uint8_t>()); break;
    case long_binput: remember(number<std::uint32_t>()); break;
    case memoize: remember(memo_.size()); break;
    case binget: recall(number<std::uint8_t>()); break;
    case long_binget: recall(number<std::uint32_t>()); break;
    case global: { const std::string_view module = line(); push_name(module, line()); break; }
    case stack_global: push_stacked_name(); break;
    case reduce: case newobj: push_call(); break;
    case build: { const Pickled* state = pop(); top().state = state; break; }
    case binpersid: push({.kind = Kind::reference, .arguments = pop()}); break;
    // clang-format on
    default:
      throw DataError(damage(fmt::format("it has the instruction {:#04x}, which no model needs",
                                         static_cast<int>(opcode))));
  }
}

Unpickler::Unpickler(std::string_view bytes, std::span<const std::string_view> allowed_names,
                     std::string origin)
    : bytes_(bytes), allowed_names_(allowed_names), origin_(std::move(origin)) {}

const Pickled& Unpickler::next() {
  return Machine(*this).run();
}

Json pickled_to_json(const Pickled& value, std::string_view origin) {
  return JsonMaker(origin).make(value, 0);
}

}  // namespace onmt
