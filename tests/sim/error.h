// The driver's result codes, and the exception that carries one to the API's boundary.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>

namespace sim {

enum Result : int {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  not_initialized = 3,
  deinitialized = 4,
  stub_library = 34,
  no_device = 100,
  invalid_device = 101,
  invalid_image = 200,
  invalid_context = 201,
  no_binary_for_gpu = 209,
  peer_access_unsupported = 217,
  invalid_ptx = 218,
  unsupported_ptx_version = 222,
  invalid_handle = 400,
  illegal_state = 401,
  not_found = 500,
  not_ready = 600,
  illegal_address = 700,
  launch_out_of_resources = 701,
  launch_timeout = 702,
  peer_access_already_enabled = 704,
  context_is_destroyed = 709,
  host_memory_already_registered = 712,
  host_memory_not_registered = 713,
  illegal_instruction = 715,
  misaligned_address = 716,
  invalid_address_space = 717,
  invalid_pc = 718,
  launch_failed = 719,
  not_supported = 801,
  capture_unsupported = 900,
  capture_invalidated = 901,
  capture_merge = 902,
  capture_unmatched = 903,
  capture_unjoined = 904,
  capture_isolation = 905,
  capture_implicit = 906,
  captured_event = 907,
  capture_wrong_thread = 908,
};

bool is_sticky(int code);

// Null for a code that does not exist.
const char* name_of_result(int code);
const char* description_of_result(int code);

struct Error {
  int code;
  std::string violation;  // empty when the caller did nothing wrong
  int lane = -1;          // of the faulting thread, inside a kernel
};

// A part of a message. It refers to strings, so it lives no longer than one call.
class Piece {
 public:
  Piece(const char* words) : words_(words) {}
  Piece(std::string_view words) : words_(words) {}
  Piece(const std::string& words) : words_(words) {}
  template <class T, class = std::enable_if_t<std::is_integral_v<T>>>
  Piece(T number) : number_(number), base_(10) {}

  static Piece hex(std::uint64_t number) {
    Piece piece(number);
    piece.base_ = 16;
    return piece;
  }

  void append_to(std::string& message) const;

 private:
  std::string_view words_;
  std::int64_t number_ = 0;
  int base_ = 0;
};

using Message = std::initializer_list<Piece>;

std::string text(Message message);
[[noreturn]] void violate(int code, Message message);
[[noreturn]] void violate_in_lane(int lane, int code, Message message);

// Fails the call without blaming the caller.
[[noreturn]] void decline(int code);

}  // namespace sim
