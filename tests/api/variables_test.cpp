// Variables through the C++ API. tests/python has those of TensorFlow graphs, and of GPUs.
#include "tests/api/support.h"

namespace braze {
namespace {

// Adds x to the total, and fails after that if the position is out of range.
constexpr const char* kRunningSum = R"(bir 1
graph(%x: f32[3], %position: i64[1], %old: f32[3] variable("total"),
      %scale: f32[1] variable("scale")) {
  %new = add(%old, %x)
  %picked = gather(%new, %position, axis = 0)
  %scaled = mul(%picked, %scale)
  return %scaled, %new variable("total")
})";

Session open_running_sum(Mode mode = Mode::interpret) {
  return Session::from_bytes(kRunningSum, {.mode = mode, .fallback = false});
}

Floats add_and_pick(const Session& session, int64_t position) {
  const Tensor index = Tensor::borrow(DType::i64, {1}, &position);
  return values_of(session.run({{"x", floats({1, 2, 3})}, {"position", index}}).at(0));
}

Floats total_of(const Session& session) {
  return values_of(session.get_variables({"total"}).at("total"));
}

TEST_CASE("variables are neither inputs nor outputs, and start without values") {
  const Session session = open_running_sum();
  CHECK(session.inputs().size() == 2);
  CHECK(session.outputs().size() == 1);
  REQUIRE(session.variables().size() == 2);
  CHECK(session.variables()[0].name == "total");
  CHECK(session.variables()[0].shape.value().at(0).value == 3);
  CHECK(session.get_variables().empty());
  session.set_variables({{"total", floats({0, 0, 0})}});
  CHECK(session.get_variables().size() == 1);
  CHECK_THROWS_WITH(add_and_pick(session, 0), mentions("'scale' has no value"));
}

TEST_CASE("a call updates the variables only if it succeeds") {
  const Mode mode = GENERATE(Mode::jit, Mode::interpret);
  const Session session = open_running_sum(mode);
  session.set_variables({{"total", floats({10, 20, 30})}, {"scale", floats({2})}});
  CHECK(add_and_pick(session, 1) == Floats{44});
  CHECK(error_kind([&] { add_and_pick(session, 3); }) == ErrorKind::invalid);
  CHECK(total_of(session) == Floats{11, 22, 33});
  CHECK(add_and_pick(session, 2) == Floats{72});
  CHECK(all_compiled(session) == (mode == Mode::jit));
}

TEST_CASE("variables are copied in and out, all or none") {
  const Session session = open_running_sum();
  const Tensor mine = floats({1, 2, 3});
  session.set_variables({{"total", mine}});
  mine.elements<float>()[0] = -1;
  session.get_variables().at("total").elements<float>()[1] = -1;
  CHECK_THROWS_WITH(session.set_variables({{"total", mine}, {"scale", mine}}),
                    mentions("'scale' is f32[1], and cannot hold f32[3]"));
  CHECK_THROWS_WITH(session.get_variables({"totals"}), mentions("no variable 'totals'"));
  CHECK(total_of(session) == Floats{1, 2, 3});
}

}  // namespace
}  // namespace braze
