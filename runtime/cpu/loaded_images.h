// Makes machine code runnable.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "runtime/executable.h"

namespace brz {

/// Images in one mapping that can be read and executed, and is never writable once it can run.
class LoadedImages {
 public:
  explicit LoadedImages(std::span<const HostImage* const> images);
  LoadedImages(const LoadedImages&) = delete;
  LoadedImages& operator=(const LoadedImages&) = delete;
  ~LoadedImages();

  /// The function of the image at that position, or null if the image is empty or loading failed.
  void* function(size_t image) const { return functions_[image]; }
  /// Why the system gave no executable memory; empty if it did.
  const std::string& failure() const { return failure_; }

 private:
  void* mapping_ = nullptr;
  size_t bytes_ = 0;
  std::vector<void*> functions_;
  std::string failure_;
};

}  // namespace brz
