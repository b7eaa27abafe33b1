// A program may have told its threads to flush tiny floats to zero, or to round another way. Any
// library that was linked with -ffast-math does so when it is loaded.
#pragma once

#include <cfenv>

namespace brz {

/// While it lives, this thread computes as IEEE 754 says, and no float operation traps.
class DefaultFloatModes {
 public:
  DefaultFloatModes() {
    fegetmode(&callers_);
    fesetmode(FE_DFL_MODE);
  }
  DefaultFloatModes(const DefaultFloatModes&) = delete;
  DefaultFloatModes& operator=(const DefaultFloatModes&) = delete;
  ~DefaultFloatModes() { fesetmode(&callers_); }

 private:
  femode_t callers_{};
};

}  // namespace brz
