#include <algorithm>

#include "interpreter/kernels/opaque/images/codecs.h"

namespace brz::kernels {
namespace {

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

}  // namespace

/// P1 to P3 are bits, greys and colors as decimal numbers; P4 to P6 are the same in binary.
Image decode_anymap(std::string_view file) {
  constexpr int kDigits = 9;
  const int kind = file[1] - '1';
  const bool is_bitmap = kind % 3 == 0;
  const int64_t samples = kind % 3 == 2 ? kColors : 1;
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
  Tensor image = allocate_image(height, width, kColors);
  for (int64_t i = 0; i < height * width * samples; ++i) {
    const int64_t sample = sample_at(i);
    if (sample < 0 || sample > white) return std::nullopt;
    const int64_t level = ((is_bitmap ? 1 - sample : sample) * 255 + white / 2) / white;
    std::fill_n(image.elements<uint8_t>() + (i * kColors / samples), kColors / samples, level);
  }
  return image;
}

}  // namespace brz::kernels
