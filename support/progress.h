#pragma once

#include <functional>
#include <string_view>
#include <utility>

namespace brz {

/// Tells a listener, which may be empty, what is being done; and at its end, that nothing is.
class Progress {
 public:
  using Listener = std::function<void(std::string_view)>;

  explicit Progress(Listener listener) : listener_(std::move(listener)) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { tell(""); }

  void tell(std::string_view work) const {
    if (listener_) listener_(work);
  }

 private:
  Listener listener_;
};

}  // namespace brz
