// Ops that decode images and numbers from strings of bytes.
#include <bit>

#include "formulas/formulas.h"
#include "formulas/ragged/texts.h"
#include "formulas/reductions.h"
#include "importers/tensorflow/rules.h"
#include "importers/tensorflow/scope.h"
#include "ir/string_ops.h"

namespace brz::tf {
namespace {

/// As in TensorFlow, the file's own format counts, and not the one that the op is named after.
Value decode_frames(const TfNode& node, std::string frames, int64_t channels) {
  const int64_t ratio = node.integer("ratio", 1);
  if (ratio > 8 || !std::has_single_bit<uint64_t>(ratio))
    fail_invalid("the ratio is {}, but must be 1, 2, 4 or 8", ratio);
  const DType samples = node.dtype("dtype", DType::u8);
  if (samples != DType::u8 && samples != DType::u16 && samples != DType::f32)
    fail_invalid("an image cannot be decoded as {}", samples);
  const ImageRequest request = {
      .frames = std::move(frames),
      .samples = samples,
      .channels = channels,
      .shrink = std::countr_zero<uint64_t>(ratio),
      .fast_dct =
          node.choice("dct_method", {"", "INTEGER_FAST", "INTEGER_ACCURATE"}) != "INTEGER_ACCURATE",
      .fast_upsampling = !node.flag("fancy_upscaling", true),
      .recovers = node.flag("try_recover_truncated")};
  return image_decode(string_bytes(node.input_of_rank(0, 0))[0], request);
}

Value decode_one(const TfNode& node, std::string frames) {
  const Value all = decode_frames(node, std::move(frames), node.integer("channels", 0));
  return reshape(all, row_shape(all));
}

Value decode_picture(const TfNode& node) { return decode_one(node, "only"); }

Value decode_any(const TfNode& node) {
  return decode_one(node, node.flag("expand_animations", true) ? "still" : "first");
}

Value decode_animation(const TfNode& node) {
  return node.scope().task().meets_still_images ? decode_one(node, "still")
                                                : decode_frames(node, "all", 3);
}

Value decode_and_crop(const TfNode& node) {
  const Shape window = node.shape_input(1);
  if (window.size() != 4) fail_invalid("{} must be 4 numbers", node.input_role(1));
  const Value image = decode_picture(node);
  const Size slack =
      min(image.dim(0) - window[0] - window[2], image.dim(1) - window[1] - window[3]);
  require_nonnegative(node.graph(), min(slack, min(window[2], window[3]) - 1),
                      "the crop window must lie inside the image, and not be empty");
  return slice(image, {window[0], window[1], 0}, {window[2], window[3], image.dim(2)}, {1, 1, 1});
}

Value image_shape(const TfNode& node) {
  return sizes(node.graph(), {node.dtype("output_type", DType::i32), {3}},
               row_shape(decode_frames(node, "none", 0)));
}

/// From the bytes of each text, on the last axis.
Value numbers_of(const TfNode& node, Value bytes) {
  const DType dtype = node.dtype("out_type");
  const int64_t width = byte_width(dtype);
  if (dtype == DType::boolean) return not_equal(bytes, 0);
  require_equal(node.graph(), mod(bytes.dim(-1), width), 0,
                fmt::format("the length of the strings must be a multiple of {}", width));
  const DType bits = *parse_dtype(fmt::format("u{}", 8 * width));
  const Value parts =
      reshape(bytes, joined(outer_shape(bytes), {floor_div(bytes.dim(-1), width), width}));
  const Value places = iota(node.graph(), {bits, {width}}, 0);
  const Value shifts = (node.flag("little_endian", true) ? places : width - 1 - places) * 8;
  return bitcast(reduce(shift_left(cast(parts, bits), shifts), Op::bit_or, {-1}), dtype);
}

Value decode_raw(const TfNode& node) {
  const TextBytes texts(node.texts_input(0));
  check_all(equal(texts.rows.lengths(), texts.rows.longest()),
            "the strings must all have one length");
  const Shape shape = joined(node.input(0).shape(), {to_size(texts.rows.longest(), "bytes")});
  return numbers_of(node, reshape(texts.bytes, shape));
}

Value decode_padded(const TfNode& node) {
  const TextBytes texts(node.texts_input(0));
  const Size length = node.integer_input(1).size();
  const Value positions = unsqueeze(texts.rows.starts(), {1}) + count_to(node.graph(), length);
  const Value zero_at = size_value(node.graph(), texts.rows.total);
  const Value bytes =
      pick(pad_axis(texts.bytes, 0, 0, 0, 1), 0,
           select(positions < unsqueeze(texts.rows.ends(), {1}), positions, zero_at));
  return numbers_of(node, reshape(bytes, joined(node.input(0).shape(), {length})));
}

}  // namespace

Rules decoding_rules() {
  return {
      {"DecodeAndCropJpeg", decode_and_crop}, {"DecodeBmp", decode_picture},
      {"DecodeGif", decode_animation},        {"DecodeImage", decode_any},
      {"DecodeJpeg", decode_picture},         {"DecodePaddedRaw", decode_padded},
      {"DecodePng", decode_picture},          {"DecodeRaw", decode_raw},
      {"ExtractJpegShape", image_shape},
  };
}

}  // namespace brz::tf
