#include <algorithm>

#include <turbojpeg.h>

#include "interpreter/kernels/opaque/images/codecs.h"

namespace brz::kernels {
namespace {

const Codec& codec() {
  static const Codec opened("libturbojpeg.so.0", "libturbojpeg0");
  return opened;
}

class JpegFile {
 public:
  explicit JpegFile(std::string_view file) : file_(file) {
    int sampling = 0;
    is_flawless_ =
        BRAZE_FIND(codec(), tjDecompressHeader3)(decoder_.get(), bytes_of(file), file.size(),
                                                 &width_, &height_, &sampling, &colors_) == 0;
  }

  bool has_header() const { return width_ > 0 && height_ > 0; }
  /// So far.
  bool is_flawless() const { return is_flawless_; }
  bool has_inks() const { return colors_ == TJCS_CMYK || colors_ == TJCS_YCCK; }
  int64_t components() const { return has_inks() ? 4 : (colors_ == TJCS_GRAY ? 1 : kColors); }
  Tensor header_only() const {
    return Tensor::allocate(DType::u8, {0, height_, width_, components()});
  }

  /// A flaw that the decoder can pass over gives an image, unless the flags say otherwise.
  Image decode(int format, int flags, int shrink = 0) {
    const int width = ((width_ - 1) >> shrink) + 1;
    const int height = ((height_ - 1) >> shrink) + 1;
    const Tensor image = allocate_image(height, width, tjPixelSize[format]);
    // After a warning, an error is reported as one more warning, and leaves pixels unset.
    std::fill_n(image.elements<uint8_t>(), image.count(), 0);
    is_flawless_ = BRAZE_FIND(codec(), tjDecompress2)(decoder_.get(), bytes_of(file_), file_.size(),
                                                      image.elements<uint8_t>(), width, 0, height,
                                                      format, flags | TJFLAG_LIMITSCANS) == 0;
    return is_flawless_ || has_only_warned() ? image : Image();
  }

 private:
  bool has_only_warned() const {
    const std::string_view message = BRAZE_FIND(codec(), tjGetErrorStr2)(decoder_.get());
    for (const char* warning : {"Corrupt JPEG data", "Premature end", "Warning", "Unknown Adobe",
                                "Invalid SOS parameters", "Inconsistent progression"}) {
      if (message.starts_with(warning)) return true;
    }
    return false;
  }

  std::string_view file_;
  std::unique_ptr<void, int (*)(void*)> decoder_{BRAZE_FIND(codec(), tjInitDecompress)(),
                                                 BRAZE_FIND(codec(), tjDestroy)};
  int width_ = 0;
  int height_ = 0;
  int colors_ = 0;
  bool is_flawless_;
};

/// Whether no marker ends the image after the start of its last scan.
bool is_cut_short(std::string_view file) {
  return file.find("\xFF\xD9", file.rfind("\xFF\xDA")) == std::string_view::npos;
}

/// Files with Adobe's marker store the light that each ink leaves, and others the ink.
Tensor colors_of_inks(const Tensor& inks, std::string_view file) {
  const size_t name = file.find("Adobe", file.find("\xFF\xEE"));
  const int flip =
      name != std::string_view::npos && file.substr(name - 4, 2) == "\xFF\xEE" ? 0 : 255;
  Tensor image = allocate_image(inks.dims()[1], inks.dims()[2], kColors);
  for (int64_t i = 0; i < image.count(); ++i) {
    const uint8_t* pixel = inks.elements<uint8_t>() + (i / kColors * 4);
    image.elements<uint8_t>()[i] = (pixel[i % kColors] ^ flip) * (pixel[3] ^ flip) / 255;
  }
  return image;
}

}  // namespace

Image decode_flawless_jpeg(std::string_view file) {
  JpegFile jpeg(file);
  if (!jpeg.is_flawless()) return std::nullopt;
  if (jpeg.has_inks()) fail_unsupported("JPEG images in CMYK are not supported");
  const Image image = jpeg.decode(TJPF_RGB, TJFLAG_STOPONWARNING);
  return jpeg.is_flawless() ? image : Image();
}

Image decode_jpeg(std::string_view file, const ImageRequest& request) {
  JpegFile jpeg(file);
  if (!jpeg.has_header()) return std::nullopt;
  if (request.frames == "none") return jpeg.header_only();
  const int64_t channels =
      request.channels != 0 ? request.channels : std::min<int64_t>(jpeg.components(), kColors);
  if (channels == 4 || (channels == 1 && jpeg.has_inks())) refuse_channels("JPEG", channels);
  const int format = jpeg.has_inks() ? TJPF_CMYK : (channels == 1 ? TJPF_GRAY : TJPF_RGB);
  const int flags = (request.fast_dct ? TJFLAG_FASTDCT : TJFLAG_ACCURATEDCT) |
                    (request.fast_upsampling ? TJFLAG_FASTUPSAMPLE : 0);
  const Image image = jpeg.decode(format, flags, static_cast<int>(request.shrink));
  if (!image || (!jpeg.is_flawless() && !request.recovers && is_cut_short(file)))
    return std::nullopt;
  return jpeg.has_inks() ? colors_of_inks(*image, file) : image;
}

}  // namespace brz::kernels
