// PNG files, through stb.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_NO_FAILURE_STRINGS
#define STBI_ONLY_PNG
#define STBI_ONLY_BMP
#include <stb/stb_image.h>

#include "interpreter/kernels/opaque/images/codecs.h"

namespace brz::kernels {
namespace {

Image load(std::string_view file, int channels, DType dtype) {
  if (file.size() > std::numeric_limits<int>::max()) {
    fail_unsupported("PNG and BMP files of 2 GiB and more are not supported");
  }
  const int size = static_cast<int>(file.size());
  int width = 0;
  int height = 0;
  const std::shared_ptr<void> pixels(
      dtype == DType::u8
          ? static_cast<void*>(
                stbi_load_from_memory(bytes_of(file), size, &width, &height, nullptr, channels))
          : stbi_load_16_from_memory(bytes_of(file), size, &width, &height, nullptr, channels),
      stbi_image_free);
  if (!pixels) return std::nullopt;
  return Tensor::borrow(dtype, {1, height, width, channels}, pixels.get(), pixels);
}

uint32_t big_endian(std::string_view bytes) {
  return __builtin_bswap32(little_endian(bytes, 0, 4));
}

uint32_t checksum(std::string_view bytes) {
  static constexpr auto kRemainders = [] {
    std::array<uint32_t, 256> table{};
    for (uint32_t byte = 0; byte < table.size(); ++byte) {
      table[byte] = byte;
      for (int bit = 0; bit < 8; ++bit)
        table[byte] = (table[byte] >> 1U) ^ ((table[byte] & 1U) * 0xEDB88320);
    }
    return table;
  }();
  uint32_t sum = ~0U;
  for (const char byte : bytes) sum = (sum >> 8U) ^ kRemainders[(sum ^ byte) & 0xFFU];
  return ~sum;
}

/// What stb does not tell.
struct Chunks {
  int bits = 0;
  int channels = 0;
  bool has_colors = false;
  bool has_alpha = false;  // or a transparent color
  double gamma = 1;
};

/// Nothing if a chunk that matters is damaged, which stb would not notice.
std::optional<Chunks> read_chunks(std::string_view file) {
  constexpr size_t kFrameBytes = 12;
  constexpr double kSrgbGamma = 0.45455;
  Chunks chunks;
  bool has_palette = false;
  bool is_srgb = false;
  file.remove_prefix(std::min<size_t>(8, file.size()));
  while (file.size() >= kFrameBytes && big_endian(file) <= file.size() - kFrameBytes) {
    const std::string_view name = file.substr(4, 4);
    const std::string_view data = file.substr(8, big_endian(file));
    const bool is_sound =
        checksum(file.substr(4, data.size() + 4)) == big_endian(file.substr(8 + data.size()));
    file.remove_prefix(kFrameBytes + data.size());
    if (!is_sound && name[0] < 'a') return std::nullopt;
    if (!is_sound) continue;
    if (name == "IHDR" && data.size() > 9) {
      const uint8_t type = bytes_of(data)[9];
      has_palette = (type & 1U) != 0;
      chunks = {
          .bits = bytes_of(data)[8], .has_colors = (type & 2U) != 0, .has_alpha = (type & 4U) != 0};
      chunks.channels = (chunks.has_colors ? kColors : 1) + (chunks.has_alpha ? 1 : 0);
    }
    if (name == "tRNS") chunks.has_alpha = true;
    if (name == "tRNS" && has_palette) chunks.channels = 4;
    if (name == "gAMA" && data.size() == 4 && big_endian(data) != 0)
      chunks.gamma = big_endian(data) / 1e5;
    is_srgb = is_srgb || name == "sRGB";
    if (is_srgb) chunks.gamma = kSrgbGamma;
    if (name == "IEND") return chunks;
  }
  return std::nullopt;
}

/// libpng's greys. If the file states a gamma, they are mixed from intensities of light.
template <class Sample>
Tensor greys_of(const Tensor& colors, double gamma) {
  constexpr std::array<uint32_t, kColors> kWeights = {9797, 19234, 3737};  // in 32768ths
  constexpr int kWhite = std::numeric_limits<Sample>::max();
  const bool is_linear = std::abs(gamma - 1) <= 0.05;
  const auto curve = [&](double power) {
    std::vector<Sample> table(kWhite + 1);
    for (int level = 0; level <= kWhite; ++level)
      table[level] =
          is_linear ? level : std::lround(kWhite * std::pow(1.0 * level / kWhite, power));
    return table;
  };
  const std::vector<Sample> to_light = curve(1 / gamma);
  const std::vector<Sample> from_light = curve(gamma);
  Tensor greys = allocate_image(colors.dims()[1], colors.dims()[2], 1, colors.dtype());
  for (int64_t i = 0; i < greys.count(); ++i) {
    const Sample* pixel = colors.elements<Sample>() + i * kColors;
    uint32_t sum = is_linear && sizeof(Sample) == 1 ? 0 : 1U << 14U;
    for (int color = 0; color < kColors; ++color) sum += kWeights[color] * to_light[pixel[color]];
    greys.elements<Sample>()[i] =
        pixel[0] == pixel[1] && pixel[1] == pixel[2] ? pixel[0] : from_light[sum >> 15U];
  }
  return greys;
}

/// Between u8 and u16.
Tensor with_depth(const Tensor& image, DType dtype) {
  if (image.dtype() == dtype) return image;
  Tensor result = Tensor::allocate(dtype, image.dims());
  for (int64_t i = 0; i < image.count(); ++i) {
    if (dtype == DType::u8) {
      result.elements<uint8_t>()[i] = image.elements<uint16_t>()[i] >> 8U;
    } else {
      result.elements<uint16_t>()[i] = image.elements<uint8_t>()[i] * 257;
    }
  }
  return result;
}

}  // namespace

Image decode_png_or_bmp_colors(std::string_view file) {
  // stb would take the missing rows of a BMP to be black.
  if (file.starts_with("BM") && (file.size() < 6 || little_endian(file, 2, 4) > std::ssize(file)))
    return std::nullopt;
  return load(file, kColors, DType::u8);
}

Image decode_png(std::string_view file, const ImageRequest& request) {
  const std::optional<Chunks> chunks = read_chunks(file);
  if (!chunks) return std::nullopt;
  const int channels =
      request.channels != 0 ? static_cast<int>(request.channels) : chunks->channels;
  const bool mixes = channels == 1 && chunks->has_colors;
  const bool is_wide = chunks->bits == 16;
  const Image loaded = load(file, mixes ? kColors : channels, is_wide ? DType::u16 : DType::u8);
  if (!loaded) return std::nullopt;
  Tensor image = *loaded;
  if (mixes) image = (is_wide ? greys_of<uint16_t> : greys_of<uint8_t>)(image, chunks->gamma);
  if (channels == 4 && !chunks->has_alpha && chunks->bits < 8) {
    // TensorFlow's opaque is the largest number that the file's samples can hold.
    for (int64_t i = 3; i < image.count(); i += 4)
      image.elements<uint8_t>()[i] = (1U << chunks->bits) - 1;
  }
  return with_depth(image, request.samples == DType::u8 ? DType::u8 : DType::u16);
}

}  // namespace brz::kernels
