#include "tests/interpreter/evaluate.h"

namespace brz::testing {
namespace {

TEST_CASE("inputs that do not fit get the expected and the given type") {
  const auto graph =
      parse("(%ids: i64[batch, 2*half], %mask: i64[batch, half, 2]) { return %ids }");
  const auto bind = [&](const std::vector<Tensor>& inputs) { return bind_inputs(*graph, inputs); };
  const Tensor ids = i64({1, 6}, {0});
  CHECK(bind({ids, i64({1, 3, 2}, {0})}).find("half") == 3);
  CHECK_THROWS_WITH(bind({ids}), "the model takes 2 inputs (ids, mask), but got 1");
  CHECK_THROWS_WITH(bind({ids, i32({1, 3, 2}, {0})}),
                    "input 'mask' is i32[1, 3, 2], but the model takes i64[batch, half, 2]\n"
                    "  convert it with mask.astype(\"int64\")");
  CHECK_THROWS_WITH(bind({ids, i64({3, 2}, {0})}), mentions("mask[None]"));
  CHECK_THROWS_WITH(bind({ids, i64({}, {0})}), mentions("needs rank 3"));
  CHECK_THROWS_WITH(bind({ids, i64({1, 3, 5}, {0})}), mentions("axis 2 must have size 2, not 5"));
  CHECK_THROWS_WITH(bind({ids, i64({4, 3, 2}, {0})}),
                    "input 'mask' is i64[4, 3, 2], but the model takes i64[batch, half, 2]\n"
                    "  axis 0 must have size 1, not 4, because input 'ids' makes batch 1");
  CHECK_THROWS_WITH(bind({ids, i64({1, 2, 2}, {0})}), mentions("input 'mask' makes half 2"));
}

}  // namespace
}  // namespace brz::testing
