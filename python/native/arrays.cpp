#include "python/native/arrays.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>

#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#include <numpy/arrayobject.h>

#include "braze/error.h"
#include "python/native/gil.h"
#include "python/native/texts.h"

namespace nb = nanobind;

namespace brz {
namespace {

using braze::DType;

nb::object checked(void* new_reference) {
  if (new_reference == nullptr) throw nb::python_error();
  return nb::steal(static_cast<PyObject*>(new_reference));
}

PyArrayObject* as_array(nb::handle value) { return reinterpret_cast<PyArrayObject*>(value.ptr()); }

/// A new reference, as NumPy's constructors take it over.
PyArray_Descr* new_descriptor(DType dtype) {
  return reinterpret_cast<PyArray_Descr*>(numpy_dtype(dtype).release().ptr());
}

struct BuiltinType {
  DType dtype;
  int number;
};

/// Arrays are made with the first of the numbers that a type has here.
constexpr auto kBuiltinTypes = std::to_array<BuiltinType>({
    {DType::boolean, NPY_BOOL},
    {DType::i8, NPY_INT8},
    {DType::i16, NPY_INT16},
    {DType::i32, NPY_INT32},
    {DType::i64, NPY_INT64},
    {DType::i64, NPY_LONGLONG},
    {DType::u8, NPY_UINT8},
    {DType::u16, NPY_UINT16},
    {DType::u32, NPY_UINT32},
    {DType::u64, NPY_UINT64},
    {DType::u64, NPY_ULONGLONG},
    {DType::f16, NPY_FLOAT16},
    {DType::f32, NPY_FLOAT32},
    {DType::f64, NPY_FLOAT64},
});

/// The types that ml_dtypes adds to NumPy.
struct AddedType {
  DType dtype;
  const char* name;
};

constexpr auto kAddedTypes = std::to_array<AddedType>({
    {DType::bf16, "bfloat16"},
    {DType::f8e4m3fn, "float8_e4m3fn"},
    {DType::f8e4m3fnuz, "float8_e4m3fnuz"},
    {DType::f8e5m2, "float8_e5m2"},
    {DType::f8e5m2fnuz, "float8_e5m2fnuz"},
    {DType::f8e8m0, "float8_e8m0fnu"},
    {DType::f4e2m1, "float4_e2m1fn"},
    {DType::i4, "int4"},
    {DType::u4, "uint4"},
    {DType::i2, "int2"},
    {DType::u2, "uint2"},
});

nb::object added_dtype(DType dtype) {
  const char* name = std::ranges::find(kAddedTypes, dtype, &AddedType::dtype)->name;
  try {
    return nb::module_::import_("numpy").attr("dtype")(
        nb::module_::import_("ml_dtypes").attr(name));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_ImportError) && !error.matches(PyExc_AttributeError)) throw;
    throw braze::Error(braze::ErrorKind::unsupported,
                       "NumPy has no type for " + std::string(to_string(dtype)) +
                           " values\n  add one with: pip install --upgrade ml_dtypes");
  }
}

std::optional<DType> element_type(PyArrayObject* array) {
  const auto* builtin = std::ranges::find(kBuiltinTypes, PyArray_TYPE(array), &BuiltinType::number);
  if (builtin != kBuiltinTypes.end()) return builtin->dtype;
  const std::string_view type_name = PyArray_DESCR(array)->typeobj->tp_name;
  for (const auto& [dtype, name] : kAddedTypes) {
    if (type_name.substr(type_name.rfind('.') + 1) == name) return dtype;
  }
  return std::nullopt;
}

}  // namespace

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
}

bool is_array(nb::handle value) { return PyArray_Check(value.ptr()); }

nb::object numpy_dtype(DType dtype) {
  if (dtype == DType::string) return checked(PyArray_DescrFromType(NPY_OBJECT));
  const auto* builtin = std::ranges::find(kBuiltinTypes, dtype, &BuiltinType::dtype);
  if (builtin == kBuiltinTypes.end()) return added_dtype(dtype);
  return checked(PyArray_DescrFromType(builtin->number));
}

braze::Tensor borrow_array(nb::object& array, std::string_view name) {
  const std::optional<DType> dtype = element_type(as_array(array));
  if (!dtype && holds_texts(array)) return texts_from_array(array, name);
  if (!dtype) {
    throw braze::Error(braze::ErrorKind::invalid,
                       "input '" + std::string(name) + "' has elements of type " +
                           nb::str(nb::getattr(array, "dtype")).c_str() +
                           "; Braze takes bools, integers, floats of up to 64 bits, and texts");
  }
  if (!PyArray_ISCARRAY_RO(as_array(array))) {
    array = checked(call_python([&] {
      return PyArray_FromArray(as_array(array), new_descriptor(*dtype), NPY_ARRAY_IN_ARRAY);
    }));
  }
  PyArrayObject* source = as_array(array);
  const npy_intp* dims = PyArray_DIMS(source);
  return braze::Tensor::borrow(*dtype, std::vector<int64_t>(dims, dims + PyArray_NDIM(source)),
                               PyArray_DATA(source));
}

nb::object to_array(braze::Tensor tensor) {
  if (tensor.dtype() == DType::string) return texts_to_array(tensor);
  const std::vector<int64_t>& shape = tensor.shape();
  nb::object array = checked(PyArray_NewFromDescr(
      &PyArray_Type, new_descriptor(tensor.dtype()), static_cast<int>(shape.size()), shape.data(),
      nullptr, tensor.data(), NPY_ARRAY_CARRAY, nullptr));
  nb::capsule owner(new braze::Tensor(std::move(tensor)),
                    [](void* kept) noexcept { delete static_cast<braze::Tensor*>(kept); });
  if (PyArray_SetBaseObject(as_array(array), owner.release().ptr()) < 0) throw nb::python_error();
  return array;
}

}  // namespace brz
