// The generator's bits. tests/python has the distributions.
#include "formulas/numbers/random.h"

#include "interpreter/interpreter.h"
#include "ir/builder.h"
#include "tests/support/catch.h"

namespace brz::testing {
namespace {

Ints encrypt(const Ints& key, const Ints& counter) {
  Graph graph;
  const auto word = [&](int64_t bits) {
    return constant(graph, Tensor::from_ints(DType::u32, {}, {bits}));
  };
  for (const Value half :
       threefry({word(key[0]), word(key[1])}, {word(counter[0]), word(counter[1])})) {
    graph.add_output("half", half);
  }
  const std::vector<Tensor> results = interpret(graph, {});
  return {results[0].int_at(0), results[1].int_at(0)};
}

TEST_CASE("threefry gives the known answers that its authors publish") {
  const Ints ones = {0xffffffff, 0xffffffff};
  CHECK(encrypt({0, 0}, {0, 0}) == Ints{0x6b200159, 0x99ba4efe});
  CHECK(encrypt(ones, ones) == Ints{0x1cb996fc, 0xbb002be7});
  CHECK(encrypt({0x13198a2e, 0x03707344}, {0x243f6a88, 0x85a308d3}) ==
        Ints{0xc4923a9c, 0x483df7a0});
}

}  // namespace
}  // namespace brz::testing
