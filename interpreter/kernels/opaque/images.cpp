// Decodes image files. The large codecs are opened when an image first needs them, so that a
// program that decodes none neither loads them nor needs them installed.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <future>
#include <limits>
#include <string_view>
#include <thread>

#include <dlfcn.h>
#include <turbojpeg.h>
#include <webp/decode.h>

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_NO_FAILURE_STRINGS
#define STBI_ONLY_PNG
#define STBI_ONLY_BMP
#include <stb/stb_image.h>

#include "interpreter/kernels/opaque/strings.h"
#include "support/machine/memory_limit.h"

namespace brz::kernels {
namespace {

using namespace std::string_view_literals;

/// Red, green and blue, or nothing for a damaged file.
using Image = std::optional<Tensor>;

constexpr int kChannels = 3;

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

const uint8_t* bytes_of(std::string_view file) {
  return reinterpret_cast<const uint8_t*>(file.data());
}

Tensor allocate_image(int64_t height, int64_t width) {
  return Tensor::allocate(DType::u8, {height, width, kChannels});
}

Image decode_jpeg(std::string_view file) {
  static const Codec codec("libturbojpeg.so.0", "libturbojpeg0");
  const std::unique_ptr<void, int (*)(void*)> decoder(BRAZE_FIND(codec, tjInitDecompress)(),
                                                      BRAZE_FIND(codec, tjDestroy));
  int width = 0;
  int height = 0;
  int sampling = 0;
  int colors = 0;
  if (BRAZE_FIND(codec, tjDecompressHeader3)(decoder.get(), bytes_of(file), file.size(), &width,
                                             &height, &sampling, &colors) != 0) {
    return std::nullopt;
  }
  if (colors == TJCS_CMYK || colors == TJCS_YCCK) {
    fail_unsupported("JPEG images in CMYK are not supported");
  }
  const Tensor image = allocate_image(height, width);
  const bool failed =
      BRAZE_FIND(codec, tjDecompress2)(decoder.get(), bytes_of(file), file.size(),
                                       image.elements<uint8_t>(), width, 0, height, TJPF_RGB,
                                       TJFLAG_STOPONWARNING | TJFLAG_LIMITSCANS) != 0;
  return failed ? Image() : image;
}

Image decode_webp(std::string_view file) {
  static const Codec codec("libwebp.so.7", "libwebp7");
  WebPBitstreamFeatures features;
  if (BRAZE_FIND(codec, WebPGetFeaturesInternal)(bytes_of(file), file.size(), &features,
                                                 WEBP_DECODER_ABI_VERSION) != VP8_STATUS_OK) {
    return std::nullopt;
  }
  if (features.has_animation != 0) fail_unsupported("animated WebP images are not supported");
  const Tensor image = allocate_image(features.height, features.width);
  const uint8_t* pixels =
      BRAZE_FIND(codec, WebPDecodeRGBInto)(bytes_of(file), file.size(), image.elements<uint8_t>(),
                                           image.bytes(), features.width * kChannels);
  return pixels == nullptr ? Image() : image;
}

Image decode_png_or_bmp(std::string_view file) {
  if (file.size() > std::numeric_limits<int>::max()) {
    fail_unsupported("PNG and BMP files of 2 GiB and more are not supported");
  }
  int width = 0;
  int height = 0;
  const std::shared_ptr<void> pixels(
      stbi_load_from_memory(bytes_of(file), static_cast<int>(file.size()), &width, &height, nullptr,
                            kChannels),
      stbi_image_free);
  if (!pixels) return std::nullopt;
  return Tensor::borrow(DType::u8, {height, width, kChannels}, pixels.get(), pixels);
}

/// stb would take the missing rows to be black.
bool is_whole_bmp(std::string_view file) {
  uint32_t stated_size = 0;
  if (file.size() < 2 + sizeof stated_size) return false;
  std::memcpy(&stated_size, file.data() + 2, sizeof stated_size);
  return stated_size <= file.size();
}

/// Removes a number from the front of a portable anymap, with the space and the comments before
/// it. Negative if there is none.
int64_t take_number(std::string_view& text, int most_digits) {
  const auto drop = [&](size_t count) { text.remove_prefix(std::min(count, text.size())); };
  for (drop(text.find_first_not_of(" \t\n\v\f\r")); text.starts_with('#');
       drop(text.find_first_not_of(" \t\n\v\f\r"))) {
    drop(text.find_first_of("\r\n"));
  }
  int64_t number = -1;
  for (; most_digits-- > 0 && !text.empty() && text[0] >= '0' && text[0] <= '9'; drop(1)) {
    number = (std::max<int64_t>(number, 0) * 10) + (text[0] - '0');
  }
  return number;
}

/// P1 to P3 are bits, greys and colors as decimal numbers; P4 to P6 are the same in binary.
Image decode_anymap(std::string_view file) {
  constexpr int kDigits = 9;
  const int kind = file[1] - '1';
  const bool is_bitmap = kind % 3 == 0;
  const int64_t samples = kind % 3 == 2 ? kChannels : 1;
  file.remove_prefix(2);
  const int64_t width = take_number(file, kDigits);
  const int64_t height = take_number(file, kDigits);
  const int64_t white = is_bitmap ? 1 : take_number(file, kDigits);
  if (std::min({width, height, white}) < 1 || width * height / 8 > std::ssize(file)) return {};
  const auto byte_at = [&](int64_t position) -> int64_t {
    return position + 1 < std::ssize(file) ? bytes_of(file)[position + 1] : -1;
  };
  const auto sample_at = [&](int64_t i) -> int64_t {
    if (kind < 3) return take_number(file, is_bitmap ? 1 : kDigits);
    if (!is_bitmap) return white < 256 ? byte_at(i) : (byte_at(2 * i) * 256) | byte_at(2 * i + 1);
    const int64_t eight = byte_at((i / width * ((width + 7) / 8)) + (i % width / 8));
    return eight < 0 ? eight : (eight >> (7 - i % width % 8)) & 1;
  };
  Tensor image = allocate_image(height, width);
  for (int64_t i = 0; i < height * width * samples; ++i) {
    const int64_t sample = sample_at(i);
    if (sample < 0 || sample > white) return std::nullopt;
    const int64_t level = ((is_bitmap ? 1 - sample : sample) * 255 + white / 2) / white;
    std::fill_n(image.elements<uint8_t>() + (i * kChannels / samples), kChannels / samples, level);
  }
  return image;
}

Image decode(std::string_view file) {
  if (file.starts_with("\xFF\xD8\xFF")) return decode_jpeg(file);
  if (file.starts_with("\x89PNG")) return decode_png_or_bmp(file);
  if (file.starts_with("BM")) return is_whole_bmp(file) ? decode_png_or_bmp(file) : Image();
  if (file.starts_with("RIFF")) return decode_webp(file);
  if (file.size() > 2 && file[0] == 'P' && file[1] >= '1' && file[1] <= '6') {
    return decode_anymap(file);
  }
  constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kRefused = {{
      {"II*\0"sv, "TIFF"},
      {"MM\0*"sv, "TIFF"},
      {"\0\0\0\x0CjP  "sv, "JPEG 2000"},
      {"\xFF\x4F\xFF\x51", "JPEG 2000"},
      {"GIF8", "GIF"},
  }};
  for (const auto& [magic, name] : kRefused) {
    if (!file.starts_with(magic)) continue;
    fail_unsupported("{} images are not supported; Braze reads JPEG, PNG, WebP, BMP and PNM", name);
  }
  return std::nullopt;
}

/// The codecs cannot be interrupted, and a small file may hold a huge image. So they work on a
/// thread of their own, which a run that has to end leaves behind.
Image decode_in_time(std::string file, RunContext& context) {
  constexpr std::chrono::milliseconds kPollInterval{10};
  MemoryLimit* const current = MemoryLimit::current();
  const auto limit = current != nullptr ? current->shared_from_this() : nullptr;
  std::packaged_task<Image()> task([file = std::move(file), limit] {
    const MemoryLimit::Scope scope(limit.get());
    return decode(file);
  });
  std::future<Image> image = task.get_future();
  std::thread thread(std::move(task));
  try {
    while (image.wait_for(kPollInterval) != std::future_status::ready) context.poll();
  } catch (...) {
    thread.detach();
    throw;
  }
  thread.join();
  return image.get();
}

}  // namespace

Tensor image_decode(const Call& call) {
  const Tensor& file = call.operand(0);
  Tensor image =
      decode_in_time({file.elements<char>(), static_cast<size_t>(file.count())}, call.context)
          .value_or(allocate_image(0, 0));
  call.sizes.set(call.node.defines[0], image.dims()[0]);
  call.sizes.set(call.node.defines[1], image.dims()[1]);
  return image;
}

}  // namespace brz::kernels
