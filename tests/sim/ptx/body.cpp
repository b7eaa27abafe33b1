#include "tests/sim/ptx/body.h"

#include <charconv>

#include "tests/sim/instructions/instructions.h"

namespace sim {
namespace {

constexpr u32 most_static_shared_bytes = 48 * 1024;
constexpr u32 most_local_bytes = 512 * 1024;
// Bytes between shared variables that belong to none, so that an overrun is seen.
constexpr u32 shared_gap = 64;
constexpr int deepest_call = 32;

struct Registers {
  Slot first;
  int bits;
  u32 count;
};

struct Scope {
  int parent;  // -1 at a function's top
  std::map<std::string_view, Operand> names;
  std::map<std::string_view, Registers> numbered_registers;
  std::map<std::string_view, u32> labels;
  std::map<std::string_view, std::vector<std::string_view>> branch_tables;
};

struct Jump {
  std::size_t instruction;
  std::string_view label;
  int scope;
};

// No name in PTX has a space.
constexpr std::string_view return_label = "end of function";

Operand symbol(Space space, u64 address) {
  return {.kind = Operand::symbol, .literal = {Literal::integer, address}, .space = space};
}

class BodyReader {
 public:
  BodyReader(const ModuleScope& module, Kernel& kernel)
      : module_(module), kernel_(kernel), slots_(kernel) {}

  void read_entry(const Function& entry) {
    cursor_ = entry.body;
    open_scope(-1);
    for (const Variable& parameter : entry.parameters) {
      const u32 offset = round_up(kernel_.parameter_bytes, parameter.alignment);
      kernel_.parameters.push_back({offset, parameter.size});
      kernel_.parameter_bytes = offset + parameter.size;
      define(parameter.name, symbol(Space::parameter, offset));
    }
    const u32 limit = module_.target.isa >= 81 && module_.target.sm >= 70 ? 32764 : 4096;
    if (kernel_.parameter_bytes > limit) {
      cursor_.reject({"'", kernel_.name, "' has ", kernel_.parameter_bytes,
                      " bytes of parameters, and the limit is ", limit});
    }
    read_function(entry);
    kernel_.code.push_back({.guard = slots_.constant(1, 1), .flow = Flow::exit});
    for (const Jump& jump : jumps_) resolve(jump);
  }

 private:
  void open_scope(int parent) {
    scope_ = static_cast<int>(scopes_.size());
    scopes_.push_back({parent});
  }

  void read_function(const Function& function) {
    cursor_ = function.body;
    cursor_.expect("{");
    read_statements();
    scopes_[scope_].labels[return_label] = kernel_.code.size();
  }

  void read_statements() {
    while (!cursor_.accept("}")) {
      if (cursor_.accept("{")) {
        open_scope(scope_);
        read_statements();
        scope_ = scopes_[scope_].parent;
      } else if (cursor_.at_directive()) {
        read_directive();
      } else if (!cursor_.accept(";")) {
        read_statement();
      }
    }
  }

  void define(std::string_view name, const Operand& meaning) {
    if (!scopes_[scope_].names.emplace(name, meaning).second) {
      cursor_.reject({"'", name, "' is defined twice"});
    }
  }

  void read_directive() {
    if (cursor_.peek() == ".loc") return cursor_.skip_line();
    if (cursor_.accept(".pragma")) return cursor_.skip_past(";");
    if (cursor_.accept(".reg")) return read_registers();
    const auto space = space_named(cursor_.peek());
    if (space != Space::shared && space != Space::local && space != Space::parameter) {
      cursor_.reject({"unknown directive '", cursor_.peek(), "'"});
    }
    cursor_.take();
    const Variable variable = take_variable(cursor_);
    // The arguments of a call live in local memory.
    define(variable.name, space == Space::shared ? place_shared(variable) : place_local(variable));
    cursor_.expect(";");
  }

  void read_registers() {
    const auto type = type_named(cursor_.peek());
    if (!type) cursor_.reject({"unknown type of register '", cursor_.peek(), "'"});
    cursor_.take();
    do {
      const std::string_view name = cursor_.take_name();
      if (cursor_.accept("<")) {
        const u32 count = cursor_.take_count();
        if (count > 1 << 20) cursor_.reject({"too many registers"});
        scopes_[scope_].numbered_registers[name] = {slots_.add(type->bits, count), type->bits,
                                                    count};
        cursor_.expect(">");
      } else {
        define(name, Operand::in_slot(slots_.add(type->bits), type->bits));
      }
    } while (cursor_.accept(","));
    cursor_.expect(";");
  }

