#include "compiler/llvm/image_linker.h"

#include <llvm/ExecutionEngine/JITLink/ELF.h>
#include <llvm/ExecutionEngine/JITLink/JITLink.h>
#include <llvm/ExecutionEngine/JITLink/JITLinkMemoryManager.h>

namespace brz {
namespace {

namespace jitlink = llvm::jitlink;
using llvm::orc::ExecutorAddr;

/// Any address would do, as the code is position-independent.
constexpr uint64_t kLinkAddress = kImageAlignment;

llvm::Error link_error(const std::string& message) {
  return llvm::make_error<jitlink::JITLinkError>(message);
}

/// Lays all blocks out in one vector of bytes.
class ImageMemory final : public jitlink::JITLinkMemoryManager {
 public:
  explicit ImageMemory(std::vector<std::byte>& bytes) : bytes_(bytes) {}

  void allocate(const jitlink::JITLinkDylib* /*library*/, jitlink::LinkGraph& graph,
                OnAllocatedFunction done) override {
    jitlink::BasicLayout layout(graph);
    uint64_t size = 0;
    for (auto& [group, segment] : layout.segments()) {
      if ((llvm::to_underlying(group.getMemProt()) &
           llvm::to_underlying(llvm::orc::MemProt::Write)) != 0) {
        return done(link_error("the code has writable data"));
      }
      size = llvm::alignTo(size, segment.Alignment);
      segment.Addr = ExecutorAddr(kLinkAddress + size);
      size += segment.ContentSize + segment.ZeroFillSize;
    }
    bytes_.resize(size);
    for (auto& [group, segment] : layout.segments()) {
      segment.WorkingMem =
          reinterpret_cast<char*>(bytes_.data()) + (segment.Addr.getValue() - kLinkAddress);
    }
    if (llvm::Error error = layout.apply()) return done(std::move(error));
    done(std::make_unique<Allocation>());
  }

  void deallocate(std::vector<FinalizedAlloc> /*allocations*/,
                  OnDeallocatedFunction done) override {
    done(llvm::Error::success());
  }

 private:
  struct Allocation final : InFlightAlloc {
    void abandon(OnAbandonedFunction done) override { done(llvm::Error::success()); }
    void finalize(OnFinalizedFunction done) override {
      done(FinalizedAlloc(ExecutorAddr(kLinkAddress)));
    }
  };

  std::vector<std::byte>& bytes_;
};

class ImageContext final : public jitlink::JITLinkContext {
 public:
  ImageContext(HostImage& image, ImageMemory& memory)
      : JITLinkContext(nullptr), image_(image), memory_(memory) {}

  jitlink::JITLinkMemoryManager& getMemoryManager() override { return memory_; }

  void notifyFailed(llvm::Error error) override {
    image_.failure = llvm::toString(std::move(error));
  }

  void lookup(const LookupMap& symbols,
              std::unique_ptr<jitlink::JITLinkAsyncLookupContinuation> next) override {
    if (symbols.empty()) {
      next->run(jitlink::AsyncLookupResult());
    } else {
      next->run(link_error("the code needs the outside symbol " + (*symbols.begin()->first).str()));
    }
  }

  llvm::Error notifyResolved(jitlink::LinkGraph& graph) override {
    for (const jitlink::Block* block : graph.blocks()) {
      for (const jitlink::Edge& edge : block->edges()) {
        if (llvm::StringRef(graph.getEdgeKindName(edge.getKind())).starts_with("Pointer")) {
          return link_error("the code holds an absolute address");
        }
      }
    }
    for (const jitlink::Symbol* symbol : graph.defined_symbols()) {
      if (!symbol->hasName() || *symbol->getName() != image_.name) continue;
      image_.entry_offset = static_cast<int64_t>(symbol->getAddress().getValue() - kLinkAddress);
      return llvm::Error::success();
    }
    return link_error("the code lacks its function");
  }

  void notifyFinalized(jitlink::JITLinkMemoryManager::FinalizedAlloc allocation) override {
    allocation.release();
  }

 private:
  HostImage& image_;
  ImageMemory& memory_;
};

}  // namespace

HostImage link_image(std::span<const char> object, const std::string& name) {
  // The graph's own reference to the pool ends before the last of its names does.
  const auto names = std::make_shared<llvm::orc::SymbolStringPool>();
  auto graph = jitlink::createLinkGraphFromELFObject(
      llvm::MemoryBufferRef(llvm::StringRef(object.data(), object.size()), name), names);
  if (!graph) fail_internal("{}", llvm::toString(graph.takeError()));
  HostImage image{name};
  ImageMemory memory(image.bytes);
  jitlink::link_ELF(std::move(*graph), std::make_unique<ImageContext>(image, memory));
  if (!image.failure.empty()) fail_internal("{}", image.failure);
  return image;
}

}  // namespace brz
