#include "interpreter/kernels/kernels.h"
#include "interpreter/symbols.h"
#include "ir/strings.h"

namespace brz::kernels {

Results host_call(const Call& call) {
  const Node& node = call.node;
  const HostFunctions* host = call.context.host_functions();
  if (host == nullptr) fail_unsupported("it runs only in the program that made the graph");
  // The host may keep what it is given, and the run will use that memory again.
  std::vector<Tensor> operands;
  for (const Tensor* operand : call.operands.subspan(1)) operands.push_back(deep_copy(*operand));
  std::vector<Tensor> results = (*host)(node.integer("function"), std::move(operands));
  results.insert(results.begin(), call.operand(0));
  if (results.size() != node.types.size())
    fail_invalid("it gave {} results, not {}", results.size() - 1, node.types.size() - 1);

  const auto require = [&](size_t i, bool fits) {
    if (fits) return;
    fail_invalid("its output {} is {}, but the graph declares {}", i - 1, results[i].type(),
                 node.types[i]);
  };
  for (size_t i = 0; i < results.size(); ++i) {
    const Type& type = node.types[i];
    require(i, results[i].dtype() == type.dtype && results[i].rank() == type.rank());
    if (type.dtype == DType::string) results[i] = call.context.strings->intern(results[i]);
  }
  define_symbols(node, results, call.sizes);
  for (size_t i = 0; i < results.size(); ++i)
    require(i, results[i].dims() == call.sizes.evaluate(node.types[i].shape));
  return {results.front(), {results.begin() + 1, results.end()}};
}

}  // namespace brz::kernels
