#include "compiler/llvm/emitter.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include "support/error.h"

namespace brz {
namespace {

using kir::Opcode;
using kir::Scalar;
using LlvmValues = llvm::SmallVector<llvm::Value*, 4>;

constexpr unsigned kSharedAddressSpace = 3;

class Emitter {
 public:
  Emitter(const kir::Function& source, llvm::Module& module)
      : source_(source), module_(module), ir_(module.getContext()), values_(source.types.size()) {}

  llvm::Function* emit(const std::string& name) {
    llvm::SmallVector<llvm::Type*> parameters;
    for (const kir::Id argument : source_.body.arguments) parameters.push_back(type_of(argument));
    llvm::Type* result = on_gpu() ? ir_.getVoidTy() : type_of(source_.body.yields.front());
    function_ = llvm::Function::Create(llvm::FunctionType::get(result, parameters, false),
                                       llvm::Function::ExternalLinkage, name, module_);
    LlvmValues arguments;
    for (llvm::Argument& argument : function_->args()) arguments.push_back(&argument);
    ir_.SetInsertPoint(new_block("entry"));
    const LlvmValues status = emit_block(source_.body, arguments);
    if (on_gpu()) {
      ir_.CreateRetVoid();
      function_->setCallingConv(llvm::CallingConv::PTX_Kernel);
      function_->addFnAttr("nvvm.maxntid", std::to_string(source_.block_threads));
      // Left to itself, ptxas spills a few registers to fit another block on a processor.
      function_->addFnAttr("nvvm.minctasm", std::to_string(source_.resident_blocks));
    } else {
      ir_.CreateRet(status.front());
    }
    return function_;
  }

 private:
  bool on_gpu() const { return source_.block_threads > 0; }

  /// On the host, weights may lie anywhere in a mapped file.
  llvm::Align alignment_of(const kir::Instruction& instruction, llvm::Type* type) const {
    const int64_t known = instruction.immediates.empty() ? 0 : instruction.immediates[0];
    return llvm::Align(std::max<int64_t>(known, on_gpu() ? type->getScalarSizeInBits() / 8 : 1));
  }

  llvm::Type* scalar_type(Scalar scalar) {
    if (scalar == Scalar::ptr) return ir_.getPtrTy();
    if (kir::is_float(scalar)) return scalar == Scalar::f32 ? ir_.getFloatTy() : ir_.getDoubleTy();
    return ir_.getIntNTy(kir::bit_width(scalar));
  }

  llvm::Type* type_of(kir::Id value) {
    const auto [scalar, lanes] = source_.types[value];
    return lanes == 1 ? scalar_type(scalar)
                      : llvm::FixedVectorType::get(scalar_type(scalar), lanes);
  }

  llvm::BasicBlock* new_block(const char* name) {
    return llvm::BasicBlock::Create(module_.getContext(), name, function_);
  }

  LlvmValues values_of(const std::vector<kir::Id>& ids) const {
    LlvmValues values;
    for (const kir::Id id : ids) values.push_back(values_[id]);
    return values;
  }

  void bind(const std::vector<kir::Id>& ids, llvm::ArrayRef<llvm::Value*> values) {
    for (size_t i = 0; i < ids.size(); ++i) values_[ids[i]] = values[i];
  }

  LlvmValues emit_block(const kir::Block& block, llvm::ArrayRef<llvm::Value*> arguments) {
    bind(block.arguments, arguments);
    for (const kir::Instruction& instruction : block.instructions) {
      bind(instruction.results, emit_instruction(instruction, values_of(instruction.operands)));
    }
    return values_of(block.yields);
  }

  /// Phi nodes in the current block, with these values coming in `from` one predecessor.
  LlvmValues merge(llvm::ArrayRef<llvm::Value*> values, llvm::BasicBlock* from) {
    LlvmValues phis;
    for (llvm::Value* value : values) phis.push_back(ir_.CreatePHI(value->getType(), 2));
    add_incoming(phis, values, from);
    return phis;
  }

  static void add_incoming(llvm::ArrayRef<llvm::Value*> phis, llvm::ArrayRef<llvm::Value*> values,
                           llvm::BasicBlock* from) {
    for (size_t i = 0; i < phis.size(); ++i)
      llvm::cast<llvm::PHINode>(phis[i])->addIncoming(values[i], from);
  }

