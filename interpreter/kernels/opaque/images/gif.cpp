// GIF files, composed as TensorFlow does: each frame is drawn over the last, whatever it says about
// its disposal. stb obeys that, and does not notice a file that is cut short.
#include <algorithm>
#include <bit>

#include "interpreter/kernels/opaque/images/codecs.h"

namespace brz::kernels {
namespace {

struct Frame {
  int64_t left;
  int64_t top;
  int64_t width;
  int64_t height;
  bool is_interlaced;
  int transparent;  // an index, or -1
  std::string_view palette;
  int index_bits;
  std::string codes;
};

[[noreturn]] void fail_damaged() { fail_invalid("the GIF file is damaged"); }

class FrameReader {
 public:
  explicit FrameReader(std::string_view file) : rest_(file) {}

  std::vector<Frame> read() {
    constexpr int kGraphicControl = 0xF9;
    const std::string_view shared_palette = take_palette(bytes_of(take(13))[10]);
    std::vector<Frame> frames;
    int transparent = -1;
    for (char kind = take(1)[0]; kind != ';'; kind = take(1)[0]) {
      if (kind == '!') {
        const bool controls = take_number(1) == kGraphicControl;
        const std::string data = take_blocks();
        if (controls && data.size() == 4) transparent = (data[0] & 1) != 0 ? bytes_of(data)[3] : -1;
        continue;
      }
      if (kind != ',') fail_damaged();
      Frame frame{take_number(2), take_number(2), take_number(2), take_number(2)};
      const int flags = take_number(1);
      frame.is_interlaced = (flags & 0x40) != 0;
      frame.transparent = std::exchange(transparent, -1);
      frame.palette = take_palette(flags);
      if (frame.palette.empty()) frame.palette = shared_palette;
      frame.index_bits = take_number(1);
      frame.codes = take_blocks();
      frames.push_back(std::move(frame));
    }
    return frames;
  }

 private:
  std::string_view take(size_t count) {
    if (count > rest_.size()) fail_damaged();
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  int take_number(size_t bytes) { return static_cast<int>(little_endian(take(bytes), 0, bytes)); }

  std::string_view take_palette(int flags) {
    return take((flags & 0x80) != 0 ? 6U << (flags & 7) : 0);
  }

  std::string take_blocks() {
    std::string data;
    while (const int length = take_number(1)) data += take(length);
    return data;
  }

  std::string_view rest_;
};

/// Undoes the LZW compression. A code stands for a run of the indices that have been written.
Tensor indices_of(const Frame& frame) {
  constexpr int kMostBits = 12;
  if (frame.index_bits < 1 || frame.index_bits > 8) fail_damaged();
  Tensor indices = Tensor::allocate(DType::u8, {frame.height, frame.width});
  auto* const out = indices.elements<uint8_t>();
  const int64_t clear = 1 << frame.index_bits;
  struct Run {
    int64_t start;
    int64_t length;
  };
  std::vector<Run> runs;  // of the codes from clear + 2 on; each ends with the index after it
  int64_t position = 0;   // in bits
  for (int64_t written = 0; written < indices.count();) {
    const int bits = std::min<int>(std::bit_width<uint64_t>(clear + 1 + runs.size()), kMostBits);
    if (position + bits > 8 * std::ssize(frame.codes)) fail_damaged();
    const int64_t window = little_endian(frame.codes, position / 8, (position % 8 + bits + 7) / 8);
    const int64_t code = (window >> (position % 8)) & ((1 << bits) - 1);
    position += bits;
    if (code == clear) {
      runs.clear();
      continue;
    }
    if (code == clear + 1 || code >= clear + 2 + std::ssize(runs)) fail_damaged();
    const int64_t start = written;
    if (code < clear) {
      out[written++] = code;
    } else {
      const Run run = runs[code - clear - 2];
      for (int64_t i = 0; i < run.length && written < indices.count(); ++i)
        out[written++] = out[run.start + i];
    }
    if (clear + 2 + runs.size() < 1U << kMostBits) runs.push_back({start, written - start + 1});
  }
  return indices;
}

/// The rows of the frame, in the order in which they are stored.
Ints rows_of(const Frame& frame) {
  if (!frame.is_interlaced) return all_axes(frame.height);
  Ints rows;
  for (const auto& [first, step] : {std::pair(0, 8), {4, 8}, {2, 4}, {1, 2}}) {
    for (int64_t row = first; row < frame.height; row += step) rows.push_back(row);
  }
  return rows;
}

void draw(const Frame& frame, int64_t height, int64_t width, uint8_t* canvas) {
  const Tensor indices = indices_of(frame);
  const uint8_t* index = indices.elements<uint8_t>();
  for (const int64_t row : rows_of(frame)) {
    const int64_t y = frame.top + row;
    for (int64_t x = frame.left; x < frame.left + frame.width; ++x, ++index) {
      if (y >= height || x >= width || *index == frame.transparent) continue;
      const int64_t color = int64_t{*index} * kColors;
      if (color >= std::ssize(frame.palette)) fail_damaged();
      std::copy_n(bytes_of(frame.palette) + color, kColors, canvas + (y * width + x) * kColors);
    }
  }
}

}  // namespace

Image decode_gif(std::string_view file, bool first_only) {
  std::vector<Frame> frames = FrameReader(file).read();
  if (frames.empty()) return std::nullopt;
  const int64_t height = std::ranges::max_element(frames, {}, &Frame::height)->height;
  const int64_t width = std::ranges::max_element(frames, {}, &Frame::width)->width;
  if (first_only) frames.resize(1);
  Tensor image = Tensor::allocate(DType::u8, {std::ssize(frames), height, width, kColors});
  const int64_t frame_bytes = height * width * kColors;
  auto* canvas = image.elements<uint8_t>();
  std::fill_n(canvas, frame_bytes, 0);
  for (const Frame& frame : frames) {
    draw(frame, height, width, canvas);
    if (&frame != &frames.back())
      canvas = std::copy_n(canvas, frame_bytes, canvas + frame_bytes) - frame_bytes;
  }
  return image;
}

}  // namespace brz::kernels
