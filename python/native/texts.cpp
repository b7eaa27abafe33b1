#include "python/native/texts.h"

#include <string>

#include "braze/error.h"

namespace nb = nanobind;

namespace brz {
namespace {

constexpr const char* kKeepBytes = "surrogateescape";

[[noreturn]] void reject(std::string_view name, const std::string& fault) {
  throw braze::Error(braze::ErrorKind::invalid, "input '" + std::string(name) + "' " + fault);
}

std::string bytes_of(nb::handle element, std::string_view name) {
  if (!PyUnicode_Check(element.ptr()) && !PyBytes_Check(element.ptr())) {
    reject(name, std::string("holds an object of type ") + Py_TYPE(element.ptr())->tp_name +
                     "; an array of objects must hold str or bytes");
  }
  if (PyUnicode_Check(element.ptr()) && PyUnicode_IS_COMPACT_ASCII(element.ptr()))
    return {static_cast<const char*>(PyUnicode_DATA(element.ptr())),
            static_cast<size_t>(PyUnicode_GET_LENGTH(element.ptr()))};
  const nb::object bytes =
      PyBytes_Check(element.ptr())
          ? nb::borrow(element)
          : nb::steal(PyUnicode_AsEncodedString(element.ptr(), "utf-8", kKeepBytes));
  if (!bytes.is_valid()) {
    PyErr_Clear();
    reject(name, "holds a str with a lone surrogate, which UTF-8 cannot encode");
  }
  return {PyBytes_AS_STRING(bytes.ptr()), static_cast<size_t>(PyBytes_GET_SIZE(bytes.ptr()))};
}

}  // namespace

bool holds_texts(nb::handle array) {
  const nb::str kind(nb::getattr(array.attr("dtype"), "kind"));
  return std::string_view("OUST").find(kind.c_str()) != std::string_view::npos;
}

braze::Tensor texts_from_array(nb::handle array, std::string_view name) {
  std::vector<int64_t> shape;
  for (const nb::handle size : array.attr("shape")) shape.push_back(nb::cast<int64_t>(size));
  std::vector<std::string> texts;
  for (const nb::handle element : array.attr("ravel")().attr("tolist")()) {
    texts.push_back(bytes_of(element, name));
  }
  return braze::Tensor::from_strings(std::move(shape), std::move(texts));
}

nb::object texts_to_array(const braze::Tensor& tensor) {
  nb::list texts;
  for (int64_t i = 0; i < tensor.element_count(); ++i) {
    const std::string_view bytes = tensor.string_at(i);
    PyObject* text = PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), kKeepBytes);
    if (text == nullptr) throw nb::python_error();
    texts.append(nb::steal(text));
  }
  nb::list shape;
  for (const int64_t size : tensor.shape()) shape.append(size);
  return nb::module_::import_("numpy").attr("array")(texts, "O").attr("reshape")(shape);
}

}  // namespace brz