  /// A loop that tests at its end. `step` runs the body on the state, and gives the next
  /// condition and then the next state.
  template <class Step>
  LlvmValues emit_loop(llvm::Value* enter, const LlvmValues& initial, const Step& step) {
    llvm::BasicBlock* before = ir_.GetInsertBlock();
    llvm::BasicBlock* body = new_block("loop");
    llvm::BasicBlock* after = new_block("after");
    const auto* known = llvm::dyn_cast<llvm::ConstantInt>(enter);
    const bool always_enters = known != nullptr && known->isOne();
    if (always_enters) {
      ir_.CreateBr(body);
    } else {
      ir_.CreateCondBr(enter, body, after);
    }
    ir_.SetInsertPoint(body);
    const LlvmValues state = merge(initial, before);
    const LlvmValues stepped = step(state);
    const auto next = llvm::ArrayRef(stepped).drop_front();
    llvm::BasicBlock* latch = ir_.GetInsertBlock();
    add_incoming(state, next, latch);
    ir_.CreateCondBr(stepped.front(), body, after);
    after->moveAfter(latch);
    ir_.SetInsertPoint(after);
    if (always_enters) return LlvmValues(next);
    LlvmValues results = merge(initial, before);
    add_incoming(results, next, latch);
    return results;
  }

  LlvmValues emit_for(const kir::Instruction& loop, LlvmValues operands) {
    llvm::Value* end = operands[1];
    operands.erase(operands.begin() + 1);
    llvm::Value* enter =
        loop.immediates[1] != 0 ? ir_.getTrue() : ir_.CreateICmpSLT(operands[0], end);
    LlvmValues results = emit_loop(enter, operands, [&](const LlvmValues& state) {
      LlvmValues next = emit_block(loop.blocks[0], state);
      llvm::Value* position = ir_.CreateNSWAdd(state[0], ir_.getInt64(loop.immediates[0]));
      next.insert(next.begin(), {ir_.CreateICmpSLT(position, end), position});
      return next;
    });
    results.erase(results.begin());
    return results;
  }

  LlvmValues emit_branch(const kir::Instruction& branch, llvm::Value* condition) {
    const std::array starts = {new_block("then"), new_block("else")};
    llvm::BasicBlock* after = new_block("after");
    ir_.CreateCondBr(condition, starts[0], starts[1]);
    std::array<LlvmValues, 2> yields;
    std::array<llvm::BasicBlock*, 2> ends{};
    for (size_t side = 0; side < 2; ++side) {
      ir_.SetInsertPoint(starts[side]);
      yields[side] = emit_block(branch.blocks[side], {});
      ends[side] = ir_.GetInsertBlock();
      ir_.CreateBr(after);
    }
    ir_.SetInsertPoint(after);
    LlvmValues results = merge(yields[0], ends[0]);
    add_incoming(results, yields[1], ends[1]);
    return results;
  }

  void emit_return_if(llvm::Value* condition, llvm::Value* status) {
    llvm::BasicBlock*& exit = exits_[status];
    if (exit == nullptr) {
      exit = new_block("exit");
      llvm::ReturnInst::Create(module_.getContext(), status, exit);
    }
    llvm::BasicBlock* after = new_block("passed");
    ir_.CreateCondBr(condition, exit, after,
                     llvm::MDBuilder(module_.getContext()).createUnlikelyBranchWeights());
    ir_.SetInsertPoint(after);
  }

  LlvmValues emit_instruction(const kir::Instruction& instruction, const LlvmValues& operands) {
    switch (instruction.opcode) {
      case Opcode::for_loop: return emit_for(instruction, operands);
      case Opcode::branch: return emit_branch(instruction, operands[0]);
      case Opcode::while_loop:
        return emit_loop(
            operands[0], LlvmValues(operands.begin() + 1, operands.end()),
            [&](const LlvmValues& state) { return emit_block(instruction.blocks[0], state); });
      case Opcode::return_if: emit_return_if(operands[0], operands[1]); return {};
      case Opcode::intrinsic: return emit_intrinsic(instruction, operands);
      case Opcode::ptx: return emit_ptx(instruction, operands);
      default: return {emit_value(instruction, operands)};
    }
  }

