// The schedules of the ops whose steps must keep their order.
#include "compiler/cpu/loops.h"
#include "compiler/cpu/schedules.h"
#include "compiler/kernel/scalar_ops.h"
#include "ir/analysis/updates.h"

namespace brz {
namespace {

/// Runs `body` over all of `index` on one thread, and gives its cost. `position` is where it
/// writes.
Size emit_whole(KernelFrame& frame, const Index& index, Index sequential, const Size& position,
                const HostTarget& target, const std::function<void(Site&)>& body) {
  constexpr int64_t kTypicalOperations = 4;
  // The body's reads are unknown here, so loops merge only where each variable stays linear.
  Survey survey{
      .accesses = {{position, true}}, .coordinates = index, .operations = kTypicalOperations};
  const LoopRequest request{index, {}, std::move(sequential)};
  LoopNest nest = merge_loops(request, survey);
  choose_lanes(nest, request, survey, frame.region(), target);
  Site site(frame);
  nest.define_variables(site);
  emit_loops(site, nest.outer, {}, [&](Site& inner, const kir::Values&) {
    body(inner);
    return kir::Values();
  });
  return element_count(trips_of(nest.outer)) * nest.body_cost;
}

}  // namespace

Kernel schedule_scan(const Node& fusion, const HostTarget& target) {
  KernelFrame frame(fusion, target);
  Elements elements(frame.region());
  const Node& scan = *frame.region().results.front().node;
  const Type& type = scan.type();
  const DType wide = accumulator_dtype(type.dtype);
  const Op combine = scan.combiner().value_or(Op::add);
  const int64_t axis = scan.integer("axis");

  const Index variables = symbolic_index(type.shape, "i");
  LoopRequest request{variables, {variables[axis]}, {variables[axis]}};
  request.outer.erase(request.outer.begin() + axis);
  Index index = variables;
  if (scan.integer("reverse") != 0) index[axis] = type.shape[axis] - 1 - index[axis];
  Survey survey = Elements::survey(fusion, index, variables, {});
  LoopNest nest = merge_loops(request, survey);
  choose_lanes(nest, request, survey, frame.region(), target);

  Site site(frame);
  nest.define_variables(site);
  return emit_work_items(
      site, nest.outer, type.shape[axis] * (nest.body_cost + 2), [&](Site& line) {
        const kir::Value start = splat(kir::identity(frame.builder(), combine, wide), line.lanes());
        emit_loops(line, nest.row, {start}, [&](Site& at, const kir::Values& carried) {
          const kir::Value total = kir::apply(
              combine, wide, {carried[0], elements.compute(at, scan.operands[0], index)});
          at.store(frame.result(0), type.dtype, linearize(index, type.shape),
                   kir::rounded(type.dtype, total));
          return kir::Values{total};
        });
      });
}

Kernel schedule_update(const Node& fusion, const HostTarget& target) {
  KernelFrame frame(fusion, target);
  Elements elements(frame.region());
  const Node& update = *frame.region().results.front().node;
  Size cost = 0;
  const auto copy = [&](Value part, const Size& start) {
    const Index index = symbolic_index(part.shape(), "i");
    const Size place = start + linearize(index, part.shape());
    cost += emit_whole(frame, index, {}, place, target, [&](Site& at) {
      at.store(frame.result(0), part.dtype(), place, elements.compute(at, part, index));
    });
  };

  const Value data = update.operands.front();
  kir::Value elsewhere = frame.builder().integer(kir::Scalar::i1, 1);
  if (const std::optional<size_t> operand = updated_operand(fusion)) {
    const kir::Value address = frame.operand(frame.region().parameters[*operand]->result());
    elsewhere =
        not_equal(bitcast(address, kir::Scalar::i64), bitcast(frame.result(0), kir::Scalar::i64));
  }
  frame.builder().when(elsewhere, [&] { copy(data, 0); });

  if (update.op == Op::concat) {
    Size start = element_count(data.shape());
    for (const Value part : std::span(update.operands).subspan(1)) {
      copy(part, start);
      start += element_count(part.shape());
    }
  } else {
    // Two updates of one element differ only on the axes of the indices.
    const Shape& shape = update.operands[1].shape();
    const Index index = symbolic_index(shape, "u");
    const auto first = index.begin() + update.integer("axis");
    const auto rest = first + update.operands[2].rank();
    cost += emit_whole(frame, index, {first, rest}, linearize(index, shape), target, [&](Site& at) {
      update_element(at, elements, update, index, elements.pick(at, update, {first, rest}));
    });
  }
  return frame.finish(min(element_count(update.type().shape), 1), cost);
}

}  // namespace brz
