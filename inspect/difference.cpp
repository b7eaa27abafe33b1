#include "inspect/difference.h"

#include <algorithm>
#include <cmath>

#include "ir/strings.h"
#include "ir/text/constants.h"
#include "ir/text/names.h"

namespace brz {
namespace {

std::string element_text(const Tensor& tensor, int64_t position) {
  if (tensor.dtype() == DType::string) return quote(text_at(tensor, position));
  return number_text(tensor, position);
}

double allowed_error(const Tensor& wanted, double tolerance) {
  if (wanted.dtype() == DType::f16) tolerance = std::max(tolerance, 0x1p-7);
  if (wanted.dtype() == DType::bf16) tolerance = std::max(tolerance, 0x1p-4);
  double largest = 0;
  for (int64_t i = 0; i < wanted.count(); ++i) {
    const double size = std::abs(wanted.double_at(i));
    if (std::isfinite(size)) largest = std::max(largest, size);
  }
  return largest * tolerance;
}

}  // namespace

std::optional<std::string> find_difference(const Tensor& got, const Tensor& wanted,
                                           double tolerance) {
  if (got.type() != wanted.type()) return fmt::format("is {}, not {}", got.type(), wanted.type());
  if (got.dtype() != DType::string && got == wanted) return std::nullopt;
  const double allowed = is_float(got.dtype()) ? allowed_error(wanted, tolerance) : 0;
  const auto agrees = [&](int64_t i) {
    if (got.dtype() == DType::string) return text_at(got, i) == text_at(wanted, i);
    if (!is_float(got.dtype())) return got.int_at(i) == wanted.int_at(i);
    const double a = got.double_at(i);
    const double b = wanted.double_at(i);
    return a == b || std::abs(a - b) <= allowed || (std::isnan(a) && std::isnan(b));
  };
  int64_t first = 0;
  int64_t count = 0;
  for (int64_t i = got.count(); i-- > 0;) {
    if (agrees(i)) continue;
    first = i;
    ++count;
  }
  if (count == 0) return std::nullopt;
  Ints index(got.rank());
  for (int64_t axis = got.rank(), rest = first; axis-- > 0; rest /= got.dims()[axis]) {
    index[axis] = rest % got.dims()[axis];
  }
  return fmt::format("differs in {} of {} elements: at [{}] it is {}, not {}", count, got.count(),
                     join(index), element_text(got, first), element_text(wanted, first));
}

}  // namespace brz
