#include <cstdlib>

#include "interpreter/kernels/opaque/images/codecs.h"

namespace brz::kernels {

/// Like TensorFlow, this takes a pixel of one byte for a grey, whatever the palette says.
Image decode_bmp(std::string_view file, int64_t channels) {
  constexpr size_t kHeaderBytes = 34;
  if (file.size() < kHeaderBytes) return std::nullopt;
  const int64_t start = little_endian(file, 10, 4);
  const int64_t width = static_cast<int32_t>(little_endian(file, 18, 4));
  const int64_t upward_rows = static_cast<int32_t>(little_endian(file, 22, 4));
  const int64_t height = std::abs(upward_rows);
  const int64_t bits = little_endian(file, 28, 2);
  const int64_t compression = little_endian(file, 30, 4);
  if ((bits != 8 && bits != 24 && bits != 32) || compression == 1)
    fail_invalid("a BMP file must have 8, 24 or 32 bits for each pixel, without compression");
  const int64_t stored = bits / 8;
  if (channels == 1) refuse_channels("BMP", channels);
  if (channels == 0) channels = stored;
  const int64_t row_bytes = (width * stored + 3) / 4 * 4;
  if (width <= 0 || height == 0 ||
      (std::ssize(file) - start + row_bytes - width * stored) / row_bytes < height)
    return std::nullopt;
  Tensor image = allocate_image(height, width, channels);
  auto* next = image.elements<uint8_t>();
  for (int64_t row = 0; row < height; ++row) {
    const uint8_t* pixel =
        bytes_of(file) + start + (upward_rows > 0 ? height - 1 - row : row) * row_bytes;
    for (int64_t column = 0; column < width; ++column, pixel += stored) {
      for (int64_t color = 0; color < std::min<int64_t>(channels, kColors); ++color)
        *next++ = pixel[stored == 1 ? 0 : 2 - color];
      if (channels == 4) *next++ = stored == 4 ? pixel[3] : 255;
    }
  }
  return image;
}

}  // namespace brz::kernels
