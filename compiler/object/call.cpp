#include "compiler/object/call.h"

namespace brz {

CallLayout::CallLayout(const Graph& graph) {
  for (const auto& parameter : graph.body.parameters)
    symbols.insert(symbols.end(), parameter->defines.begin(), parameter->defines.end());
  first_input = kFirstSymbol + std::ssize(symbols);
  int64_t next = first_input + std::ssize(graph.body.parameters);
  for (const Value result : graph.body.results) {
    outputs.push_back(next);
    next += kOutputShape + result.rank();
  }
}

bool CallLayout::is_known(const Size& size) const {
  std::vector<std::string> more = symbols;
  collect_symbols(size, more);
  return more.size() == symbols.size();
}

}  // namespace brz
