#include "compiler/cpu/concat_in_place.h"

#include <algorithm>
#include <unordered_set>

#include "compiler/cpu/loops.h"
#include "ir/analysis/queries.h"
#include "ir/builder.h"
#include "passes/cloning.h"

namespace brz {
namespace {

/// Rows that are shorter would share their cache lines with those of other parts.
constexpr int64_t kShortestRowBytes = 64;

bool keeps_rows(const Node& view) {
  return view.op != Op::reshape || (view.type().rank() > 0 && view.operands[0].rank() > 0 &&
                                    view.type().shape.back() == view.operands[0].dim(-1));
}

/// The parameter that `part` shows whole and row by row, or no value.
Value whole_parameter(Value part) {
  while (part.op() == Op::reshape && keeps_rows(*part.node)) part = part.node->operands[0];
  return part.op() == Op::parameter ? part : Value();
}

/// Whether the fusion's kernel finds all its elements through their indices, as that of a product
/// or of rows does, and leaves its results where it is told to.
bool follows_indices(const Node& node) {
  return node.op == Op::fusion && node.integer("block") == 0 && node.integer("appends") == 0 &&
         std::ranges::none_of(node.regions.front().nodes, [](const auto& inner) {
           return has_trait(inner->op, Trait::ordered) || (has_trait(inner->op, Trait::composite) &&
                                                           !has_trait(inner->op, Trait::epilogue));
         });
}

/// Whether a kernel could as well read this operand from rows with gaps between them.
bool tolerates_gaps(const Node& fusion, Value operand) {
  if (!follows_indices(fusion)) return false;
  const Region& region = fusion.regions.front();
  std::unordered_set<const Node*> views;
  for (size_t i = 0; i < fusion.operands.size(); ++i) {
    if (fusion.operands[i] == operand) views.insert(region.parameters[i].get());
  }
  for (const auto& node : region.nodes) {
    if (!has_trait(node->op, Trait::view) || !views.contains(node->operands[0].node)) continue;
    if (!keeps_rows(*node)) return false;
    views.insert(node.get());
  }
  return true;
}

/// Gives a parameter the wider type, and its users a slice of it.
void read_from_whole(Graph& graph, Region& region, size_t position, const Type& whole,
                     int64_t start) {
  const Value parameter = region.parameters[position]->result();
  const int64_t length = parameter.dim(-1).constant();
  parameter.node->types = {whole};
  std::vector<std::unique_ptr<Node>> nodes = std::exchange(region.nodes, {});
  const Graph::Insertion insertion(graph, region);
  const Value part = slice_axis(parameter, -1, start, length);
  for (std::unique_ptr<Node>& node : nodes) {
    std::ranges::replace(node->operands, parameter, part);
    region.nodes.push_back(std::move(node));
  }
}

void append_to(Node& node, std::string_view name, int64_t number) {
  const auto found = std::ranges::find(node.attributes, name, &Attribute::name);
  if (found == node.attributes.end()) {
    node.attributes.push_back({name, Ints{number}});
  } else {
    std::get<Ints>(found->value).push_back(number);
  }
}

class Placer {
 public:
  Placer(Graph& graph, Region& region) : graph_(graph), region_(region) {
    for (const Value result : region.results) yielded_.insert(without_reshapes(result));
    for (const auto& node : region.nodes) {
      local_.insert(node.get());
      for (const Value value : used_values(*node)) users_[value].push_back(node.get());
    }
  }

  bool run() {
    bool changed = false;
    for (const auto& node : region_.nodes) {
      if (node->op == Op::fusion) {
        changed |= place_parts(*node);
      } else {
        for (Region& inner : node->regions) changed |= Placer(graph_, inner).run();
      }
    }
    return changed;
  }

 private:
  struct Part {
    size_t operand;
    int64_t start;
  };

  bool may_embed(Value value, const Type& whole) const {
    const Node& maker = *value.node;
    // The buffer is laid out when the first part is made, so all sizes must be known by then.
    const auto symbols_of = [](const Type& type) {
      std::vector<std::string> symbols;
      collect_symbols(type.bytes(), symbols);
      std::ranges::sort(symbols);
      return symbols;
    };
    return local_.contains(&maker) && follows_indices(maker) && maker.integers("placed").empty() &&
           std::ranges::count(maker.integers("embeds"), value.result) == 0 &&
           !yielded_.contains(value) && symbols_of(value.type()) == symbols_of(whole) &&
           value.dim(-1).constant() * byte_width(value.dtype()) >= kShortestRowBytes &&
           std::ranges::all_of(users_.at(value),
                               [&](const Node* user) { return tolerates_gaps(*user, value); });
  }

