#include "compiler/kernel/loop_ir.h"

#include <array>
#include <bit>
#include <cmath>

#include "support/error.h"

namespace brz::kir {
namespace {

constexpr std::array kScalarNames = {"i1", "i8", "i16", "i32", "i64", "f32", "f64", "ptr"};
constexpr std::array kScalarBits = {1, 8, 16, 32, 64, 32, 64, 64};

constexpr std::array kOpcodeNames = {
    "constant",   "table",    "iota",  "splat",    "add",      "sub",       "mul",
    "div",        "eq",       "ne",    "lt",       "le",       "select",    "rem",
    "udiv",       "urem",     "ult",   "ule",      "and",      "or",        "xor",
    "shl",        "shr",      "sshr",  "mul_add",  "neg",      "abs",       "sqrt",
    "floor",      "ceil",     "round", "convert",  "uconvert", "bitcast",   "from_float16",
    "to_float16", "shuffle",  "any",   "offset",   "load",     "store",     "gather",
    "scatter",    "prefetch", "stack", "shared",   "call",     "intrinsic", "ptx",
    "for",        "while",    "if",    "return_if"};
static_assert(kOpcodeNames.size() == static_cast<size_t>(Opcode::return_if) + 1);

class Printer {
 public:
  explicit Printer(const Function& function) : function_(function) {}

  std::string print() {
    text_ = function_.block_threads > 0
                ? fmt::format("kernel [{} threads]", function_.block_threads)
                : "function";
    if (function_.dynamic_shared_bytes > 0)
      text_ += fmt::format(" [{} shared bytes]", function_.dynamic_shared_bytes);
    print_block(function_.body, "");
    return text_ + '\n';
  }

 private:
  static std::string names(const std::vector<Id>& values) {
    return join(values, ", ", [](Id value) { return '%' + std::to_string(value); });
  }

  std::string declarations(const std::vector<Id>& values) const {
    return join(values, ", ", [&](Id value) {
      const auto [scalar, lanes] = function_.types[value];
      return fmt::format("%{}: {}{}", value, kScalarNames[static_cast<size_t>(scalar)],
                         lanes > 1 ? fmt::format("x{}", lanes) : "");
    });
  }

  void print_block(const Block& block, const std::string& indent) {
    if (!block.arguments.empty()) text_ += fmt::format(" ({})", declarations(block.arguments));
    text_ += " {\n";
    const std::string inner = indent + "  ";
    for (const Instruction& instruction : block.instructions) print(instruction, inner);
    if (!block.yields.empty()) text_ += fmt::format("{}yield {}\n", inner, names(block.yields));
    text_ += indent + '}';
  }

  void print(const Instruction& instruction, const std::string& indent) {
    text_ += indent;
    if (!instruction.results.empty()) text_ += declarations(instruction.results) + " = ";
    text_ += kOpcodeNames[static_cast<size_t>(instruction.opcode)];
    if (!instruction.name.empty()) text_ += ' ' + instruction.name;
    if (!instruction.operands.empty()) text_ += ' ' + names(instruction.operands);
    if (instruction.opcode == Opcode::constant &&
        is_float(function_.types[instruction.results[0]].scalar)) {
      const auto number = std::bit_cast<double>(instruction.immediates[0]);
      text_ += std::isnan(number) ? fmt::format(" [nan {:x}]", instruction.immediates[0])
                                  : fmt::format(" [{}]", number);
    } else if (!instruction.immediates.empty()) {
      text_ += fmt::format(" [{}]", join(instruction.immediates));
    }
    for (const Block& block : instruction.blocks) print_block(block, indent);
    text_ += '\n';
  }

  const Function& function_;
  std::string text_;
};

}  // namespace

int bit_width(Scalar scalar) { return kScalarBits[static_cast<size_t>(scalar)]; }

std::string to_text(const Function& function) { return Printer(function).print(); }

}  // namespace brz::kir