  Operand place_shared(const Variable& variable) {
    std::vector<Extent>& placed = kernel_.shared_variables;
    const u32 end = placed.empty() ? 0 : placed.back().offset + placed.back().size;
    const u32 offset = round_up(end + shared_gap, variable.alignment);
    placed.push_back({offset, variable.size});
    kernel_.shared_bytes = round_up(kernel_.shared_bytes, variable.alignment) + variable.size;
    if (kernel_.shared_bytes > most_static_shared_bytes ||
        offset + variable.size > dynamic_shared_offset) {
      cursor_.reject({"'", kernel_.name, "' uses ", kernel_.shared_bytes,
                      " bytes of static shared memory, and the limit is ",
                      most_static_shared_bytes});
    }
    return symbol(Space::shared, offset);
  }

  Operand place_local(const Variable& variable) {
    const u32 offset = round_up(kernel_.local_bytes, variable.alignment);
    kernel_.local_bytes = offset + variable.size;
    if (kernel_.local_bytes > most_local_bytes) cursor_.reject({"local memory exceeds 512 KiB"});
    return symbol(Space::local, offset);
  }

  std::optional<Operand> find_special(std::string_view name) {
    using enum Special;
    static constexpr std::pair<std::string_view, Special> specials[] = {
        {"%tid", thread_index},
        {"%ntid", block_size},
        {"%ctaid", block_index},
        {"%nctaid", grid_size},
        {"%laneid", lane},
        {"%warpid", warp},
        {"%lanemask_eq", lanes_equal},
        {"%lanemask_lt", lanes_below},
        {"%lanemask_le", lanes_up_to},
        {"%lanemask_gt", lanes_above},
        {"%lanemask_ge", lanes_from},
        {"%dynamic_smem_size", dynamic_shared_size}};
    for (const auto& [known, kind] : specials) {
      if (known != name) continue;
      int axis = 0;
      if (kind <= grid_size && !cursor_.accept(".x")) {
        axis = cursor_.accept(".y") ? 1 : 2;
        if (axis == 2) cursor_.expect(".z");
      }
      Operand operand = Operand::in_slot(slots_.special(kind, axis), 32);
      operand.kind = Operand::special;
      return operand;
    }
    return std::nullopt;
  }

  Operand look_up(std::string_view name) {
    const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
    u32 number = ~u32{0};
    std::from_chars(name.data() + stem.size(), name.data() + name.size(), number);
    for (int index = scope_; index >= 0; index = scopes_[index].parent) {
      const Scope& scope = scopes_[index];
      const auto family = scope.numbered_registers.find(stem);
      if (family != scope.numbered_registers.end() && number < family->second.count) {
        const Registers& registers = family->second;
        return Operand::in_slot(registers.first + number * Slots::bytes_for(registers.bits),
                                registers.bits);
      }
      if (const auto named = scope.names.find(name); named != scope.names.end())
        return named->second;
    }
    if (const auto found = module_.variables.find(name); found != module_.variables.end()) {
      const ModuleVariable& variable = found->second;
      if (variable.address != 0) return symbol(variable.space, variable.address);
      if (!placed_.contains(name)) placed_[name] = place_shared(variable.declaration);
      return placed_[name];
    }
    if (name == "WARP_SZ")
      return {.kind = Operand::number, .literal = {Literal::integer, warp_size}};
    if (const auto special = find_special(name)) return *special;
    cursor_.reject({"unknown name '", name, "'"});
  }

  Operand read_simple_operand() {
    if (cursor_.at_literal()) return {.kind = Operand::number, .literal = cursor_.take_literal()};
    if (cursor_.accept("_")) return {.kind = Operand::sink};
    const bool is_negated = cursor_.accept("!");
    Operand operand = look_up(cursor_.take_name());
    operand.is_negated = is_negated;
    if (operand.kind == Operand::symbol && cursor_.accept("+")) {
      operand.literal.bits += cursor_.take_literal().bits;
    }
    return operand;
  }

  Operand read_operand() {
    if (cursor_.accept("[")) {
      Operand address = {.kind = Operand::address, .parts = {read_simple_operand()}};
      if (cursor_.accept("+") || cursor_.peek() == "-") address.literal = cursor_.take_literal();
      cursor_.expect("]");
      return address;
    }
    if (cursor_.accept("{")) {
      Operand vector = {.kind = Operand::vector};
      do {
        vector.parts.push_back(read_simple_operand());
      } while (cursor_.accept(","));
      cursor_.expect("}");
      return vector;
    }
    Operand first = read_simple_operand();
    if (!cursor_.accept("|")) return first;
    return {.kind = Operand::pair, .parts = {first, read_simple_operand()}};
  }

