#include "compiler/planted_faults.h"

#include "ir/analysis/queries.h"

namespace brz {
namespace {

void turn_subtractions(kir::Block& block, const kir::Function& function) {
  for (kir::Instruction& instruction : block.instructions) {
    for (kir::Block& inner : instruction.blocks) turn_subtractions(inner, function);
    if (instruction.opcode == kir::Opcode::sub &&
        is_float(function.types[instruction.results.front()].scalar)) {
      std::swap(instruction.operands[0], instruction.operands[1]);
    }
  }
}

}  // namespace

void plant_fatal_error(kir::Function& function, const HostTarget& host) {
  function.body.instructions.push_back(
      {.opcode = kir::Opcode::intrinsic,
       .name = host.is_x86() ? "llvm.aarch64.clrex" : "llvm.x86.sse2.mfence"});
}

bool plant_wrong_rewrite(Graph& graph) {
  for_each_node(graph.body, [](Node& node) {
    if (node.op == Op::sub && is_float(node.type().dtype))
      std::swap(node.operands[0], node.operands[1]);
  });
  return true;
}

void plant_wrong_kernel(kir::Function& function) { turn_subtractions(function.body, function); }

}  // namespace brz
