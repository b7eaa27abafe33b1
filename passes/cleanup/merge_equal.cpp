#include "passes/cleanup/merge_equal.h"

#include <algorithm>
#include <unordered_map>

#include "passes/rewriter.h"
#include "support/arena_map.h"

namespace brz {
namespace {

/// Larger constants are equal only if they share their memory: comparing them would read all the
/// weights from disk.
constexpr int64_t kMaxComparedBytes = 256;

void mix(size_t& hash, size_t value) { hash = (hash * 0x100000001B3) ^ value; }

size_t hash_of(const AttributeValue& value) {
  size_t hash = value.index();
  if (const auto* integer = std::get_if<int64_t>(&value)) mix(hash, *integer);
  if (const auto* list = std::get_if<Ints>(&value)) {
    for (const int64_t item : *list) mix(hash, item);
  }
  if (const auto* list = std::get_if<Shape>(&value)) {
    for (const Size& item : *list) mix(hash, item.hash());
  }
  if (const auto* tensor = std::get_if<Tensor>(&value)) {
    const std::string_view bytes(tensor->elements<const char>(), tensor->bytes());
    mix(hash, tensor->bytes() > kMaxComparedBytes ? std::hash<const void*>()(tensor->data())
                                                  : std::hash<std::string_view>()(bytes));
  }
  return hash;
}

size_t hash_of(const Node& node) {
  size_t hash = 0;
  const bool ordered = !has_trait(node.op, Trait::commutative);
  for (const Value operand : node.operands) {
    hash = (ordered ? hash * 31 : hash) + std::hash<Value>()(operand);
  }
  mix(hash, static_cast<size_t>(node.op));
  for (const Attribute& attribute : node.attributes) mix(hash, hash_of(attribute.value));
  for (const Type& type : node.types) {
    for (const Size& size : type.shape) mix(hash, size.hash());
  }
  return hash;
}

bool same_operands(const Node& a, const Node& b) {
  return a.operands == b.operands || (has_trait(a.op, Trait::commutative) &&
                                      std::ranges::is_permutation(a.operands, b.operands));
}

bool compute_the_same(const Node& a, const Node& b) {
  return a.op == b.op && same_operands(a, b) && a.types == b.types &&
         a.origin.same_placement(b.origin) && a.attributes == b.attributes;
}

/// The nodes seen so far, by the region that they are in.
class Table {
 public:
  explicit Table(const Graph& graph) { link_regions(graph.body); }

  const Node* find_or_add(const Node& node, const Region* region) {
    const size_t hash = hash_of(node);
    for (const Region* scope = region; scope != nullptr; scope = visible_from_[scope]) {
      const auto [begin, end] = seen_[scope].equal_range(hash);
      for (auto entry = begin; entry != end; ++entry) {
        if (compute_the_same(*entry->second, node)) return entry->second;
      }
    }
    seen_[region].emplace(hash, &node);
    return nullptr;
  }

 private:
  void link_regions(const Region& region) {
    for (const auto& node : region.nodes) {
      for (const Region& inner : node->regions) {
        if (has_trait(node->op, Trait::control_flow)) visible_from_[&inner] = &region;
        link_regions(inner);
      }
    }
  }

  std::unordered_map<const Region*, const Region*> visible_from_;
  std::unordered_map<const Region*, InArena<std::pmr::unordered_multimap<size_t, const Node*>>>
      seen_;
};

}  // namespace

bool merge_equal_nodes(Graph& graph) {
  Table table(graph);
  return rewrite(graph, [&](const Node& node) -> Replacement {
    if (!node.regions.empty() || !node.defines.empty()) return std::nullopt;
    const Node* earlier = table.find_or_add(node, &graph.insertion());
    return earlier != nullptr ? Replacement(earlier->results()) : std::nullopt;
  });
}

}  // namespace brz