  llvm::Value* emit_constant(const kir::Instruction& instruction, llvm::Type* type) {
    const std::vector<int64_t>& words = instruction.immediates;
    if (instruction.opcode == Opcode::table) {
      llvm::Constant* data = llvm::ConstantDataArray::get(module_.getContext(), words);
      return new llvm::GlobalVariable(module_, data->getType(), true,
                                      llvm::GlobalValue::PrivateLinkage, data, "table");
    }
    if (instruction.opcode == Opcode::iota) {
      llvm::SmallVector<llvm::Constant*> lanes;
      for (int lane = 0; lane < source_.types[instruction.results[0]].lanes; ++lane) {
        lanes.push_back(llvm::ConstantInt::get(type->getScalarType(), lane));
      }
      return lanes.size() == 1 ? lanes.front() : llvm::ConstantVector::get(lanes);
    }
    if (type->isFloatingPointTy())
      return llvm::ConstantFP::get(type, std::bit_cast<double>(words[0]));
    return llvm::ConstantInt::get(type, words[0], !type->isIntegerTy(1));
  }

  llvm::Value* emit_binary(Opcode opcode, llvm::Value* a, llvm::Value* b) {
    const bool real = a->getType()->isFPOrFPVectorTy();
    switch (opcode) {
      case Opcode::add: return real ? ir_.CreateFAdd(a, b) : ir_.CreateAdd(a, b);
      case Opcode::sub: return real ? ir_.CreateFSub(a, b) : ir_.CreateSub(a, b);
      case Opcode::mul: return real ? ir_.CreateFMul(a, b) : ir_.CreateMul(a, b);
      case Opcode::div: return real ? ir_.CreateFDiv(a, b) : ir_.CreateSDiv(a, b);
      case Opcode::eq: return real ? ir_.CreateFCmpOEQ(a, b) : ir_.CreateICmpEQ(a, b);
      case Opcode::ne: return real ? ir_.CreateFCmpUNE(a, b) : ir_.CreateICmpNE(a, b);
      case Opcode::lt: return real ? ir_.CreateFCmpOLT(a, b) : ir_.CreateICmpSLT(a, b);
      case Opcode::le: return real ? ir_.CreateFCmpOLE(a, b) : ir_.CreateICmpSLE(a, b);
      case Opcode::rem: return ir_.CreateSRem(a, b);
      case Opcode::unsigned_div: return ir_.CreateUDiv(a, b);
      case Opcode::unsigned_rem: return ir_.CreateURem(a, b);
      case Opcode::unsigned_lt: return ir_.CreateICmpULT(a, b);
      case Opcode::unsigned_le: return ir_.CreateICmpULE(a, b);
      case Opcode::bit_and: return ir_.CreateAnd(a, b);
      case Opcode::bit_or: return ir_.CreateOr(a, b);
      case Opcode::bit_xor: return ir_.CreateXor(a, b);
      case Opcode::shl: return ir_.CreateShl(a, b);
      case Opcode::shr: return ir_.CreateLShr(a, b);
      default: return ir_.CreateAShr(a, b);
    }
  }

  llvm::Value* emit_conversion(llvm::Value* x, llvm::Type* type, bool is_signed) {
    if (x->getType()->isPointerTy())
      return ir_.CreatePtrToInt(ir_.CreateAddrSpaceCast(x, ir_.getPtrTy(kSharedAddressSpace)),
                                type);
    llvm::Value* converted =
        ir_.CreateCast(llvm::CastInst::getCastOpcode(x, is_signed, type, is_signed), x, type);
    // Out of range is poison to LLVM, which would spread to whatever is computed from it.
    const bool may_be_poison = x->getType()->isFPOrFPVectorTy() && type->isIntOrIntVectorTy();
    return may_be_poison ? ir_.CreateFreeze(converted) : converted;
  }

