// Turns the loop IR into LLVM IR, for any target.
#pragma once

#include <string>

#include "compiler/kernel/loop_ir.h"

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace brz {

llvm::Function* emit_function(const kir::Function& function, const std::string& name,
                              llvm::Module& module);

}  // namespace brz
