// The decoders of each image format. The large codecs are opened when an image first needs them,
// so that a program that decodes none neither loads them nor needs them installed.
#pragma once

#include <optional>
#include <string_view>

#include <dlfcn.h>

#include "ir/string_ops.h"

namespace brz::kernels {

/// As [frames, height, width, channels], or nothing for a damaged file.
using Image = std::optional<Tensor>;

inline constexpr int kColors = 3;

// These give red, green and blue.
Image decode_flawless_jpeg(std::string_view file);
Image decode_png_or_bmp_colors(std::string_view file);
Image decode_anymap(std::string_view file);

// These give TensorFlow's values: bytes, or for a PNG u16 if wider samples are requested.
Image decode_jpeg(std::string_view file, const ImageRequest& request);
Image decode_png(std::string_view file, const ImageRequest& request);
Image decode_bmp(std::string_view file, int64_t channels);
Image decode_gif(std::string_view file, bool first_only);
Image decode_webp(std::string_view file, int64_t channels);

inline Tensor allocate_image(int64_t height, int64_t width, int64_t channels,
                             DType dtype = DType::u8) {
  return Tensor::allocate(dtype, {1, height, width, channels});
}

[[noreturn]] inline void refuse_channels(std::string_view format, int64_t channels) {
  fail_invalid("this {} file cannot be decoded with channels={}", format, channels);
}

/// A shared library, which stays loaded.
class Codec {
 public:
  Codec(const char* file, std::string_view package) : library_(dlopen(file, RTLD_NOW)) {
    if (library_ != nullptr) return;
    fail_unsupported("this image needs {}\n  install it; Debian's package is {}", file, package);
  }

  template <class Function>
  Function* find(const char* name) const {
    void* address = dlsym(library_, name);
    if (address == nullptr) fail_unsupported("the installed image library lacks {}", name);
    return reinterpret_cast<Function*>(address);
  }

 private:
  void* library_;
};

#define BRAZE_FIND(codec, function) (codec).find<decltype(function)>(#function)

inline const uint8_t* bytes_of(std::string_view file) {
  return reinterpret_cast<const uint8_t*>(file.data());
}

/// The unsigned number in `count` bytes from `start` on, of which the file must have all.
inline int64_t little_endian(std::string_view file, size_t start, size_t count) {
  int64_t number = 0;
  while (count-- > 0) number = number * 256 + bytes_of(file)[start + count];
  return number;
}

}  // namespace brz::kernels
