// What Braze throws, apart from std::bad_alloc and whatever the caller's own callbacks throw.
#pragma once

#include <stdexcept>
#include <string>

#include "braze/export.h"

namespace braze {

enum class ErrorKind {
  invalid,       // a bad model, input or option, or one too large for the machine
  unsupported,   // a valid request for a feature that Braze lacks
  internal,      // a bug in Braze, or a failure to compile while fallback is off
  interrupted,   // the run timed out or was cancelled
  memory_limit,  // the session needs more than `SessionOptions::memory_limit`
};

class BRAZE_API Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message);
  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace braze