  void read_statement() {
    Statement statement(kernel_, slots_, module_.target, cursor_.line());
    if (cursor_.accept("@")) statement.set_guard(read_simple_operand());
    statement.opcode = cursor_.take_name();
    if (cursor_.accept(":")) return read_label(statement.opcode);
    while (cursor_.at_directive()) statement.add_modifier(cursor_.take());
    if (statement.is("bra") || statement.is("ret") || statement.is("brx") || statement.is("call")) {
      statement.accept(".uni");
      read_transfer(statement);
    } else {
      while (cursor_.peek() != ";") {
        if (!statement.operands.empty()) cursor_.expect(",");
        statement.operands.push_back(read_operand());
      }
      decode(statement);
    }
    statement.finish();
    cursor_.expect(";");
  }

  void read_label(std::string_view name) {
    if (cursor_.accept(".branchtargets")) {
      do {
        scopes_[scope_].branch_tables[name].push_back(cursor_.take_name());
      } while (cursor_.accept(","));
    } else if (!scopes_[scope_].labels.emplace(name, kernel_.code.size()).second) {
      cursor_.reject({"label '", name, "' is defined twice"});
    }
  }

  void jump(Statement& statement, std::string_view label) {
    jumps_.push_back({kernel_.code.size(), label, scope_});
    statement.emit_flow(Flow::branch);
  }

  void read_transfer(Statement& statement) {
    if (statement.is("bra")) return jump(statement, cursor_.take_name());
    if (statement.is("call")) return read_call(statement);
    if (statement.is("brx")) return read_indexed_branch(statement);
    if (call_depth_ > 0) return jump(statement, return_label);
    statement.emit_flow(Flow::exit);
  }

  void read_indexed_branch(Statement& statement) {
    statement.expect(".idx");
    const Slot index = statement.source(read_simple_operand(), 32);
    cursor_.expect(",");
    const std::string_view name = cursor_.take_name();
    const auto table = scopes_[scope_].branch_tables.find(name);
    if (table == scopes_[scope_].branch_tables.end())
      cursor_.reject({"unknown table '", name, "'"});
    statement.emit([index, count = table->second.size()](Warp& warp, Mask lanes) {
      for_each_lane(lanes, [&](int lane) {
        const u32 chosen = warp.row<u32>(index)[lane];
        if (chosen >= count) violate_in_lane(lane, invalid_pc, {"branch ", chosen, " of ", count});
      });
    });
    statement.emit_flow(Flow::indexed_branch, index);
    for (const std::string_view label : table->second) jump(statement, label);
  }

  std::vector<Operand> read_arguments() {
    std::vector<Operand> arguments;
    while (!cursor_.accept(")")) {
      if (!arguments.empty()) cursor_.expect(",");
      arguments.push_back(read_simple_operand());
    }
    return arguments;
  }

  void bind(const std::vector<Variable>& formals, const std::vector<Operand>& actuals) {
    if (formals.size() != actuals.size()) cursor_.reject({"a call has the wrong arguments"});
    for (std::size_t i = 0; i < formals.size(); ++i) define(formals[i].name, actuals[i]);
  }

  void read_call(Statement& statement) {
    std::vector<Operand> results;
    std::vector<Operand> arguments;
    if (cursor_.accept("(")) {
      results = read_arguments();
      cursor_.expect(",");
    }
    const std::string_view name = cursor_.take_name();
    const auto callee = module_.functions.find(name);
    if (callee == module_.functions.end()) cursor_.reject({"unresolved function '", name, "'"});
    if (call_depth_ == deepest_call) cursor_.reject({"'", name, "' is recursive"});
    if (cursor_.accept(",")) {
      cursor_.expect("(");
      arguments = read_arguments();
    }

    const Cursor resume = cursor_;
    const int caller = scope_;
    open_scope(-1);
    bind(callee->second.results, results);
    bind(callee->second.parameters, arguments);
    // Lanes whose guard is false jump over the body.
    jump(statement, return_label);
    kernel_.code.back().guard_flip ^= all_lanes;
    ++call_depth_;
    read_function(callee->second);
    --call_depth_;
    scope_ = caller;
    cursor_ = resume;
  }

  void resolve(const Jump& jump) {
    Instruction& branch = kernel_.code[jump.instruction];
    for (int index = jump.scope; index >= 0; index = scopes_[index].parent) {
      const auto label = scopes_[index].labels.find(jump.label);
      if (label == scopes_[index].labels.end()) continue;
      branch.target = label->second;
      return;
    }
    reject_line(branch.line, {"unknown label '", jump.label, "'"});
  }

  const ModuleScope& module_;
  Kernel& kernel_;
  Slots slots_;
  Cursor cursor_;
  std::vector<Scope> scopes_;
  int scope_ = -1;
  int call_depth_ = 0;
  std::vector<Jump> jumps_;
  std::map<std::string_view, Operand> placed_;  // the module's shared variables
};

}  // namespace

void decode_body(const ModuleScope& module, const Function& entry, Kernel& kernel) {
  BodyReader(module, kernel).read_entry(entry);
}

}  // namespace sim
