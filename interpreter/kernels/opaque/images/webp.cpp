#include <webp/decode.h>

#include "interpreter/kernels/opaque/images/codecs.h"

namespace brz::kernels {

Image decode_webp(std::string_view file, int64_t channels) {
  static const Codec codec("libwebp.so.7", "libwebp7");
  WebPBitstreamFeatures features;
  if (BRAZE_FIND(codec, WebPGetFeaturesInternal)(bytes_of(file), file.size(), &features,
                                                 WEBP_DECODER_ABI_VERSION) != VP8_STATUS_OK) {
    return std::nullopt;
  }
  if (features.has_animation != 0) fail_unsupported("animated WebP images are not supported");
  if (channels == 0) channels = kColors + (features.has_alpha != 0 ? 1 : 0);
  const Tensor image = allocate_image(features.height, features.width, channels);
  const auto decode = channels == kColors ? BRAZE_FIND(codec, WebPDecodeRGBInto)
                                          : BRAZE_FIND(codec, WebPDecodeRGBAInto);
  const uint8_t* pixels = decode(bytes_of(file), file.size(), image.elements<uint8_t>(),
                                 image.bytes(), static_cast<int>(features.width * channels));
  return pixels == nullptr ? Image() : image;
}

}  // namespace brz::kernels