  /// The type with the lanes of `like`, of the 16-bit floats that a conversion names.
  llvm::Type* float16_type(const kir::Instruction& conversion, const llvm::Type* like) {
    return like->getWithNewType(conversion.immediates[0] != 0 ? ir_.getBFloatTy()
                                                              : ir_.getHalfTy());
  }

  /// A sum or product of two f16 values rounds to the same f16 with or without an f32 in between,
  /// and a GPU computes two of those in one instruction.
  llvm::Value* emit_narrowing(llvm::Value* x, llvm::Type* narrow) {
    const auto unwidened = [&](llvm::Value* wide) -> llvm::Value* {
      const auto* widening = llvm::dyn_cast<llvm::FPExtInst>(wide);
      return widening != nullptr && widening->getSrcTy() == narrow ? widening->getOperand(0)
                                                                   : nullptr;
    };
    const auto* op = llvm::dyn_cast<llvm::BinaryOperator>(x);
    if (on_gpu() && op != nullptr && op->getOpcode() != llvm::Instruction::FDiv &&
        narrow->getScalarType()->isHalfTy()) {
      llvm::Value* a = unwidened(op->getOperand(0));
      llvm::Value* b = unwidened(op->getOperand(1));
      if (a != nullptr && b != nullptr) return ir_.CreateBinOp(op->getOpcode(), a, b);
    }
    return ir_.CreateFPTrunc(x, narrow);
  }

  llvm::Value* emit_call(const LlvmValues& operands, llvm::Type* result) {
    const auto arguments = llvm::ArrayRef(operands).drop_front();
    llvm::SmallVector<llvm::Type*> parameters;
    for (const llvm::Value* argument : arguments) parameters.push_back(argument->getType());
    return ir_.CreateCall(llvm::FunctionType::get(result, parameters, false), operands[0],
                          arguments);
  }

  /// The loop IR passes as plain words what some intrinsics take as pairs of halves.
  LlvmValues emit_intrinsic(const kir::Instruction& instruction, LlvmValues arguments) {
    const llvm::Intrinsic::ID id = llvm::Intrinsic::lookupIntrinsicID(instruction.name);
    if (id == llvm::Intrinsic::not_intrinsic) fail_internal("LLVM has no {}", instruction.name);
    llvm::SmallVector<llvm::Type*> overloads;
    if (llvm::Intrinsic::isOverloaded(id))
      overloads = {type_of(instruction.results[0]), arguments.back()->getType()};
    llvm::Function* callee = llvm::Intrinsic::getOrInsertDeclaration(&module_, id, overloads);
    for (unsigned i = 0; i < arguments.size(); ++i)
      arguments[i] = ir_.CreateBitCast(arguments[i], callee->getArg(i)->getType());
    return results_of(instruction, ir_.CreateCall(callee, arguments));
  }

  LlvmValues emit_ptx(const kir::Instruction& instruction, const LlvmValues& arguments) {
    constexpr std::array kRegisterKinds = {"b", "h", "h", "r", "l", "f", "d", "l"};  // by Scalar
    std::string constraints;
    const auto declare = [&](const std::vector<kir::Id>& values, const char* prefix) {
      llvm::SmallVector<llvm::Type*> types;
      for (const kir::Id value : values) {
        const auto scalar = static_cast<size_t>(source_.types[value].scalar);
        constraints += fmt::format("{}{},", prefix, kRegisterKinds[scalar]);
        types.push_back(type_of(value));
      }
      return types;
    };
    const auto results = declare(instruction.results, "=");
    const auto parameters = declare(instruction.operands, "");
    llvm::Type* result = results.empty() ? ir_.getVoidTy() : results.front();
    if (results.size() > 1) result = llvm::StructType::get(module_.getContext(), results);
    auto* assembly = llvm::InlineAsm::get(llvm::FunctionType::get(result, parameters, false),
                                          instruction.name + ';', constraints + "~{memory}", true);
    llvm::CallInst* call = ir_.CreateCall(assembly, arguments);
    call->setConvergent();
    return results_of(instruction, call);
  }

  LlvmValues results_of(const kir::Instruction& instruction, llvm::Value* result) {
    if (instruction.results.size() < 2) return {result};
    LlvmValues results;
    for (unsigned i = 0; i < instruction.results.size(); ++i)
      results.push_back(ir_.CreateExtractValue(result, i));
    return results;
  }

