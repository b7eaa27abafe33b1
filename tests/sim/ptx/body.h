// Reads a kernel's body: scopes, names, labels and calls. Statements go on to the instruction set.
#pragma once

#include <map>

#include "tests/sim/ptx/declarations.h"
#include "tests/sim/ptx/versions.h"

namespace sim {

struct Function {
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  Cursor body;
};

struct ModuleVariable {
  Variable declaration;
  Space space = Space::global;
  u64 address = 0;  // zero for static shared memory, which each kernel places for itself
};

struct ModuleScope {
  Target target;
  std::map<std::string_view, ModuleVariable> variables;
  std::map<std::string_view, Function> functions;
};

// Calls are inlined, so they cannot be recursive or indirect.
void decode_body(const ModuleScope& module, const Function& entry, Kernel& kernel);

}  // namespace sim
