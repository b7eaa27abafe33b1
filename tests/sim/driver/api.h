// The part of the CUDA Driver API that this driver has, under the names that dlsym finds.
#pragma once

#include <cstddef>

using CUdeviceptr = unsigned long long;
using CUcontext = struct CUctx_st*;
using CUmodule = struct CUmod_st*;
using CUfunction = struct CUfunc_st*;
using CUstream = struct CUstream_st*;
using CUevent = struct CUevent_st*;
using CUgraph = struct CUgraph_st*;
using CUgraphExec = struct CUgraphExec_st*;
using CUgraphNode = struct CUgraphNode_st*;

struct CudaKernelNode {
  CUfunction function;
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
  void** parameters;
  void** extra;
};

#pragma GCC visibility push(default)
extern "C" {

int cuInit(unsigned flags);
int cuDriverGetVersion(int* version);
int cuGetErrorName(int code, const char** name);
int cuGetErrorString(int code, const char** description);

int cuDeviceGetCount(int* count);
int cuDeviceGet(int* device, int ordinal);
int cuDeviceGetName(char* name, int capacity, int device);
int cuDeviceGetAttribute(int* value, int attribute, int device);
int cuDeviceTotalMem_v2(std::size_t* bytes, int device);
int cuDeviceCanAccessPeer(int* can_access, int device, int peer);

int cuDevicePrimaryCtxRetain(CUcontext* context, int device);
int cuDevicePrimaryCtxRelease_v2(int device);
int cuDevicePrimaryCtxReset_v2(int device);
int cuDevicePrimaryCtxSetFlags_v2(int device, unsigned flags);
int cuCtxPushCurrent_v2(CUcontext context);
int cuCtxPopCurrent_v2(CUcontext* context);
int cuCtxSetCurrent(CUcontext context);
int cuCtxGetCurrent(CUcontext* context);
int cuCtxGetDevice(int* device);
int cuCtxSynchronize();
int cuCtxEnablePeerAccess(CUcontext peer, unsigned flags);

int cuMemGetInfo_v2(std::size_t* free_bytes, std::size_t* total_bytes);
int cuMemAlloc_v2(CUdeviceptr* address, std::size_t size);
int cuMemFree_v2(CUdeviceptr address);
int cuMemAllocHost_v2(void** data, std::size_t size);
int cuMemHostAlloc(void** data, std::size_t size, unsigned flags);
int cuMemFreeHost(void* data);
int cuMemHostRegister_v2(void* data, std::size_t size, unsigned flags);
int cuMemHostUnregister(void* data);
int cuPointerGetAttribute(void* value, int attribute, CUdeviceptr address);

int cuMemcpyHtoD_v2(CUdeviceptr to, const void* from, std::size_t size);
int cuMemcpyDtoH_v2(void* to, CUdeviceptr from, std::size_t size);
int cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, std::size_t size);
int cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void* from, std::size_t size, CUstream stream);
int cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, std::size_t size, CUstream stream);
int cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, std::size_t size, CUstream stream);
int cuMemcpyPeer(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context,
                 std::size_t size);
int cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                      CUcontext from_context, std::size_t size, CUstream stream);
int cuMemsetD8_v2(CUdeviceptr to, unsigned char value, std::size_t count);
int cuMemsetD16_v2(CUdeviceptr to, unsigned short value, std::size_t count);
int cuMemsetD32_v2(CUdeviceptr to, unsigned value, std::size_t count);
int cuMemsetD8Async(CUdeviceptr to, unsigned char value, std::size_t count, CUstream stream);
int cuMemsetD16Async(CUdeviceptr to, unsigned short value, std::size_t count, CUstream stream);
int cuMemsetD32Async(CUdeviceptr to, unsigned value, std::size_t count, CUstream stream);

int cuModuleLoadData(CUmodule* module, const void* image);
int cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned option_count, int* options,
                       void** values);
int cuModuleUnload(CUmodule module);
int cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name);
int cuModuleGetGlobal_v2(CUdeviceptr* address, std::size_t* size, CUmodule module,
                         const char* name);
int cuFuncGetAttribute(int* value, int attribute, CUfunction function);
int cuFuncSetAttribute(CUfunction function, int attribute, int value);
int cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   CUstream stream, void** parameters, void** extra);

int cuStreamCreate(CUstream* stream, unsigned flags);
int cuStreamDestroy_v2(CUstream stream);
int cuStreamQuery(CUstream stream);
int cuStreamSynchronize(CUstream stream);
int cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags);
int cuEventCreate(CUevent* event, unsigned flags);
int cuEventDestroy_v2(CUevent event);
int cuEventRecord(CUevent event, CUstream stream);
int cuEventQuery(CUevent event);
int cuEventSynchronize(CUevent event);
int cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end);
int cuEventElapsedTime_v2(float* milliseconds, CUevent start, CUevent end);

int cuStreamBeginCapture_v2(CUstream stream, int mode);
int cuStreamIsCapturing(CUstream stream, int* status);
int cuStreamEndCapture(CUstream stream, CUgraph* graph);
int cuGraphCreate(CUgraph* graph, unsigned flags);
int cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                         std::size_t after_count, const CudaKernelNode* kernel);
int cuGraphDestroy(CUgraph graph);
int cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long flags);
int cuGraphExecDestroy(CUgraphExec executable);
int cuGraphLaunch(CUgraphExec executable, CUstream stream);
}
#pragma GCC visibility pop