  llvm::Value* emit_load(const kir::Instruction& instruction, const LlvmValues& operands,
                         llvm::Type* type) {
    const llvm::Align alignment = alignment_of(instruction, type);
    if (operands.size() > 1)
      return ir_.CreateMaskedLoad(type, operands[0], alignment, operands[1],
                                  llvm::Constant::getNullValue(type));
    llvm::LoadInst* load = ir_.CreateAlignedLoad(type, operands[0], alignment);
    // This sends it through a GPU's read-only cache.
    if (on_gpu() && instruction.immediates[1] != 0)
      load->setMetadata(llvm::LLVMContext::MD_invariant_load,
                        llvm::MDNode::get(module_.getContext(), {}));
    return load;
  }

  void emit_store(llvm::Value* address, llvm::Value* value, llvm::Align alignment,
                  llvm::Value* mask) {
    const auto* known = llvm::dyn_cast_if_present<llvm::Constant>(mask);
    if (mask == nullptr) {
      ir_.CreateAlignedStore(value, address, alignment);
    } else if (known != nullptr && value->getType()->isIntOrIntVectorTy()) {
      store_in_pieces(address, value, alignment, *known);
    } else {
      ir_.CreateMaskedStore(value, address, alignment, mask);
    }
  }

  /// With AVX-512, LLVM 22 writes too many bytes where a mask leaves a register one lane of
  /// narrowed integers. Plain stores are also faster where there are no masks for bytes.
  void store_in_pieces(llvm::Value* address, llvm::Value* value, llvm::Align alignment,
                       const llvm::Constant& mask) {
    const auto* type = llvm::cast<llvm::FixedVectorType>(value->getType());
    const unsigned lanes = type->getNumElements();
    for (unsigned first = 0; first < lanes;) {
      unsigned end = first;
      while (end < lanes && mask.getAggregateElement(end)->isOneValue()) ++end;
      llvm::SmallVector<int> piece(std::bit_floor(end - first));
      std::iota(piece.begin(), piece.end(), first);
      if (!piece.empty()) {
        ir_.CreateAlignedStore(
            ir_.CreateShuffleVector(value, piece),
            ir_.CreateConstGEP1_32(type->getElementType(), address, first),
            llvm::commonAlignment(alignment, first * type->getScalarSizeInBits() / 8));
      }
      first += std::max<unsigned>(piece.size(), 1);
    }
  }

  llvm::Value* emit_shared(int64_t bytes) {
    llvm::Type* type = llvm::ArrayType::get(ir_.getInt8Ty(), bytes);
    const bool is_dynamic = bytes == 0;
    auto* memory = new llvm::GlobalVariable(
        module_, type, false,
        is_dynamic ? llvm::GlobalValue::ExternalLinkage : llvm::GlobalValue::InternalLinkage,
        is_dynamic ? nullptr : llvm::UndefValue::get(type), is_dynamic ? "dynamic" : "shared",
        nullptr, llvm::GlobalValue::NotThreadLocal, kSharedAddressSpace);
    memory->setAlignment(llvm::Align(is_dynamic ? 128 : 16));
    return ir_.CreateAddrSpaceCast(memory, ir_.getPtrTy());
  }

