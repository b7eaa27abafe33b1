// A functional ATen graph, as the Python package hands it over: a mark, a line of JSON, and the
// elements of the constants. python/braze/torch/_serializing.py writes it. It only crosses from
// Python to C++ within one release, and is never stored.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/tensor.h"
#include "support/files/file_bytes.h"

namespace brz::aten {

struct Argument {
  enum class Kind : uint8_t {
    none,
    flag,
    integer,
    real,
    text,
    list,
    value,    // the tensor that `text` names
    symbol,   // a number that only the run knows
    formula,  // the function that `text` names, of `items`
    graph,    // `integer` numbers it among the node's
  };
  Kind kind = Kind::none;
  int64_t integer = 0;
  double real = 0;
  std::string text;
  std::vector<Argument> items;
};

/// What PyTorch has found out about an input or a result.
struct Declared {
  std::string name;  // empty for a result that nothing uses
  DType dtype = DType::f32;
  /// A complex tensor has its two parts on one more axis, which `shape` includes.
  bool is_complex = false;
  std::vector<Argument> shape;
  /// For a Python number: the symbol that it defines, or what it is known to equal.
  Argument number;
  bool is_size = false;  // whether that cannot be negative
  /// The axes from the outermost in memory to the innermost. Empty for row-major.
  Ints order;
  /// Of a constant, or of a variable before the first call, in that order.
  std::optional<Tensor> elements;
  bool is_variable = false;  // without elements, each call lends it
};

struct Program;

struct Call {
  std::string name;
  std::string op;      // such as "add.Tensor", "relu" and "prims.iota"
  std::string source;  // the module and the line of code
  std::vector<std::pair<std::string, Argument>> arguments;
  std::vector<std::optional<Declared>> results;
  std::vector<Program> graphs;
};

struct Output {
  Declared declared;
  Argument value;
};

struct Program {
  std::vector<Declared> inputs;
  std::vector<Call> calls;
  std::vector<Output> outputs;
};

bool looks_like_program(std::string_view bytes);

/// Constants borrow from `file`.
Program read_program(const FileBytes& file);

}  // namespace brz::aten
