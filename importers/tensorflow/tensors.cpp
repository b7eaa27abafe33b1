#include "importers/tensorflow/tensors.h"

#include <algorithm>
#include <array>

#include "formulas/formulas.h"
#include "importers/common/protobuf.h"
#include "importers/tensorflow/reader.h"
#include "ir/strings.h"

namespace brz::tf {
namespace {

// Indexed by DataType.
constexpr std::array kTypeNames = {
    "",          "f32", "f64",        "i32",   "u8",       "i16",     "i8",   "string",
    "complex64", "i64", "bool",       "qint8", "quint8",   "qint32",  "bf16", "qint16",
    "quint16",   "u16", "complex128", "f16",   "resource", "variant", "u32",  "u64"};

/// The type of a reference variable is that of its elements, plus this.
constexpr int64_t kReferenceOffset = 100;
/// A tensor that lists too few elements repeats its last. One up to this size is written out.
constexpr int64_t kMaxFilledElements = 1 << 14;

struct TensorFields {
  int64_t type = 0;
  ShapeDef dims = Ints();
  std::string_view content;
  std::string floats;  // their bytes
  Ints integers;       // 16-bit floats are stored as their bits
  std::vector<std::string> texts;
};

TensorFields parse_tensor(std::string_view proto) {
  TensorFields tensor;
  try {
    for_each_field(proto, [&](const Field& field) {
      switch (field.number) {
        case 1: tensor.type = field.integer(); break;
        case 4: tensor.content = field.bytes(); break;
        case 5:
        case 6:
        case 9:
        case 12: tensor.floats += field.bytes(); break;
        case 7:
        case 10:
        case 11:
        case 13:
        case 16:
        case 17: field.append_to(tensor.integers); break;
        case 8: tensor.texts.emplace_back(field.bytes()); break;
        default: break;
      }
    });
    tensor.dims = parse_shape(inner_message(proto, 2));
  } catch (const protozero::exception&) {
    fail_invalid("its tensor is damaged");
  }
  return tensor;
}

const Ints& definite_dims(const TensorFields& fields) {
  if (!fields.dims || std::ranges::any_of(*fields.dims, [](int64_t size) { return size < 0; })) {
    fail_invalid("its tensor has no definite shape");
  }
  return *fields.dims;
}

/// The elements that are listed one by one, as a vector.
Tensor listed_elements(TensorFields& fields, DType dtype) {
  if (dtype == DType::string) {
    const int64_t count = std::ssize(fields.texts);
    return string_tensor({count}, std::move(fields.texts));
  }
  const int64_t width = byte_width(dtype);
  const bool is_wide_float = is_float(dtype) && width > 2;
  const Tensor listed = Tensor::allocate(
      dtype, {is_wide_float ? std::ssize(fields.floats) / width : std::ssize(fields.integers)});
  for (int64_t i = 0; i < listed.count(); ++i) {
    if (dtype == DType::boolean) fields.integers[i] = fields.integers[i] != 0 ? 1 : 0;
    const void* bits =
        is_wide_float ? &fields.floats[i * width] : static_cast<void*>(&fields.integers[i]);
    std::memcpy(listed.data() + (i * width), bits, width);
  }
  return listed;
}

/// `listed`, and then its last element, or zero, up to `count` elements.
Tensor filled(const Tensor& listed, int64_t count) {
  const int64_t width = byte_width(listed.dtype());
  const Tensor all = Tensor::allocate(listed.dtype(), {count});
  std::memset(all.data(), 0, all.bytes());
  for (int64_t i = 0; i < count && listed.count() > 0; ++i) {
    std::memcpy(all.data() + (i * width), listed.data() + (std::min(i, listed.count() - 1) * width),
                width);
  }
  return listed.dtype() == DType::string ? deep_copy(all) : all;
}

/// Empty for a number that is not listed.
std::string_view type_name(int64_t type) {
  return type >= 0 && type < std::ssize(kTypeNames) ? kTypeNames[type] : "";
}

}  // namespace

std::optional<DType> find_dtype(int64_t type) {
  return parse_dtype(type_name(type > kReferenceOffset ? type - kReferenceOffset : type));
}

DType to_dtype(int64_t type) {
  if (const std::optional<DType> dtype = find_dtype(type)) return *dtype;
  const std::string_view name = type_name(type % kReferenceOffset);
  fail_unsupported("tensors of the element type {} are not supported",
                   name.empty() || parse_dtype(name) ? std::to_string(type) : std::string(name));
}

Value load_tensor(Graph& graph, std::string_view proto, const std::shared_ptr<const void>& owner) {
  TensorFields fields = parse_tensor(proto);
  const DType dtype = to_dtype(fields.type);
  const Tensor stored = Tensor::borrow(dtype, definite_dims(fields), fields.content.data(), owner);
  const int64_t count = stored.count();
  if (!fields.content.empty() && count > 0) {
    if (dtype == DType::string || std::ssize(fields.content) != stored.bytes()) {
      fail_invalid("its tensor is {}, but has {} bytes", stored.type(), fields.content.size());
    }
    if (dtype != DType::boolean) return constant(graph, stored);
    for (const char byte : fields.content) fields.integers.push_back(byte);
  }
  const Tensor listed = listed_elements(fields, dtype);
  if (count <= std::max(kMaxFilledElements, listed.count())) {
    return constant(graph, filled(listed, count).reshaped(stored.dims()));
  }
  const Value front = constant(graph, filled(listed, std::max<int64_t>(listed.count(), 1)));
  const Value last = take(front, 0, front.dim(0) - 1);
  if (front.dim(0) == 1) return broadcast_to(last, stored.type().shape);
  return reshape(pad_axis(front, last, 0, 0, count - front.dim(0)), stored.type().shape);
}

std::optional<DType> part_dtype(int64_t type) {
  if (!type_name(type).starts_with("complex")) return std::nullopt;
  return type_name(type) == "complex64" ? DType::f32 : DType::f64;
}

Value load_complex_tensor(Graph& graph, std::string_view proto) {
  TensorFields fields = parse_tensor(proto);
  const std::optional<DType> dtype = part_dtype(fields.type);
  if (!dtype) fail_invalid("its tensor holds no complex numbers");
  const Shape shape = to_shape(definite_dims(fields));
  const Size count = element_count(shape);
  fields.floats += fields.content;
  if (fields.floats.empty()) return full(graph, {*dtype, joined(shape, {2})}, 0);
  const Tensor parts = listed_elements(fields, *dtype);
  const int64_t listed = parts.count() / 2;
  if (listed == 0 || parts.count() % 2 != 0) fail_invalid("its tensor is damaged");
  const Value positions = minimum(count_to(graph, count), listed - 1);
  return reshape(pick(constant(graph, parts.reshaped({listed, 2})), 0, positions),
                 joined(shape, {2}));
}

}  // namespace brz::tf
