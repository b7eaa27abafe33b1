#include "python/native/maps.h"

#include <nanobind/stl/string.h>

#include "python/native/arrays.h"
#include "python/native/gil.h"

namespace nb = nanobind;

namespace brz {
namespace {

std::vector<nb::object> items_of(const braze::Tensor& tensor) {
  std::vector<nb::object> items;
  items.reserve(tensor.element_count());
  if (tensor.dtype() == braze::DType::f32) {
    for (const float number : tensor.elements<const float>()) items.push_back(nb::cast(number));
  } else if (tensor.dtype() == braze::DType::i64) {
    for (const int64_t number : tensor.elements<const int64_t>()) items.push_back(nb::cast(number));
  } else {
    for (const nb::handle item : to_array(tensor).attr("ravel")().attr("tolist")())
      items.push_back(nb::borrow(item));
  }
  return items;
}

}  // namespace

nb::object to_dicts(const braze::Map& map) {
  const std::vector<nb::object> keys = items_of(map.keys);
  const std::vector<nb::object> values = items_of(map.values);
  auto next = values.begin();
  const auto next_dict = [&] {
    nb::dict entries;
    for (const nb::object& key : keys) entries[key] = *next++;
    return entries;
  };
  if (map.values.shape().size() == 1) return next_dict();
  nb::list rows;
  for (int64_t row = 0; row < map.values.shape().front(); ++row) rows.append(next_dict());
  return rows;
}

braze::Map from_dict(const braze::Port& port, nb::handle value,
                     std::vector<nb::object>& kept_alive) {
  const nb::object key_dtype = numpy_dtype(port.key_dtype.value());
  const nb::object dtype = port.dtype ? numpy_dtype(*port.dtype) : nb::none();
  const nb::object arrays = call_python([&] {
    return nb::module_::import_("braze._arrays")
        .attr("make_map")(port.name, value, key_dtype, dtype);
  });
  const auto borrow = [&](int index) {
    return borrow_array(kept_alive.emplace_back(arrays[index]), port.name);
  };
  return {borrow(0), borrow(1)};
}

}  // namespace brz
