#include "compiler/cpu/windowed_attention.h"

#include "formulas/attention.h"
#include "formulas/formulas.h"
#include "formulas/loops.h"
#include "passes/rewriter.h"

namespace brz {
namespace {

/// Each block packs its keys and values anew, which with fewer queries would outweigh the saving.
constexpr int64_t kBlockQueries = 144;

Attending attending_of(const Node& node) {
  const auto reach = [&](std::string_view name) {
    const bool is_bounded =
        node.find_attribute(name) != nullptr && node.integer(name) < kMaxSymbolValue;
    return is_bounded ? node.integer(name) : -1;
  };
  Attending how{.window = {reach("keys_before"), reach("keys_after")}};
  if (node.find_attribute("scale") != nullptr) how.scale = node.real("scale");
  if (node.find_attribute("softcap") != nullptr) how.softcap = node.real("softcap");
  if (node.sizes("past").size() == 1) how.past = node.sizes("past").front();
  return how;
}

/// The result for `count` queries from `start` on.
Value attend_block(const Node& node, Attending how, const Size& start, const Size& count) {
  const Values& in = node.operands;
  const Size& keys = in[1].dim(2);
  const auto [before, after] = how.window;
  const Size position = how.past + start;
  const Size first = before < 0 ? 0 : min(max(position - before, 0), keys);
  const Size length = (after < 0 ? keys : min(max(position + count + after, first), keys)) - first;
  how.past = position - first;
  Value bias;
  if (in.size() > 3) {
    bias = broadcast_to(in[3], joined(outer_shape(in[0]), {keys}));
    bias = slice_axis(slice_axis(bias, 2, start, count), 3, first, length);
  }
  return attend(slice_axis(in[0], 2, start, count), slice_axis(in[1], 2, first, length),
                slice_axis(in[2], 2, first, length), bias, how)[0];
}

Value in_blocks(const Node& node) {
  const Attending how = attending_of(node);
  const Size queries = node.operands[0].dim(-2);
  if (node.types.size() != 1 || node.type().rank() != 4 || provably_le(queries, kBlockQueries) ||
      (how.window.keys_before < 0 && how.window.keys_after < 0)) {
    return {};
  }
  Graph& graph = *node.graph;
  const Size blocks = ceil_div(queries, kBlockQueries);
  const Size count = ceil_div(queries, max(blocks, 1));
  // The last block starts early, so that all have one shape.
  const auto start_of = [&](Value block) {
    return minimum(block * size_value(graph, count), size_value(graph, queries - count));
  };
  const auto trip = [&](Value block, const Values&) {
    return Values{attend_block(node, how, to_size(start_of(block)), count)};
  };
  const Value stack = counted_loop(graph, blocks, {}, true, trip).back();
  const Value query = count_to(graph, queries);
  const Value block = query / size_value(graph, max(count, 1));
  return reshape(gather(move_axis(stack, 0, 2), {block, query - start_of(block)}, 2, false),
                 node.type().shape);
}

}  // namespace

bool skip_masked_keys(Graph& graph, const std::function<bool(const Node&)>& is_on_cpu) {
  return Rewriter(graph, Rewriter::Composites::left_whole).run([&](const Node& node) {
    return replace_with(node.op == Op::attention && is_on_cpu(node) ? in_blocks(node) : Value());
  });
}

}  // namespace brz
