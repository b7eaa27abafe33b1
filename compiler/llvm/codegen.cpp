#include "compiler/llvm/codegen.h"

#include <array>
#include <map>

#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

#include "compiler/llvm/emitter.h"
#include "compiler/llvm/image_linker.h"

namespace brz {
namespace {

bool initialize_llvm() {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
  // These passes take time and gain nothing on code that the loop builder has already arranged.
  // Constants that are hoisted out of loops would also push the sums of a tile out of the
  // registers. These options are global, but this copy of LLVM is Braze's own.
  const std::array options = {"braze", "-disable-lsr", "-disable-constant-hoisting",
                              "-enable-misched=false", "-x86-machine-combiner=false",
                              "-disable-machine-cse", "-disable-copyprop", "-disable-machine-sink",
                              "-disable-machine-licm", "-disable-block-placement",
                              // ptxas 13.0 fuses a product and a sum of such pairs despite `.rn`.
                              "-nvptx-no-f32x2"};
  return llvm::cl::ParseCommandLineOptions(options.size(), options.data(), "", &llvm::nulls());
}

std::unique_ptr<llvm::TargetMachine> make_machine(const std::string& name, const std::string& cpu,
                                                  const std::string& features,
                                                  llvm::CodeGenOptLevel level) {
  const llvm::Triple triple(name);
  std::string error;
  const llvm::Target* backend = llvm::TargetRegistry::lookupTarget(triple, error);
  if (backend == nullptr) fail_unsupported("there is no back end for {}: {}", name, error);
  return std::unique_ptr<llvm::TargetMachine>(backend->createTargetMachine(
      triple, cpu, features, {}, llvm::Reloc::PIC_, llvm::CodeModel::Small, level));
}

/// Without a handler, LLVM ends the process at an error.
void record_error(const llvm::DiagnosticInfo* diagnostic, void* errors) {
  if (diagnostic->getSeverity() != llvm::DS_Error) return;
  llvm::raw_string_ostream stream(*static_cast<std::string*>(errors));
  llvm::DiagnosticPrinterRawOStream printer(stream);
  diagnostic->print(printer);
}

}  // namespace

struct Codegen::State {
  llvm::TargetMachine& machine(const CodegenJob& job) {
    std::unique_ptr<llvm::TargetMachine>& machine =
        machines[{job.gpu ? job.gpu->sm : 0, job.optimize}];
    if (machine) return *machine;
    const llvm::CodeGenOptLevel level =
        job.optimize ? llvm::CodeGenOptLevel::Less : llvm::CodeGenOptLevel::None;
    machine = job.gpu ? make_machine("nvptx64-nvidia-cuda", fmt::format("sm_{}", job.gpu->sm),
                                     fmt::format("+ptx{}", job.gpu->isa), level)
                      : make_machine(target.triple, target.cpu, target.features, level);
    return *machine;
  }

  /// Code generation changes a module, so each output starts from a new one.
  llvm::SmallVector<char, 0> generate(const CodegenJob& job, llvm::CodeGenFileType output,
                                      std::string* llvm_ir) {
    llvm::TargetMachine& backend = machine(job);
    std::string errors;
    llvm::LLVMContext context;
    context.setDiagnosticHandlerCallBack(record_error, &errors);
    context.setDiscardValueNames(!job.keep_listings);
    llvm::Module module(job.name, context);
    module.setTargetTriple(backend.getTargetTriple());
    module.setDataLayout(backend.createDataLayout());
    llvm::Function* function = emit_function(job.function, job.name, module);
    function->setDoesNotThrow();
    function->addFnAttr("no-builtins");
    function->addFnAttr("no-jump-tables", "true");
    if (!job.gpu)
      function->addFnAttr("prefer-vector-width", std::to_string(8 * target.vector_bytes));
    if (llvm_ir != nullptr) llvm::raw_string_ostream(*llvm_ir) << module;
    if (llvm::raw_string_ostream stream(errors); llvm::verifyFunction(*function, &stream)) {
      fail_internal("the LLVM IR is malformed: {}", errors);
    }

    llvm::SmallVector<char, 0> bytes;
    llvm::raw_svector_ostream stream(bytes);
    llvm::legacy::PassManager passes;
    if (backend.addPassesToEmitFile(passes, stream, nullptr, output))
      fail_internal("LLVM cannot emit code for {}", backend.getTargetTriple().str());
    passes.run(module);
    if (!errors.empty()) fail_internal("LLVM: {}", errors);
    return bytes;
  }

  HostTarget target;
  std::map<std::pair<int, bool>, std::unique_ptr<llvm::TargetMachine>> machines;
};

Codegen::Codegen(const HostTarget& target) : state_(std::make_unique<State>(State{target})) {
  static const bool initialized = initialize_llvm();
  if (!initialized) fail_internal("LLVM refuses its options");
}

Codegen::~Codegen() = default;

void Codegen::compile(const CodegenJob& job, CodegenResult& result) {
  result.image.name = job.name;
  if (job.keep_listings || job.gpu) {
    const auto text = state_->generate(job, llvm::CodeGenFileType::AssemblyFile,
                                       job.keep_listings ? &result.llvm_ir : nullptr);
    result.assembly.assign(text.begin(), text.end());
  }
  if (job.gpu) return;
  const auto object = state_->generate(job, llvm::CodeGenFileType::ObjectFile, nullptr);
  result.image = link_image(object, job.name);
}

}  // namespace brz
