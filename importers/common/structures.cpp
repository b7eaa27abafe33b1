#include "importers/common/structures.h"

#include "ir/analysis/contents.h"
#include "ir/builder.h"

namespace brz {

Structure Structure::absent(Graph& graph) {
  Structure nothing;
  nothing.present = scalar(graph, DType::boolean, 0);
  return nothing;
}

Structure Structure::unwrapped(std::string_view role) const {
  if (!*this) fail_invalid("{} is missing", role);
  if (if_map() != nullptr) fail_invalid("{} is a map, which only the ops of ai.onnx.ml take", role);
  Structure inner = *this;
  inner.present = {};
  if (present && known_contents(present) != Shape{1}) {
    const std::string message = fmt::format("{} is an empty optional", role);
    if (!inner) fail_invalid("{}", message);
    check(present, message);
  }
  return inner;
}

Value Structure::tensor(std::string_view role) const {
  if (if_list() != nullptr) fail_invalid("{} is a sequence, but must be a tensor", role);
  return std::get<Value>(unwrapped(role).contents);
}

List Structure::list(std::string_view role) const {
  if (if_tensor() != nullptr) fail_invalid("{} is a tensor, but must be a sequence", role);
  return std::get<List>(unwrapped(role).contents);
}

Map Structure::map(std::string_view role) const {
  if (if_map() == nullptr || if_map()->values.rank() != 1) fail_invalid("{} must be a map", role);
  return *if_map();
}

bool differ_in_rank(const Structure& a, const Structure& b) {
  return a.if_tensor() != nullptr && b.if_tensor() != nullptr &&
         a.if_tensor()->rank() != b.if_tensor()->rank();
}

Values to_tensors(const Structures& structures, std::string_view role) {
  Values tensors;
  for (const Structure& structure : structures) tensors.push_back(structure.tensor(role));
  return tensors;
}

}  // namespace brz