  llvm::Value* emit_memory(const kir::Instruction& instruction, const LlvmValues& operands,
                           llvm::Type* type) {
    const auto mask_at = [&](size_t index) {
      return operands.size() > index ? operands[index] : nullptr;
    };
    const auto addresses = [&](llvm::Type* element) {
      return ir_.CreateGEP(element->getScalarType(), operands[0], operands[1]);
    };
    switch (instruction.opcode) {
      case Opcode::offset:
        return ir_.CreateGEP(llvm::ArrayType::get(ir_.getInt8Ty(), instruction.immediates[0]),
                             operands[0], operands[1]);
      case Opcode::load: return emit_load(instruction, operands, type);
      case Opcode::store:
        emit_store(operands[0], operands[1], alignment_of(instruction, operands[1]->getType()),
                   mask_at(2));
        return nullptr;
      case Opcode::gather:
        return ir_.CreateMaskedGather(type, addresses(type), alignment_of(instruction, type));
      case Opcode::scatter:
        type = operands[2]->getType();
        return ir_.CreateMaskedScatter(operands[2], addresses(type),
                                       alignment_of(instruction, type), mask_at(3));
      case Opcode::shared: return emit_shared(instruction.immediates[0]);
      case Opcode::prefetch: {
        constexpr int kIntoSecondLevel = 2;
        return ir_.CreateIntrinsic(
            llvm::Intrinsic::prefetch, {ir_.getPtrTy()},
            {operands[0], ir_.getInt32(0), ir_.getInt32(kIntoSecondLevel), ir_.getInt32(1)});
      }
      case Opcode::stack: {
        llvm::BasicBlock& entry = function_->getEntryBlock();
        llvm::AllocaInst* memory =
            llvm::IRBuilder<>(&entry, entry.begin())
                .CreateAlloca(llvm::ArrayType::get(ir_.getInt8Ty(), instruction.immediates[0]));
        memory->setAlignment(llvm::Align(8));
        return memory;
      }
      default: return emit_call(operands, type);
    }
  }

  /// An instruction without blocks that has at most one result.
  llvm::Value* emit_value(const kir::Instruction& instruction, const LlvmValues& operands) {
    llvm::Type* type =
        instruction.results.empty() ? ir_.getVoidTy() : type_of(instruction.results[0]);
    const auto intrinsic = [&](llvm::Intrinsic::ID id) {
      return ir_.CreateIntrinsic(id, {type}, operands);
    };
    const std::vector<int64_t>& immediates = instruction.immediates;
    switch (instruction.opcode) {
      case Opcode::constant:
      case Opcode::table:
      case Opcode::iota: return emit_constant(instruction, type);
      case Opcode::splat:
        return ir_.CreateVectorSplat(source_.types[instruction.results[0]].lanes, operands[0]);
      case Opcode::select: return ir_.CreateSelect(operands[0], operands[1], operands[2]);
      case Opcode::mul_add: return intrinsic(llvm::Intrinsic::fmuladd);
      case Opcode::neg: return ir_.CreateFNeg(operands[0]);
      case Opcode::abs: return intrinsic(llvm::Intrinsic::fabs);
      case Opcode::sqrt: return intrinsic(llvm::Intrinsic::sqrt);
      case Opcode::floor: return intrinsic(llvm::Intrinsic::floor);
      case Opcode::ceil: return intrinsic(llvm::Intrinsic::ceil);
      case Opcode::round: return intrinsic(llvm::Intrinsic::roundeven);
      case Opcode::convert: return emit_conversion(operands[0], type, true);
      case Opcode::unsigned_convert: return emit_conversion(operands[0], type, false);
      case Opcode::bitcast: return ir_.CreateBitOrPointerCast(operands[0], type);
      case Opcode::from_float16:
        return ir_.CreateFPExt(ir_.CreateBitCast(operands[0], float16_type(instruction, type)),
                               type);
      case Opcode::to_float16:
        return ir_.CreateBitCast(emit_narrowing(operands[0], float16_type(instruction, type)),
                                 type);
      case Opcode::shuffle:
        if (immediates.size() == 1) return ir_.CreateExtractElement(operands[0], immediates[0]);
        return ir_.CreateShuffleVector(
            operands.front(), operands.back(),
            llvm::SmallVector<int>(immediates.begin(), immediates.end()));
      case Opcode::any: return ir_.CreateOrReduce(operands[0]);
      default:
        if (instruction.opcode >= Opcode::offset) return emit_memory(instruction, operands, type);
        return emit_binary(instruction.opcode, operands[0], operands[1]);
    }
  }

  const kir::Function& source_;
  llvm::Module& module_;
  llvm::IRBuilder<> ir_;
  llvm::Function* function_ = nullptr;
  std::vector<llvm::Value*> values_;
  llvm::DenseMap<llvm::Value*, llvm::BasicBlock*> exits_;  // by status
};

}  // namespace

llvm::Function* emit_function(const kir::Function& function, const std::string& name,
                              llvm::Module& module) {
  return Emitter(function, module).emit(name);
}

}  // namespace brz
