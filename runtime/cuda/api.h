// The part of the CUDA Driver API that Braze uses, so that building needs no toolkit.
#pragma once

#include <array>
#include <cstddef>

namespace brz::cuda {

using Result = int;
using DeviceHandle = int;
using DevicePointer = unsigned long long;
using ContextHandle = struct OpaqueContext*;
using ModuleHandle = struct OpaqueModule*;
using FunctionHandle = struct OpaqueFunction*;
using StreamHandle = struct OpaqueStream*;
using EventHandle = struct OpaqueEvent*;
using GraphHandle = struct OpaqueGraph*;
using GraphNodeHandle = struct OpaqueGraphNode*;
using ExecutableGraphHandle = struct OpaqueExecutableGraph*;

/// The first version of CUDA_KERNEL_NODE_PARAMS, which the bare `cuGraphAddKernelNode` takes.
struct KernelNode {
  FunctionHandle function;
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned dynamic_shared_bytes;
  void** parameters;
  void** extra;
};

inline constexpr Result kSuccess = 0;
inline constexpr Result kOutOfMemory = 2;
inline constexpr Result kStubLibrary = 34;
inline constexpr Result kNoDevice = 100;

inline constexpr int kProcessorCount = 16;
inline constexpr int kCapabilityMajor = 75;
inline constexpr int kCapabilityMinor = 76;
inline constexpr int kFunctionMaxThreads = 0;
inline constexpr int kFunctionDynamicSharedBytes = 8;
inline constexpr int kJitErrorLog = 5;
inline constexpr int kJitErrorLogSize = 6;
inline constexpr unsigned kStreamNonBlocking = 1;
inline constexpr unsigned kEventWithoutTiming = 2;
inline constexpr unsigned kHostMemoryPortable = 1;
inline constexpr unsigned kHostMemoryMapped = 2;

/// Whether the error leaves its context unusable for the rest of the process.
constexpr bool is_sticky(Result result) {
  switch (result) {
    case 214:  // ECC_UNCORRECTABLE
    case 220:  // NVLINK_UNCORRECTABLE
    case 226:  // CONTAINED
    case 700:  // ILLEGAL_ADDRESS
    case 702:  // LAUNCH_TIMEOUT
    case 709:  // CONTEXT_IS_DESTROYED
    case 710:  // ASSERT
    case 714:  // HARDWARE_STACK_ERROR
    case 715:  // ILLEGAL_INSTRUCTION
    case 716:  // MISALIGNED_ADDRESS
    case 717:  // INVALID_ADDRESS_SPACE
    case 718:  // INVALID_PC
    case 719:  // LAUNCH_FAILED
    case 721:  // TENSOR_MEMORY_LEAK
    case 810:  // MPS_CLIENT_TERMINATED
    case 911:  // EXTERNAL_DEVICE
    case 999:  // UNKNOWN
      return true;
    default: return false;
  }
}

// Each is X(member, exported name, parameters). A name without its `_v2` is another, older ABI.
// clang-format off
#define BRAZE_CUDA_FUNCTIONS(X)                                                                    \
  X(init, cuInit, (unsigned))                                                                      \
  X(driver_version, cuDriverGetVersion, (int*))                                                    \
  X(error_name, cuGetErrorName, (Result, const char**))                                            \
  X(device_count, cuDeviceGetCount, (int*))                                                        \
  X(device, cuDeviceGet, (DeviceHandle*, int))                                                     \
  X(device_name, cuDeviceGetName, (char*, int, DeviceHandle))                                      \
  X(device_attribute, cuDeviceGetAttribute, (int*, int, DeviceHandle))                             \
  X(device_memory, cuDeviceTotalMem_v2, (size_t*, DeviceHandle))                                   \
  X(retain_context, cuDevicePrimaryCtxRetain, (ContextHandle*, DeviceHandle))                      \
  X(push_context, cuCtxPushCurrent_v2, (ContextHandle))                                            \
  X(pop_context, cuCtxPopCurrent_v2, (ContextHandle*))                                             \
  X(synchronize_context, cuCtxSynchronize, ())                                                     \
  X(allocate, cuMemAlloc_v2, (DevicePointer*, size_t))                                             \
  X(free, cuMemFree_v2, (DevicePointer))                                                           \
  X(allocate_pinned, cuMemHostAlloc, (void**, size_t, unsigned))                                   \
  X(free_pinned, cuMemFreeHost, (void*))                                                           \
  X(upload, cuMemcpyHtoDAsync_v2, (DevicePointer, const void*, size_t, StreamHandle))              \
  X(download, cuMemcpyDtoHAsync_v2, (void*, DevicePointer, size_t, StreamHandle))                  \
  X(copy, cuMemcpyDtoDAsync_v2, (DevicePointer, DevicePointer, size_t, StreamHandle))              \
  X(copy_peer, cuMemcpyPeerAsync,                                                                  \
    (DevicePointer, ContextHandle, DevicePointer, ContextHandle, size_t, StreamHandle))            \
  X(load_module, cuModuleLoadDataEx, (ModuleHandle*, const void*, unsigned, int*, void**))         \
  X(unload_module, cuModuleUnload, (ModuleHandle))                                                 \
  X(find_function, cuModuleGetFunction, (FunctionHandle*, ModuleHandle, const char*))              \
  X(function_attribute, cuFuncGetAttribute, (int*, int, FunctionHandle))                           \
  X(set_function_attribute, cuFuncSetAttribute, (FunctionHandle, int, int))                        \
  X(launch, cuLaunchKernel,                                                                        \
    (FunctionHandle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,         \
     StreamHandle, void**, void**))                                                                \
  X(create_stream, cuStreamCreate, (StreamHandle*, unsigned))                                      \
  X(destroy_stream, cuStreamDestroy_v2, (StreamHandle))                                            \
  X(synchronize, cuStreamSynchronize, (StreamHandle))                                              \
  X(wait_for_event, cuStreamWaitEvent, (StreamHandle, EventHandle, unsigned))                      \
  X(create_event, cuEventCreate, (EventHandle*, unsigned))                                         \
  X(destroy_event, cuEventDestroy_v2, (EventHandle))                                               \
  X(record_event, cuEventRecord, (EventHandle, StreamHandle))                                      \
  X(elapsed_time, cuEventElapsedTime, (float*, EventHandle, EventHandle))                          \
  X(create_graph, cuGraphCreate, (GraphHandle*, unsigned))                                         \
  X(add_kernel_node, cuGraphAddKernelNode,                                                         \
    (GraphNodeHandle*, GraphHandle, const GraphNodeHandle*, size_t, const KernelNode*))            \
  X(destroy_graph, cuGraphDestroy, (GraphHandle))                                                  \
  X(launch_graph, cuGraphLaunch, (ExecutableGraphHandle, StreamHandle))                            \
  X(destroy_executable_graph, cuGraphExecDestroy, (ExecutableGraphHandle))

// Drivers before CUDA 11.4 lack these, and Braze does without.
#define BRAZE_NEWER_CUDA_FUNCTIONS(X)                                                              \
  X(instantiate_graph, cuGraphInstantiateWithFlags,                                                \
    (ExecutableGraphHandle*, GraphHandle, unsigned long long))
// clang-format on

template <class Signature>
struct Function {
  const char* name;
  Signature* address = nullptr;
};

struct Api {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define BRAZE_DECLARE(member, symbol, parameters) Function<Result parameters> member{#symbol};
  BRAZE_CUDA_FUNCTIONS(BRAZE_DECLARE)
  BRAZE_NEWER_CUDA_FUNCTIONS(BRAZE_DECLARE)
#undef BRAZE_DECLARE
};

}  // namespace brz::cuda
