// The ops with which the replicas of a MirroredStrategy combine their tensors. All replicas are in
// the one graph, so each such node reads the inputs of its peers: see `Schedule` for their order.
#include <algorithm>

#include "formulas/formulas.h"
#include "importers/tensorflow/rules.h"
#include "importers/tensorflow/scope.h"

namespace brz::tf {
namespace {

enum : uint8_t { kTensor, kGroupSize, kGroupKey, kInstanceKey };

/// The node and the others of its group, in the order of the replicas.
std::vector<TfNode> peers_of(const TfNode& node) {
  const auto keys = [](const TfNode& each) {
    return std::pair(each.constant_input(kGroupKey).int_at(0),
                     each.constant_input(kInstanceKey).int_at(0));
  };
  std::vector<TfNode> peers;
  for (const TfNode& other : node.scope().nodes_alike()) {
    if (keys(other) == keys(node)) peers.push_back(other);
  }
  const int64_t wanted = node.constant_input(kGroupSize).int_at(0);
  if (std::ssize(peers) != wanted) {
    fail_unsupported("its group has {} members, but {} of them are beside it in the graph", wanted,
                     peers.size());
  }
  return peers;
}

/// Each replica combines the tensors in the same order, and so gets the same bits.
Value all_reduce(const TfNode& node) {
  const std::string_view merge = node.choice("merge_op", {"Add", "Mul", "Min", "Max"});
  const Op op = merge == "Add"   ? Op::add
                : merge == "Mul" ? Op::mul
                : merge == "Min" ? Op::min
                                 : Op::max;
  const std::vector<TfNode> peers = peers_of(node);
  const Shape& shape = node.input(kTensor).shape();
  Value total;
  for (const TfNode& peer : peers) {
    const Value part = with_shape(peer.input(kTensor), shape);
    total = total ? apply(op, total, part) : part;
  }
  return node.choice("final_op", {"Id", "Div"}) == "Div" ? total / peers.size() : total;
}

Value all_gather(const TfNode& node) {
  Values parts;
  for (const TfNode& peer : peers_of(node)) parts.push_back(peer.input_of_min_rank(kTensor, 1));
  return concat(parts, 0);
}

}  // namespace

Rules collective_rules() {
  return {{"CollectiveGatherV2", all_gather}, {"CollectiveReduceV2", all_reduce}};
}

}  // namespace brz::tf
