// Braze's own declarations of the Driver API, against the toolkit's.
#ifdef BRAZE_HAS_CUDA_HEADER

#include <string>
#include <string_view>
#include <type_traits>

#include <cuda.h>

#include "runtime/cuda/api.h"
#include "tests/support/catch.h"

namespace brz::cuda {
namespace {

template <class T, class... Candidates>
constexpr bool kIsOneOf = (std::is_same_v<T, Candidates> || ...);

/// The same for types that may stand for each other in a call.
template <class T>
std::string kind_of() {
  if constexpr (kIsOneOf<T, ContextHandle, CUcontext>) {
    return "context";
  } else if constexpr (kIsOneOf<T, ModuleHandle, CUmodule>) {
    return "module";
  } else if constexpr (kIsOneOf<T, FunctionHandle, CUfunction>) {
    return "function";
  } else if constexpr (kIsOneOf<T, StreamHandle, CUstream>) {
    return "stream";
  } else if constexpr (kIsOneOf<T, EventHandle, CUevent>) {
    return "event";
  } else if constexpr (kIsOneOf<T, GraphHandle, CUgraph>) {
    return "graph";
  } else if constexpr (kIsOneOf<T, ExecutableGraphHandle, CUgraphExec>) {
    return "executable graph";
  } else if constexpr (kIsOneOf<T, GraphNodeHandle, CUgraphNode>) {
    return "graph node";
  } else if constexpr (kIsOneOf<T, KernelNode, CUDA_KERNEL_NODE_PARAMS_v1>) {
    return "kernel node";
  } else if constexpr (std::is_same_v<T, float>) {
    return "float";
  } else if constexpr (std::is_pointer_v<T>) {
    return kind_of<std::remove_cv_t<std::remove_pointer_t<T>>>() + "*";
  } else if constexpr (std::is_void_v<T>) {
    return "void";
  } else {
    static_assert(std::is_integral_v<T> || std::is_enum_v<T>);
    return "int" + std::to_string(8 * sizeof(T));
  }
}

template <class Return, class... Parameters>
std::string signature_of(Return (* /*function*/)(Parameters...)) {
  return (kind_of<Return>() + ... + (" " + kind_of<Parameters>()));
}

// Its `_v2` has the same signature, and drivers before CUDA 12.8 lack it.
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float*, CUevent, CUevent);

// Its `_v2` takes more members, and drivers before CUDA 12.0 lack it.
#undef cuGraphAddKernelNode
extern "C" CUresult cuGraphAddKernelNode(CUgraphNode*, CUgraph, const CUgraphNode*, size_t,
                                         const CUDA_KERNEL_NODE_PARAMS_v1*);

#define EXPANDED_NAME(symbol) #symbol

TEST_CASE("the prototypes are those of cuda.h") {
  const Api api;
  // Where cuda.h renames a function, the old name is another ABI.
#define CHECK_PROTOTYPE(member, symbol, parameters)             \
  CHECK(signature_of(api.member.address) ==                     \
        signature_of(static_cast<decltype(symbol)*>(nullptr))); \
  CHECK(std::string_view(api.member.name) == EXPANDED_NAME(symbol));
  BRAZE_CUDA_FUNCTIONS(CHECK_PROTOTYPE)
  BRAZE_NEWER_CUDA_FUNCTIONS(CHECK_PROTOTYPE)
}

TEST_CASE("the constants are those of cuda.h") {
  CHECK(kSuccess == CUDA_SUCCESS);
  CHECK(kOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY);
  CHECK(kStubLibrary == CUDA_ERROR_STUB_LIBRARY);
  CHECK(kNoDevice == CUDA_ERROR_NO_DEVICE);
  CHECK(kCapabilityMajor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  CHECK(kCapabilityMinor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  CHECK(kFunctionMaxThreads == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  CHECK(kJitErrorLog == CU_JIT_ERROR_LOG_BUFFER);
  CHECK(kJitErrorLogSize == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
  CHECK(sizeof(KernelNode) == sizeof(CUDA_KERNEL_NODE_PARAMS_v1));
  CHECK(offsetof(KernelNode, parameters) == offsetof(CUDA_KERNEL_NODE_PARAMS_v1, kernelParams));
  CHECK(kStreamNonBlocking == CU_STREAM_NON_BLOCKING);
  CHECK(kEventWithoutTiming == CU_EVENT_DISABLE_TIMING);
  CHECK(kHostMemoryPortable == CU_MEMHOSTALLOC_PORTABLE);
  CHECK(kHostMemoryMapped == CU_MEMHOSTALLOC_DEVICEMAP);
  for (const CUresult sticky :
       {CUDA_ERROR_ECC_UNCORRECTABLE, CUDA_ERROR_NVLINK_UNCORRECTABLE, CUDA_ERROR_ILLEGAL_ADDRESS,
        CUDA_ERROR_LAUNCH_TIMEOUT, CUDA_ERROR_CONTEXT_IS_DESTROYED, CUDA_ERROR_ASSERT,
        CUDA_ERROR_HARDWARE_STACK_ERROR, CUDA_ERROR_ILLEGAL_INSTRUCTION,
        CUDA_ERROR_MISALIGNED_ADDRESS, CUDA_ERROR_INVALID_ADDRESS_SPACE, CUDA_ERROR_INVALID_PC,
        CUDA_ERROR_LAUNCH_FAILED, CUDA_ERROR_EXTERNAL_DEVICE, CUDA_ERROR_UNKNOWN}) {
    CHECK(is_sticky(sticky));
  }
  for (const CUresult passing : {CUDA_SUCCESS, CUDA_ERROR_INVALID_VALUE, CUDA_ERROR_OUT_OF_MEMORY,
                                 CUDA_ERROR_INVALID_PTX, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES}) {
    CHECK_FALSE(is_sticky(passing));
  }
}

}  // namespace
}  // namespace brz::cuda

#endif
