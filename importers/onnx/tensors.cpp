#include "importers/onnx/tensors.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <functional>

#include "formulas/numbers/packing.h"
#include "importers/common/side_files.h"
#include "ir/narrow.h"
#include "ir/strings.h"

namespace brz::onnx {
namespace {

static_assert(std::endian::native == std::endian::little, "tensors are used as they lie in files");

// Indexed by TensorProto.DataType.
constexpr std::array kTypeNames = {"undefined",  "f32",  "u8",         "i8",         "u16",
                                   "i16",        "i32",  "i64",        "string",     "bool",
                                   "f16",        "f64",  "u32",        "u64",        "complex64",
                                   "complex128", "bf16", "f8e4m3fn",   "f8e4m3fnuz", "f8e5m2",
                                   "f8e5m2fnuz", "u4",   "i4",         "f4e2m1",     "f8e8m0",
                                   "u2",         "i2",   "float6e2m3", "float6e3m2"};

bool is_listed(int64_t data_type) { return data_type > 0 && data_type < std::ssize(kTypeNames); }

int64_t checked_bytes(DType dtype, const Ints& dims) {
  int64_t bytes = byte_width(dtype);
  for (const int64_t dim : dims) {
    if (dim < 0 || __builtin_mul_overflow(bytes, dim, &bytes)) {
      fail_invalid("[{}] is not a possible shape", join(dims));
    }
  }
  return bytes;
}

int64_t parse_position(std::string_view text, int64_t fallback) {
  if (text.empty()) return fallback;
  int64_t value = 0;
  const char* const first = text.data();
  const auto [end, error] = std::from_chars(first, first + text.size(), value);
  if (error != std::errc() || end != first + text.size() || value < 0) {
    fail_invalid("its external data has '{}' as an offset or length", text);
  }
  return value;
}

bool is_packed(DType dtype) { return significant_bits(dtype) < 8; }

Tensor unpacked(const Tensor& bytes, DType dtype, const Ints& dims) {
  Tensor tensor = Tensor::allocate(dtype, dims);
  const int bits = significant_bits(dtype);
  for (int64_t i = 0; i < tensor.count(); ++i) {
    tensor.data()[i] = (bytes.data()[i * bits / 8] >> (i * bits % 8)) & ~(~std::byte{0} << bits);
  }
  return tensor;
}

Tensor from_varints(DType dtype, const Ints& dims, const TensorProto& proto) {
  Tensor tensor = Tensor::allocate(dtype, dims);
  const int64_t width = byte_width(dtype);
  for (int64_t i = 0; i < tensor.count(); ++i) {
    std::memcpy(tensor.data() + i * width, &proto.varint_data[i], width);
  }
  return tensor;
}

Tensor with_proper_bools(const Tensor& tensor) {
  if (tensor.dtype() != DType::boolean) return tensor;
  Tensor proper = Tensor::allocate(DType::boolean, tensor.dims());
  std::transform(tensor.data(), tensor.data() + tensor.count(), proper.elements<bool>(),
                 [](std::byte byte) { return byte != std::byte{0}; });
  return proper;
}

Tensor densify(const Tensor& values, const Tensor& indices, const Ints& dims) {
  const int64_t width = byte_width(values.dtype());
  const Ints extents =
      indices.rank() == 2 ? dims : Ints{checked_bytes(values.dtype(), dims) / width};
  if (indices.count() != values.count() * std::ssize(extents)) {
    fail_invalid("its {} sparse values have indices of type {}", values.count(), indices.type());
  }
  Tensor dense = Tensor::from_ints(values.dtype(), dims, {0});
  for (int64_t i = 0, next = 0; i < values.count(); ++i) {
    int64_t position = 0;
    for (const int64_t extent : extents) {
      const int64_t index = indices.int_at(next++);
      if (index < 0 || index >= extent) fail_invalid("its sparse index {} is out of range", index);
      position = position * extent + index;
    }
    std::memcpy(dense.data() + position * width, values.data() + i * width, width);
  }
  return dense.dtype() == DType::string ? deep_copy(dense) : dense;
}

}  // namespace

std::optional<DType> find_dtype(int64_t data_type) {
  return is_listed(data_type) ? parse_dtype(kTypeNames[data_type]) : std::nullopt;
}

DType to_dtype(int64_t data_type) {
  if (const std::optional<DType> dtype = find_dtype(data_type)) return *dtype;
  if (!is_listed(data_type)) fail_invalid("{} is not one of ONNX's element types", data_type);
  fail_unsupported("the element type {} is not supported", kTypeNames[data_type]);
}

void TensorSource::open_external_file(const TensorProto& proto, const OpenFile& open_file) {
  if (proto.sparse_indices) open_external_file(*proto.sparse_indices, open_file);
  if (!proto.is_external || external_files_.contains(proto.location)) return;
  if (!model_path_) {
    fail_invalid("its data is in the external file '{}'\n  open the model by its path",
                 proto.location);
  }
  external_files_[proto.location] =
      open_file(side_file(*model_path_, proto.location, "external data").string());
}

FileBytes TensorSource::external_bytes(const TensorProto& proto, int64_t size) const {
  const auto& [bytes, owner] = external_files_.at(proto.location);
  const int64_t offset = parse_position(proto.offset, 0);
  const int64_t length = parse_position(proto.length, size);
  if (bytes.starts_with("version https://git-lfs")) {
    fail_invalid(
        "its external data '{}' is a Git LFS pointer\n  fetch the real file with `git lfs pull`",
        proto.location);
  }
  if (offset > std::ssize(bytes) || length > std::ssize(bytes) - offset) {
    fail_invalid(
        "its {} bytes at offset {} lie outside '{}', which has {} bytes\n  that file is cut "
        "short, or belongs to another model",
        length, offset, proto.location, bytes.size());
  }
  return {bytes.substr(offset, length), owner};
}

Tensor TensorSource::load_dense(const TensorProto& proto) const {
  const DType dtype = to_dtype(proto.data_type);
  if (dtype == DType::string) {
    return string_tensor(proto.dims, {proto.string_data.begin(), proto.string_data.end()});
  }
  return is_packed(dtype) ? unpacked(load_packed(proto), dtype, proto.dims)
                          : load_as(proto, dtype, proto.dims);
}

Tensor TensorSource::load_packed(const TensorProto& proto) const {
  const int per_byte = 8 / significant_bits(to_dtype(proto.data_type));
  const int64_t count = checked_bytes(DType::u8, proto.dims);
  return load_as(proto, DType::u8, {(count / per_byte) + (count % per_byte != 0 ? 1 : 0)});
}

Tensor TensorSource::load_as(const TensorProto& proto, DType dtype, const Ints& dims) const {
  const int64_t size = checked_bytes(dtype, dims);
  const auto require_size = [&](int64_t given) {
    if (given == size) return;
    fail_invalid("{}[{}] takes {} bytes, but the data has {}", to_dtype(proto.data_type),
                 join(proto.dims), size, given);
  };
  if (size == 0 || !proto.varint_data.empty()) {
    require_size(std::ssize(proto.varint_data) * byte_width(dtype));
    return from_varints(dtype, dims, proto);
  }
  FileBytes data;
  if (proto.is_external) {
    data = external_bytes(proto, size);
  } else if (proto.raw_data.size() == 1) {
    data = {proto.raw_data.front(), owner_};
  } else {
    data = own_bytes(join(proto.raw_data, "", std::identity()));
  }
  require_size(std::ssize(data.bytes));
  return Tensor::borrow(dtype, dims, data.bytes.data(), data.owner);
}

Tensor TensorSource::load(const TensorProto& proto) const {
  Tensor values = with_proper_bools(load_dense(proto));
  if (!proto.sparse_indices) return values;
  return densify(values, load_dense(*proto.sparse_indices), proto.sparse_dims);
}

Value TensorSource::load_into(Graph& graph, const TensorProto& proto) const {
  constexpr int64_t kMostUnpacked = 4096;
  const DType dtype = to_dtype(proto.data_type);
  const int64_t count = checked_bytes(DType::u8, proto.dims);
  if (!is_packed(dtype) || proto.sparse_indices || count <= kMostUnpacked) {
    return constant(graph, load(proto));
  }
  const Value codes =
      regroup_bits(constant(graph, load_packed(proto)), 8, significant_bits(dtype), count);
  return bitcast(reshape(codes, to_shape(proto.dims)), dtype);
}

}  // namespace brz::onnx
