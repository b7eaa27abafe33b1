// The ops with which the replicas of a MirroredStrategy combine their tensors. Each such node reads
// the inputs of its peers.
#include "formulas/formulas.h"
#include "importers/tensorflow/flow/replicas.h"
#include "importers/tensorflow/rules.h"

namespace brz::tf {
namespace {

/// Each replica combines the tensors in the same order, and so gets the same bits.
Value all_reduce(const TfNode& node) {
  const std::string_view merge = node.choice("merge_op", {"Add", "Mul", "Min", "Max"});
  const Op op = merge == "Add"   ? Op::add
                : merge == "Mul" ? Op::mul
                : merge == "Min" ? Op::min
                                 : Op::max;
  const std::vector<TfNode> peers = peers_of(node);
  const Shape& shape = node.input(0).shape();
  Value total;
  for (const TfNode& peer : peers) {
    const Value part = with_shape(peer.input(0), shape);
    total = total ? apply(op, total, part) : part;
  }
  return node.choice("final_op", {"Id", "Div"}) == "Div" ? total / peers.size() : total;
}

Value all_gather(const TfNode& node) {
  Values parts;
  for (const TfNode& peer : peers_of(node)) parts.push_back(peer.input_of_min_rank(0, 1));
  return concat(parts, 0);
}

}  // namespace

Rules collective_rules() {
  return {{"CollectiveGatherV2", all_gather}, {"CollectiveReduceV2", all_reduce}};
}

}  // namespace brz::tf
