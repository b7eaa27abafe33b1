// The caller's own output buffers on the host, and the limit on a session's memory.
#include <numeric>

#include "tests/api/support.h"

namespace braze {
namespace {

constexpr const char* kOutputs = R"(bir 1
graph(%a: f32[n], %b: f32[n]) {
  %sum = add(%a, %b)
  %product = mul(%sum, %b)
  return %sum, %product, %sum as "again", %a as "same"
})";

constexpr const char* kSquare = R"(bir 1
graph(%x: f32[n]) {
  %square = mul(%x, %x)
  return %square
})";

Tensor over(Floats& values) {
  return Tensor::borrow(DType::f32, {std::ssize(values)}, values.data());
}

TEST_CASE("a run fills the caller's buffers, and nothing around them") {
  const Mode mode = GENERATE(Mode::jit, Mode::interpret);
  const Session session = Session::from_bytes(kOutputs, {.mode = mode, .fallback = false});
  for (const int64_t count : {0, 1, 16, 17, 1001}) {
    Floats a(count);
    std::iota(a.begin(), a.end(), 0.0F);
    Floats b(count, 2);
    Floats block(4 * (count + 1) + 1, -1);
    Floats expected = block;
    std::vector<Tensor> outputs;
    for (int64_t k = 0; k < 4; ++k) {
      const int64_t first = 1 + (k * (count + 1));
      outputs.push_back(Tensor::borrow(DType::f32, {count}, &block[first]));
      for (int64_t i = 0; i < count; ++i)
        expected[first + i] = Floats{a[i] + 2, 2 * (a[i] + 2), a[i] + 2, a[i]}[k];
    }
    session.run_into(std::vector<Input>{{"a", over(a)}, {"b", over(b)}}, outputs);
    CHECK(block == expected);
  }
  CHECK(all_compiled(session) == (mode == Mode::jit));
}

TEST_CASE("outputs may overlap inputs, and follow the fetches") {
  const Session session = Session::from_bytes(kOutputs, {.fallback = false});
  Floats a(100, 1);
  Floats b(100, 2);
  session.run_into({{"a", over(a)}, {"b", over(b)}}, {over(a), over(b)},
                   {.fetches = {"product", "same"}});
  CHECK(a == Floats(100, 6));
  CHECK(b == Floats(100, 1));
}

TEST_CASE("buffers that do not fit are refused, and left alone if too small") {
  const Session session = Session::from_bytes(kOutputs);
  Floats in(100, 1);
  Floats out(99, 7);
  const auto run_into = [&](std::initializer_list<Tensor> outputs, std::vector<std::string> names) {
    session.run_into({{"a", over(in)}, {"b", over(in)}}, outputs, {.fetches = std::move(names)});
  };
  CHECK_THROWS_WITH(run_into({over(out)}, {}), mentions("4 outputs, but got tensors for 1"));
  CHECK_THROWS_WITH(run_into({over(out)}, {"sum"}),
                    "output 'sum' is f32[100], but the tensor for it is f32[99]");
  CHECK_THROWS_WITH(run_into({Tensor::allocate(DType::i32, {100})}, {"sum"}), mentions("i32[100]"));
  CHECK_THROWS_WITH(run_into({over(out), over(out)}, {"sum", "same"}), mentions("overlap"));
  CHECK(out == Floats(99, 7));
}

TEST_CASE("compiled code writes straight into the caller's buffer") {
  const Session session = Session::from_bytes(kSquare, {.fallback = false, .memory_limit = 10'000});
  Floats in(100'000, 3);
  Floats out(in.size());
  session.run_into({{"x", over(in)}}, {over(out)});
  CHECK(out == Floats(in.size(), 9));
  CHECK_THROWS_WITH(session.run({{"x", over(in)}}), mentions("its memory limit is 10000"));
}

TEST_CASE("the limit counts the results that are alive, and not those that are gone") {
  const Mode mode = GENERATE(Mode::jit, Mode::interpret);
  const Session session = Session::from_bytes(kSquare, {.mode = mode, .memory_limit = 1'000'000});
  const auto run = [&](size_t count) { return session.run({{"x", floats(Floats(count, 2))}}); };
  std::vector<Tensor> held = run(150'000);
  CHECK(error_kind([&] { run(150'000); }) == ErrorKind::memory_limit);
  held.clear();
  for (const size_t count : {150'000, 20'000, 200'000, 1, 210'000})
    CHECK(values_of(run(count)[0]) == Floats(count, 4));
}

TEST_CASE("the limit covers loading, and what is kept for speed makes way") {
  Graph graph;
  const Expr x = graph.input("x", DType::f32, {"n", 256});
  const Expr weights = graph.constant(floats(Floats(256 * 256, 1), {256, 256}));
  graph.output("y", reduce_sum(matmul(x, weights), {0, 1}));
  graph.output("twice", graph.input("z", DType::f32, {"m"}) * 2);
  CHECK(error_kind([&] { Session(graph, {.memory_limit = 1000}); }) == ErrorKind::memory_limit);
  CHECK(error_kind([&] { Session(graph, {.memory_limit = -1}); }) == ErrorKind::invalid);

  const Session session(graph, {.threads = 1, .memory_limit = 4'000'000});
  const auto run = [&](int64_t rows, size_t count) {
    const Tensor ones = floats(Floats(rows * 256, 1), {rows, 256});
    return values_of(session.run({{"x", ones}, {"z", floats(Floats(count))}})[0])[0];
  };
  CHECK(run(2048, 1) == 2048 * 256 * 256);
  CHECK(run(1, 600'000) == 256 * 256);
}

}  // namespace
}  // namespace braze
