// The attributes that convolutions, pools and norms share.
#pragma once

#include "formulas/images/windows.h"
#include "importers/tensorflow/node.h"

namespace brz::tf {

/// Where `data_format` puts the channels. Rules work with them last, as the IR does.
class Format {
 public:
  explicit Format(const TfNode& node);

  Value channels_last(Value x) const { return channels_first_ ? move_axis(x, 1, -1) : x; }
  Value restored(Value x) const { return channels_first_ ? move_axis(x, -1, 1) : x; }
  /// Of a list with an entry for each axis.
  Shape channels_last(Shape list) const;
  Ints channels_last(const Ints& list) const { return to_dims(channels_last(to_shape(list))); }

 private:
  bool channels_first_;
};

/// 5 for an op with "3D" in its name, and otherwise 4.
int64_t image_rank(const TfNode& node);
/// An input of that rank, with its channels last.
Value image_input(const TfNode& node, int64_t index);
/// `sizes`, which came from this input. Throws unless there are `image_rank` of them.
Shape with_image_rank(const TfNode& node, int64_t index, Shape sizes);

/// A list with a positive entry for each of `rank` axes, with the channels' last.
Ints per_axis(const TfNode& node, std::string_view name, const Ints& list, int64_t rank);

/// The spatial entries of such a list, whose others must be 1.
Ints spatial_part(std::string_view name, const Ints& list);

/// The spatial entries of an attribute, which are 1 if it is left out.
Ints spatial_attribute(const TfNode& node, std::string_view name, int64_t rank);

/// Follows `padding` and `explicit_paddings`.
Windows windows_of(const TfNode& node, const Shape& space, const Shape& window, const Ints& strides,
                   const Ints& dilations);

}  // namespace brz::tf
