#include "compiler/alike_fusions.h"

#include <algorithm>

#include "ir/analysis/queries.h"

namespace brz {
namespace {

size_t hash_of(const Node& fusion) {
  size_t hash = 0;
  const auto mix = [&](size_t value) { hash = (hash * 0x100000001B3) ^ value; };
  std::vector<const Node*> seen;
  for_each_node(fusion.regions.front(), [&](const Node& node) {
    mix(static_cast<size_t>(node.op));
    for (const Size& size : node.type().shape) mix(size.hash());
    for (const Size& start : node.sizes("starts")) mix(start.hash());
    for (const Value operand : node.operands)
      mix(seen.end() - std::ranges::find(seen, operand.node));
    if (node.op == Op::constant && node.tensor().count() > 0)
      mix(std::hash<std::string_view>()({node.tensor().elements<const char>(),
                                         static_cast<size_t>(byte_width(node.type().dtype))}));
    seen.push_back(&node);
  });
  return hash;
}

class Matcher {
 public:
  /// Apart from their operands.
  bool match(const Node& a, const Node& b) {
    twins_.emplace_back(&a, &b);
    return a.op == b.op && a.types == b.types && a.attributes == b.attributes &&
           std::ranges::equal(a.regions, b.regions,
                              [&](const Region& x, const Region& y) { return match(x, y); });
  }

 private:
  bool match(const Region& a, const Region& b) {
    const auto same_node = [&](const auto& x, const auto& y) {
      return match(x->operands, y->operands) && match(*x, *y);
    };
    return std::ranges::equal(a.parameters, b.parameters, same_node) &&
           std::ranges::equal(a.nodes, b.nodes, same_node) && match(a.results, b.results);
  }

  bool match(const Values& a, const Values& b) const {
    return std::ranges::equal(a, b, [&](Value x, Value y) {
      return x.result == y.result && std::ranges::count(twins_, Twins(x.node, y.node)) != 0;
    });
  }

  using Twins = std::pair<const Node*, const Node*>;
  std::vector<Twins> twins_;
};

}  // namespace

const Node* AlikeFusions::find_or_add(const Node& fusion) {
  const size_t hash = hash_of(fusion);
  const auto [begin, end] = seen_.equal_range(hash);
  for (auto entry = begin; entry != end; ++entry) {
    const Node& earlier = *entry->second;
    if (device_of(earlier) == device_of(fusion) && Matcher().match(earlier, fusion))
      return &earlier;
  }
  seen_.emplace(hash, &fusion);
  return nullptr;
}

}  // namespace brz