  bool place_parts(Node& fusion) {
    const Node& root = *fusion.regions.front().results.front().node;
    if (root.op != Op::concat || fusion.types.size() != 1 || !follows_indices(fusion) ||
        root.integer("axis") != root.type().rank() - 1 || !root.type().shape.back().is_constant() ||
        yielded_.contains(fusion.result()) ||
        std::ranges::any_of(fusion.regions.front().nodes, [](const auto& node) {
          return node->op == Op::reduce || has_trait(node->op, Trait::epilogue);
        })) {
      return false;
    }
    std::vector<Part> parts;
    int64_t total = 0;
    int64_t placed = 0;
    for (const Value part : root.operands) {
      if (!part.dim(-1).is_constant()) return false;
      const int64_t start = std::exchange(total, total + part.dim(-1).constant());
      const Value parameter = whole_parameter(part);
      if (!parameter) continue;
      const size_t operand = parameter_position(fusion.regions.front(), parameter).value();
      if (std::ranges::count(parts, operand, &Part::operand) == 0 &&
          may_embed(fusion.operands[operand], fusion.type())) {
        parts.push_back({operand, start});
        placed += total - start;
      }
    }
    // The kernel for the other parts is a plain one, so it pays only if a quarter is spared.
    if (parts.empty() || 4 * placed < total) return false;
    for (const Part& part : parts) {
      embed(fusion.operands[part.operand], part.start, total);
      append_to(fusion, "placed", static_cast<int64_t>(part.operand));
    }
    return true;
  }

  void embed(Value value, int64_t start, int64_t total) {
    Node& maker = *value.node;
    Value& inner = maker.regions.front().results[value.result];
    const Origin outer = std::exchange(graph_.origin, inner.node->origin);
    {
      const Graph::Insertion insertion(graph_, maker.regions.front());
      Shape low(inner.rank(), 0);
      Shape high(inner.rank(), 0);
      low.back() = start;
      high.back() = total - start - inner.dim(-1);
      inner = pad(inner, 0, low, high);
    }
    maker.types[value.result] = inner.type();
    append_to(maker, "embeds", value.result);
    for (Node* user : users_.at(value)) {
      graph_.origin = {{}, user->origin.device};
      for (size_t i = 0; i < user->operands.size(); ++i) {
        if (user->operands[i] == value)
          read_from_whole(graph_, user->regions.front(), i, inner.type(), start);
      }
    }
    graph_.origin = outer;
  }

  Graph& graph_;
  Region& region_;
  std::unordered_set<const Node*> local_;
  std::unordered_set<Value> yielded_;
  std::unordered_map<Value, std::vector<Node*>> users_;
};

/// Whether a part of the concat that starts there lies in the result's memory already.
bool is_placed(const Node& fusion, Value part, const Size& start) {
  part = without_reshapes(part);
  if (part.op() != Op::slice) return false;
  const auto operand = parameter_position(fusion.regions.front(), part.node->operands[0]);
  return operand &&
         std::ranges::count(fusion.integers("placed"), static_cast<int64_t>(*operand)) != 0 &&
         part.node->sizes("starts").back() == start;
}

}  // namespace

bool write_concats_in_place(Graph& graph) {
  bool changed = false;
  for_each_node(graph.body, [&](Node& node) {
    if (node.op == Op::cluster && !device_of(node).is_gpu() && node.integer("once") == 0 &&
        node.integer("updates") == 0)
      changed |= Placer(graph, node.regions.front()).run();
  });
  return changed;
}

std::unique_ptr<Node> without_padding(const Node& fusion) {
  std::unique_ptr<Node> bare = detached_copy(fusion);
  Region& region = bare->regions.front();
  Ints starts(fusion.types.size());
  Ints pitches(fusion.types.size());
  for (const int64_t result : fusion.integers("embeds")) {
    const Node* padding = region.results[result].node;
    starts[result] = padding->sizes("low").back().constant();
    pitches[result] = padding->type().shape.back().constant();
    region.results[result] = padding->operands[0];
    bare->types[result] = region.results[result].type();
    std::erase_if(region.nodes, [&](const auto& node) { return node.get() == padding; });
  }
  std::erase_if(bare->attributes, [](const Attribute& each) { return each.name == "embeds"; });
  bare->attributes.insert(bare->attributes.end(), {{"starts", starts}, {"pitches", pitches}});
  return bare;
}

Kernel schedule_other_parts(const Node& fusion, const HostTarget& target) {
  KernelFrame frame(fusion, target);
  Elements elements(frame.region());
  const Node& concat = *frame.region().results.front().node;
  const Type& type = concat.type();
  const int lanes =
      target.vector_bytes / static_cast<int>(byte_width(accumulator_dtype(type.dtype)));

  std::vector<std::pair<Value, Size>> others;  // each with its start
  Size cost = 0;
  Size next = 0;
  for (const Value part : concat.operands) {
    const Size start = std::exchange(next, next + part.dim(-1));
    if (part.dim(-1) == 0 || is_placed(fusion, part, start)) continue;
    others.emplace_back(part, start);
    cost += 2 * ceil_div(part.dim(-1), lanes);
  }
  if (others.empty()) return frame.finish(0, 0);

  Index index = frame.fresh_indices(type.shape);
  std::vector<Loop> rows;
  for (const Size& variable : std::span(index).first(index.size() - 1)) {
    if (!variable.is_constant()) rows.push_back({variable});
  }
  Site site(frame);
  return emit_work_items(site, rows, cost, [&](Site& row) {
    for (const auto& [part, start] : others) {
      index.back() = frame.fresh_index(part.dim(-1));
      std::vector<Loop> along;
      if (!index.back().is_constant()) along.push_back({index.back(), lanes});
      emit_loops(row, along, {}, [&](Site& at, const kir::Values&) {
        at.store(frame.result(0), type.dtype, linearize(index, type.shape) + start,
                 elements.compute(at, part, index));
        return kir::Values();
      });
    }
  });
}

}  // namespace brz
