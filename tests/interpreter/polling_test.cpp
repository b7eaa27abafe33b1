// Each kernel polls in the middle of one long item of work, so that a deadline can end it.
#include "ir/string_ops.h"
#include "ir/strings.h"
#include "tests/interpreter/evaluate.h"

namespace brz::testing {
namespace {

constexpr int64_t kLong = int64_t{1} << 21;

/// Like any `RunContext` it does a loop in one piece, so all its polls but one for each node come
/// from within kernels.
class Impatient : public RunContext {
 public:
  void poll() override {
    if (++polls_ > 16) throw Error(ErrorKind::interrupted, "too late");
  }

 private:
  int polls_ = 0;
};

bool is_ended(const Tensor& input, const std::function<Value(Value)>& build) {
  Graph graph;
  graph.add_output("y", build(graph.add_input("x", input.type())));
  Impatient context;
  try {
    Interpreter(graph).run({&input, 1}, context);
  } catch (const Error& error) {
    return error.kind() == ErrorKind::interrupted;
  }
  return false;
}

TEST_CASE("kernels of numbers can be ended") {
  Random random(1);
  const Tensor line = random_tensor(random, DType::f32, {kLong}, 0, 1);
  CHECK_FALSE(is_ended(f32({8}, {1}), [](Value x) { return top_k(x, 0, 8, false)[0]; }));
  CHECK(is_ended(line, [](Value x) { return top_k(x, 0, 1, false)[0]; }));
  CHECK(is_ended(line, [](Value x) { return nonzero(x); }));
  CHECK(is_ended(line, [](Value x) { return reduce(x, Op::add, {0}); }));
  CHECK(is_ended(line, [](Value x) { return arg_reduce(x, Op::max, 0); }));
  CHECK(is_ended(line, [](Value x) { return scan(x, Op::add, 0); }));
  CHECK(is_ended(line, [](Value x) { return reduce_window(x, Op::max, {kLong}, {}); }));
  CHECK(is_ended(line, [](Value x) { return gather(x, {cast(x, DType::i64)}, 0, false); }));
  CHECK(is_ended(line, [](Value x) { return scatter(x, x, {cast(x, DType::i64)}, 0, false); }));
  CHECK(
      is_ended(line, [](Value x) { return dot(reshape(x, {1, kLong}), reshape(x, {kLong, 1})); }));

  // Reading these takes fewer polls than that, and the work on them more.
  const Tensor square = random_tensor(random, DType::f32, {512, 512});
  const Tensor row = square.reshaped({square.count()});
  CHECK(is_ended(row, [](Value x) { return top_k(x, 0, x.dim(0), false)[0]; }));
  CHECK(is_ended(row, [](Value x) { return unique(x, true)[0]; }));
  CHECK(is_ended(row.reshaped({row.count() / 2, 2}), [](Value x) { return dft(x, false); }));
  CHECK(is_ended(square, [](Value x) { return det(x); }));
}

TEST_CASE("kernels of texts can be ended") {
  std::vector<std::string> numbers(kLong / 16);
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = std::to_string(i);
  const Tensor texts = string_tensor({kLong / 16}, numbers);
  CHECK(is_ended(texts, [](Value x) { return string_cast(x, DType::f32); }));
  CHECK(is_ended(texts, [](Value x) { return string_concat(x, x); }));
  CHECK(is_ended(texts, [](Value x) { return string_split(x, ",", -1)[1]; }));
  CHECK(is_ended(texts, [](Value x) { return string_normalize(x, x, "keep", false); }));
  CHECK(is_ended(texts, [](Value x) { return unique(x, true)[0]; }));
}

}  // namespace
}  // namespace brz::testing
