#include "tests/sim/error.h"

#include <charconv>

namespace sim {
namespace {

struct KnownResult {
  int code;
  const char* name;
  const char* description;
  bool sticky = false;
};

constexpr KnownResult known_results[] = {
    {0, "CUDA_SUCCESS", "no error"},
    {1, "CUDA_ERROR_INVALID_VALUE", "an argument is not valid"},
    {2, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    {3, "CUDA_ERROR_NOT_INITIALIZED", "the driver is not initialized"},
    {4, "CUDA_ERROR_DEINITIALIZED", "the process is exiting"},
    {34, "CUDA_ERROR_STUB_LIBRARY", "the driver is a stub"},
    {46, "CUDA_ERROR_DEVICE_UNAVAILABLE", "the device is busy"},
    {100, "CUDA_ERROR_NO_DEVICE", "there is no device"},
    {101, "CUDA_ERROR_INVALID_DEVICE", "there is no such device"},
    {200, "CUDA_ERROR_INVALID_IMAGE", "the module's image is not valid"},
    {201, "CUDA_ERROR_INVALID_CONTEXT", "the context is missing or wrong"},
    {209, "CUDA_ERROR_NO_BINARY_FOR_GPU", "the module is for another device"},
    {214, "CUDA_ERROR_ECC_UNCORRECTABLE", "memory is corrupt", true},
    {217, "CUDA_ERROR_PEER_ACCESS_UNSUPPORTED", "these devices cannot be peers"},
    {218, "CUDA_ERROR_INVALID_PTX", "the PTX does not compile"},
    {220, "CUDA_ERROR_NVLINK_UNCORRECTABLE", "a link between devices failed", true},
    {221, "CUDA_ERROR_JIT_COMPILER_NOT_FOUND", "the PTX compiler is missing"},
    {222, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION", "the PTX is newer than the driver"},
    {223, "CUDA_ERROR_JIT_COMPILATION_DISABLED", "the PTX compiler is turned off"},
    {226, "CUDA_ERROR_CONTAINED", "the device contained a fault", true},
    {400, "CUDA_ERROR_INVALID_HANDLE", "a handle is not valid"},
    {401, "CUDA_ERROR_ILLEGAL_STATE", "an object is in the wrong state"},
    {500, "CUDA_ERROR_NOT_FOUND", "there is no such symbol"},
    {600, "CUDA_ERROR_NOT_READY", "the work has not finished"},
    {700, "CUDA_ERROR_ILLEGAL_ADDRESS", "a kernel used an illegal address", true},
    {701, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", "the launch needs too many resources"},
    {702, "CUDA_ERROR_LAUNCH_TIMEOUT", "a kernel ran for too long", true},
    {704, "CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED", "peer access is on already"},
    {709, "CUDA_ERROR_CONTEXT_IS_DESTROYED", "the context was destroyed"},
    {710, "CUDA_ERROR_ASSERT", "an assertion in a kernel failed", true},
    {711, "CUDA_ERROR_TOO_MANY_PEERS", "the device has too many peers"},
    {712, "CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED", "the memory is pinned already"},
    {713, "CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED", "the memory was not registered"},
    {714, "CUDA_ERROR_HARDWARE_STACK_ERROR", "a kernel broke its stack", true},
    {715, "CUDA_ERROR_ILLEGAL_INSTRUCTION", "a kernel ran an illegal instruction", true},
    {716, "CUDA_ERROR_MISALIGNED_ADDRESS", "a kernel used a misaligned address", true},
    {717, "CUDA_ERROR_INVALID_ADDRESS_SPACE", "a kernel used the wrong address space", true},
    {718, "CUDA_ERROR_INVALID_PC", "a kernel jumped out of its code", true},
    {719, "CUDA_ERROR_LAUNCH_FAILED", "a kernel failed", true},
    {721, "CUDA_ERROR_TENSOR_MEMORY_LEAK", "a kernel leaked tensor memory", true},
    {801, "CUDA_ERROR_NOT_SUPPORTED", "the operation is not supported"},
    {803, "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", "the library does not match the kernel's driver"},
    {804, "CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE", "the device lacks forward compatibility"},
    {810, "CUDA_ERROR_MPS_CLIENT_TERMINATED", "the server ended this client", true},
    {900, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED", "this is not allowed during a capture"},
    {901, "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED", "an earlier error spoiled the capture"},
    {902, "CUDA_ERROR_STREAM_CAPTURE_MERGE", "two captures would merge"},
    {903, "CUDA_ERROR_STREAM_CAPTURE_UNMATCHED", "the capture began in another stream"},
    {904, "CUDA_ERROR_STREAM_CAPTURE_UNJOINED", "a fork of the capture was not joined"},
    {905, "CUDA_ERROR_STREAM_CAPTURE_ISOLATION", "a capture would wait for work outside it"},
    {906, "CUDA_ERROR_STREAM_CAPTURE_IMPLICIT", "the NULL stream would wait for a capture"},
    {907, "CUDA_ERROR_CAPTURED_EVENT", "the event was recorded in a capture"},
    {908, "CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD", "the capture began in another thread"},
    {911, "CUDA_ERROR_EXTERNAL_DEVICE", "an external device failed", true},
    {999, "CUDA_ERROR_UNKNOWN", "unknown error", true},
};

KnownResult look_up(int code) {
  for (const KnownResult& known : known_results) {
    if (known.code == code) return known;
  }
  return {code, nullptr, nullptr};
}

}  // namespace

bool is_sticky(int code) { return look_up(code).sticky; }
const char* name_of_result(int code) { return look_up(code).name; }
const char* description_of_result(int code) { return look_up(code).description; }

void Piece::append_to(std::string& message) const {
  char digits[24];
  if (base_ == 16) {
    const auto bits = static_cast<std::uint64_t>(number_);
    message.append("0x").append(digits, std::to_chars(digits, std::end(digits), bits, 16).ptr);
  } else if (base_ == 10) {
    message.append(digits, std::to_chars(digits, std::end(digits), number_).ptr);
  } else {
    message += words_;
  }
}

std::string text(Message message) {
  std::string joined;
  for (const Piece& piece : message) piece.append_to(joined);
  return joined;
}

void violate(int code, Message message) { throw Error{code, text(message)}; }
void violate_in_lane(int lane, int code, Message message) {
  throw Error{code, text(message), lane};
}
void decline(int code) { throw Error{code, {}}; }

}  // namespace sim
