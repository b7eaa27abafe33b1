#include "interpreter/kernels/opaque/images/image_decode.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <future>
#include <thread>

#include "interpreter/kernels/opaque/images/codecs.h"
#include "interpreter/kernels/poller.h"
#include "support/machine/memory_limit.h"

namespace brz::kernels {
namespace {

using namespace std::string_view_literals;

/// Red, green and blue, for a node without attributes.
Image decode_colors(std::string_view file) {
  if (file.starts_with("\xFF\xD8\xFF")) return decode_flawless_jpeg(file);
  if (file.starts_with("\x89PNG") || file.starts_with("BM")) return decode_png_or_bmp_colors(file);
  if (file.starts_with("RIFF")) return decode_webp(file, kColors);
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

/// The image, which must have been decoded.
Tensor whole(const Image& image, std::string_view format) {
  if (!image) fail_invalid("the {} file is damaged", format);
  return *image;
}

Tensor decode_requested(std::string_view file, const ImageRequest& request) {
  if (file.starts_with("\xFF\xD8\xFF")) return whole(decode_jpeg(file, request), "JPEG");
  if (file.starts_with("\x89PNG")) return whole(decode_png(file, request), "PNG");
  if (file.starts_with("BM")) return whole(decode_bmp(file, request.channels), "BMP");
  const bool is_gif = file.starts_with("GIF8");
  if (!is_gif && !file.starts_with("RIFF")) {
    fail_invalid("the {} bytes are no JPEG, PNG, GIF, BMP or WebP file", file.size());
  }
  const std::string_view format = is_gif ? "GIF" : "WebP";
  if (request.frames == "still") {
    fail_unsupported(
        "a {} file would give the image another rank\n  decode it with expand_animations=False",
        format);
  }
  if (request.channels == 1 || (is_gif && request.channels == 4))
    refuse_channels(format, request.channels);
  const Tensor image = whole(
      is_gif ? decode_gif(file, request.frames == "first") : decode_webp(file, request.channels),
      format);
  if (request.frames == "only" && image.dims()[0] != 1)
    fail_invalid("the GIF file has {} frames, but one image is asked for", image.dims()[0]);
  return image;
}

/// Bytes become the upper half of a u16, and floats reach from 0 to 1.
Tensor with_samples(const Tensor& image, DType dtype, RunContext& context) {
  if (image.dtype() == dtype) return image;
  Tensor result = Tensor::allocate(dtype, image.dims());
  const bool is_wide = image.dtype() == DType::u16;
  const float scale = 1.0F / (is_wide ? 65535.0F : 255.0F);
  Poller(context).for_each(0, image.count(), [&](int64_t i) {
    const uint16_t sample = is_wide ? image.elements<uint16_t>()[i] : image.elements<uint8_t>()[i];
    if (dtype == DType::f32) {
      result.elements<float>()[i] = static_cast<float>(sample) * scale;
    } else {
      result.elements<uint16_t>()[i] = sample << 8U;
    }
  });
  return result;
}

/// The codecs cannot be interrupted, and a small file may hold a huge image. So they work on a
/// thread of their own, which a run that has to end leaves behind.
Image decode_in_time(std::string file, const ImageRequest& request, RunContext& context) {
  constexpr std::chrono::milliseconds kPollInterval{10};
  MemoryLimit* const current = MemoryLimit::current();
  const auto limit = current != nullptr ? current->shared_from_this() : nullptr;
  std::packaged_task<Image()> task([file = std::move(file), request, limit] {
    const MemoryLimit::Scope scope(limit.get());
    return request.frames.empty() ? decode_colors(file) : decode_requested(file, request);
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
  const Node& node = call.node;
  const ImageRequest request = {node.text("frames"),           call.result_dtype(),
                                node.integer("channels"),      node.integer("shrink"),
                                node.integer("fast_dct") != 0, node.integer("fast_upsampling") != 0,
                                node.integer("recovers") != 0};
  const Tensor& file = call.operand(0);
  const Tensor image = decode_in_time({file.elements<char>(), static_cast<size_t>(file.count())},
                                      request, call.context)
                           .value_or(allocate_image(0, 0, kColors));
  Ints dims = image.dims();
  if (request.frames.empty()) dims.erase(dims.begin());
  if (request.frames == "none") dims.front() = 0;
  for (size_t axis = 0; axis < node.defines.size(); ++axis)
    call.sizes.set(node.defines[axis], dims[axis]);
  if (request.frames == "none") return call.allocate_result();
  return with_samples(image, request.samples, call.context).reshaped(dims);
}

}  // namespace brz::kernels
