// Builds the opaque ops that read texts and image files: see ir/op.h.
#pragma once

#include <string>
#include <variant>

#include "ir/graph.h"

namespace brz {

/// `constant` calls this for a tensor of texts.
Value string_constant(Graph& graph, const Tensor& texts);
/// The operands are broadcast against each other.
Value string_concat(Value a, Value b);
/// An empty delimiter stands for any run of white space. A negative limit allows any number of
/// cuts.
Values string_split(Value x, std::string delimiter, int64_t limit);
/// `letters` is "keep", "lower" or "upper". With `exact`, stop words must match in case too.
Value string_normalize(Value x, Value stop_words, std::string letters, bool exact);
/// The pattern has RE2's syntax.
Value string_match(Value x, std::string pattern);
Values string_tokenize(Value x, const std::vector<std::string_view>& patterns, bool separates,
                       int64_t fewest);
/// The keys must ascend.
Value string_lookup(Value x, const std::vector<std::string>& keys);
/// With `strict`, a text for an integer type must be a whole number in its range.
Value string_cast(Value x, DType dtype, bool strict = false);

/// The bytes of all texts in a row, and the i64 length of each.
Values string_bytes(Value x);
/// The starts and the lengths are broadcast against each other.
Value string_from_bytes(Value bytes, Value starts, Value lengths);
/// `how` is one of the choices in ir/op.cpp. Base 64 has the alphabet for URLs.
Value string_map(Value x, std::string how);
/// Replaces the first match of an RE2 pattern, or `every` one. `\1` in the rewrite is a group.
Value string_replace(Value x, std::string pattern, std::string rewrite, bool every);
/// FarmHash's Fingerprint64, and SipHash-2-4 with a key of two numbers, as u64.
Value farm_hash(Value x);
Value sip_hash(Value x, Ints key);
/// One text for each count: the next that many of `x`, in row-major order.
Value string_join(Value x, Value counts, std::string separator);
/// "fixed", "scientific" and "shortest" write each element as printf's f, e and g do, with `count`
/// digits. "edges" writes the tensor as one text, with `count` elements from both ends of each
/// axis, and "first" with its first `count` elements. A negative count is the default, or all.
Value string_format(Value x, std::string how, int64_t count, int64_t width = 0,
                    std::string flag = {});
/// Writes a text to "stdout" or "stderr", and gives the bool that orders the next effect.
Value string_print(Value after, Value text, std::string stream);

struct Feature {
  std::string name;
  DType dtype;  // string, f32 or i64
};

/// A count is -1 where an example lacks the feature.
struct FeatureValues {
  Value values;
  Value counts;  // of the values in each example, or in each step
  Value steps;   // their count in each example
};

/// Reads a vector of serialized `Example`s, or the contexts of `SequenceExample`s. With
/// `has_steps`, it reads the feature lists of the latter.
std::vector<FeatureValues> string_features(Value examples, const std::vector<Feature>& features,
                                           bool has_steps);

using Message = std::vector<std::variant<std::string, Value>>;

/// A `check` of the first condition, after the others, whose message shows the first `count`
/// elements of some values. They become text only when it fails, so it compiles like any other.
Value check_showing(const Values& conditions, const Message& message, int64_t count = 1);

/// As u8[height, width, 3], which is empty if the file is damaged.
Value image_decode(Value file);

struct ImageRequest {
  /// "none" reads only the sizes. "still" refuses the formats that can be animated, and "only" a
  /// file with several frames. The others are "first" and "all".
  std::string frames;
  DType samples = DType::u8;  // or u16 or f32
  int64_t channels = 0;       // 0 stands for those of the file
  // These are for JPEG.
  int64_t shrink = 0;  // how often the sizes are halved
  bool fast_dct = false;
  bool fast_upsampling = false;
  bool recovers = false;  // from a file that is cut short
};

/// As [frames, height, width, channels], with TensorFlow's values. A damaged file is an error.
Value image_decode(Value file, const ImageRequest& request);

}  // namespace brz
