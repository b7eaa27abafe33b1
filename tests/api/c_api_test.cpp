// The C API. tests/python compiles it as C, and links it to both libraries.
#include "braze/c_api.h"

#include <array>
#include <cstring>
#include <memory>
#include <thread>
#include <vector>

#include "tests/support/catch.h"

namespace {

constexpr std::string_view kDouble = R"(bir 1
graph(%x: f32[n, 2]) {
  %twice = add(%x, %x) on(cuda:0)
  %square = mul(%twice, %twice)
  return %square
})";

constexpr std::string_view kEndless = R"(bir 1
graph() {
  %go = constant(true) : bool[]
  %zero = constant(0) : i64[]
  %last = while(%go, %zero) (%value: i64[]) {
    %next = add(%value, %value)
    %more = ge(%next, %value)
    yield %more, %next
  }
  return %last
})";

constexpr std::string_view kRunningSum = R"(bir 1
graph(%x: f32[1, 2], %old: f32[1, 2] variable("sum")) {
  %before = neg(%old)
  %new = add(%old, %x)
  return %before, %new variable("sum")
})";

constexpr std::string_view kHistory = R"(bir 1
graph(%past: f32[p, 2], %x: f32[s, 2]) {
  %present = concat(%past, %x, axis = 0)
  %sums = reduce(%present, axes = [0], combine = add)
  return %present, %sums
})";

using Session = std::unique_ptr<braze_session, decltype(&braze_session_free)>;
using Tensor = std::unique_ptr<braze_tensor, decltype(&braze_tensor_free)>;

Session open(std::string_view model, braze_session_options options = {.device = "cpu"}) {
  options.struct_size = sizeof options;
  braze_session* session = nullptr;
  REQUIRE(braze_session_from_bytes(model.data(), model.size(), &options, &session) == BRAZE_OK);
  return {session, braze_session_free};
}

Tensor pairs(std::vector<float>& values) {
  const std::array<int64_t, 2> shape{std::ssize(values) / 2, 2};
  braze_tensor* tensor = nullptr;
  REQUIRE(braze_tensor_borrow(BRAZE_F32, shape.data(), 2, values.data(), &tensor) == BRAZE_OK);
  return {tensor, braze_tensor_free};
}

std::vector<float> take_values(braze_tensor* tensor) {
  const Tensor owner(tensor, braze_tensor_free);
  const auto* first = static_cast<const float*>(braze_tensor_data(tensor));
  return {first, first + braze_tensor_element_count(tensor)};
}

TEST_CASE("C describes a model, runs it both ways and reports") {
  const Session session = open(kDouble);
  REQUIRE(braze_session_input_count(session.get()) == 1);
  const braze_port& port = *braze_session_input(session.get(), 0);
  CHECK(std::string(port.name) + port.size_names[0] + port.size_names[1] == "xn");
  CHECK(std::vector(port.shape, port.shape + port.rank) == std::vector<int64_t>{-1, 2});
  CHECK(port.dtype == BRAZE_F32);
  CHECK(braze_session_output(session.get(), braze_session_output_count(session.get())) == nullptr);

  std::vector<float> values{1, 2, 3, 4};
  const Tensor x = pairs(values);
  const braze_input input{"x", x.get()};
  braze_tensor* output = nullptr;
  REQUIRE(braze_session_run(session.get(), &input, 1, &output, 1, nullptr) == BRAZE_OK);
  CHECK(braze_tensor_dtype(output) == BRAZE_F32);
  CHECK(braze_tensor_shape(output)[braze_tensor_rank(output) - 1] == 2);
  CHECK(static_cast<float*>(braze_tensor_data(output))[braze_tensor_element_count(output) - 1] ==
        64);
  braze_tensor_free(output);

  output = x.get();
  REQUIRE(braze_session_run_into(session.get(), &input, 1, &output, 1, nullptr) == BRAZE_OK);
  CHECK(values == std::vector<float>{4, 16, 36, 64});

  char* json = nullptr;
  REQUIRE(braze_session_report(session.get(), &json) == BRAZE_OK);
  CHECK_THAT(json, mentions(R"("ran": "compiled")"));
  braze_report_free(json);
}

TEST_CASE("C's options reach the session") {
  std::string logged;
  const braze_dim dim{"n", 500};
  const char* fetch = "twice";
  const auto log = [](void* context, braze_log_level, const char* message) {
    *static_cast<std::string*>(context) += message;
  };
  const Session session = open(kDouble, {.mode = BRAZE_MODE_INTERPRET,
                                         .dims = &dim,
                                         .dim_count = 1,
                                         .fetches = &fetch,
                                         .fetch_count = 1,
                                         .memory_limit = 1000,
                                         .log = log,
                                         .log_context = &logged});
  CHECK_THAT(logged, mentions("interpret mode uses no GPU"));
  CHECK(std::string(braze_session_output(session.get(), 0)->name) == "twice");
  CHECK(braze_session_output(session.get(), 0)->shape[0] == 500);
  std::vector<float> values(1000);
  const Tensor x = pairs(values);
  const braze_input input{"x", x.get()};
  braze_tensor* output = x.get();
  CHECK(braze_session_run(session.get(), &input, 1, &output, 1, nullptr) == BRAZE_MEMORY_LIMIT);
  CHECK(output == nullptr);
}

TEST_CASE("C's runs end at a deadline or when cancelled") {
  const Session session = open(kEndless);
  braze_tensor* output = nullptr;
  const braze_run_options timed{.struct_size = sizeof timed, .timeout_seconds = 0.01};
  CHECK(braze_session_run(session.get(), nullptr, 0, &output, 1, &timed) == BRAZE_INTERRUPTED);
  CHECK_THAT(braze_last_error(), mentions("timed out"));
  int polls_left = 3;
  const braze_run_options cancelled{
      .struct_size = sizeof cancelled,
      .cancelled = [](void* left) { return --*static_cast<int*>(left) == 0; },
      .cancelled_context = &polls_left};
  CHECK(braze_session_run(session.get(), nullptr, 0, &output, 1, &cancelled) == BRAZE_INTERRUPTED);
  CHECK(polls_left == 0);
}

TEST_CASE("C checks numerics on request, but not for a program of the first release") {
  std::vector<float> values{1, 1e30F};
  const Tensor x = pairs(values);
  const auto run = [&](size_t struct_size) {
    const braze_session_options options{
        .struct_size = struct_size, .device = "cpu", .no_fallback = true, .check_numerics = true};
    braze_session* opened = nullptr;
    REQUIRE(braze_session_from_bytes(kDouble.data(), kDouble.size(), &options, &opened) ==
            BRAZE_OK);
    const Session session(opened, braze_session_free);
    const braze_input input{"x", x.get()};
    braze_tensor* output = nullptr;
    const braze_status status = braze_session_run(opened, &input, 1, &output, 1, nullptr);
    braze_tensor_free(output);
    return status;
  };
  CHECK(run(sizeof(braze_session_options)) == BRAZE_INVALID);
  CHECK_THAT(braze_last_error(), mentions("'square'") && mentions("an infinity"));
  CHECK(run(offsetof(braze_session_options, check_numerics)) == BRAZE_OK);
}

TEST_CASE("C lists, sets, updates and reads variables") {
  const Session session = open(kRunningSum, {.device = "cpu", .no_fallback = true});
  CHECK(braze_session_input_count(session.get()) == 1);
  REQUIRE(braze_session_variable_count(session.get()) == 1);
  const braze_port& port = *braze_session_variable(session.get(), 0);
  CHECK(std::string(port.name) == "sum");
  CHECK(std::vector(port.shape, port.shape + port.rank) == std::vector<int64_t>{1, 2});
  CHECK(braze_session_variable(session.get(), 1) == nullptr);

  std::vector<float> values{1, 2};
  const Tensor x = pairs(values);
  braze_tensor* tensor = x.get();
  CHECK(braze_session_get_variable(session.get(), "sum", &tensor) == BRAZE_INVALID);
  CHECK_THAT(braze_last_error(), mentions("'sum' has no value"));
  CHECK(tensor == nullptr);
  const braze_input start{"sum", x.get()};
  REQUIRE(braze_session_set_variables(session.get(), &start, 1) == BRAZE_OK);

  values[0] = 10;
  const braze_input input{"x", x.get()};
  const char* fetch = "before";
  const braze_run_options options{
      .struct_size = sizeof options, .fetches = &fetch, .fetch_count = 1};
  REQUIRE(braze_session_run(session.get(), &input, 1, &tensor, 1, &options) == BRAZE_OK);
  CHECK(take_values(tensor) == std::vector<float>{-1, -2});
  CHECK(braze_session_set_variables(session.get(), &input, 1) == BRAZE_INVALID);
  CHECK_THAT(braze_last_error(), mentions("no variable 'x'"));
  REQUIRE(braze_session_get_variable(session.get(), "sum", &tensor) == BRAZE_OK);
  CHECK(take_values(tensor) == std::vector<float>{11, 4});
}

TEST_CASE("C carries a state from call to call, and copies it") {
  const Session session = open(kHistory, {.device = "cpu", .no_fallback = true});
  const std::array<braze_carry, 2> carried = {{{"present", "past"}, {"present", "x"}}};
  braze_state* state = nullptr;
  CHECK(braze_session_new_state(session.get(), carried.data(), 2, &state) == BRAZE_INVALID);
  CHECK_THAT(braze_last_error(), mentions("carried twice"));
  REQUIRE(braze_session_new_state(session.get(), carried.data(), 1, &state) == BRAZE_OK);

  std::vector<float> values{1, 2};
  const Tensor x = pairs(values);
  const auto sums_after = [&](braze_state* own) {
    const braze_input input{"x", x.get()};
    const braze_run_options options{.struct_size = sizeof options, .state = own};
    braze_tensor* sums = nullptr;
    REQUIRE(braze_session_run(session.get(), &input, 1, &sums, 1, &options) == BRAZE_OK);
    return take_values(sums);
  };
  CHECK(sums_after(state) == std::vector<float>{1, 2});
  braze_state* copy = nullptr;
  REQUIRE(braze_state_copy(state, &copy) == BRAZE_OK);
  CHECK(sums_after(state) == std::vector<float>{2, 4});
  braze_state_free(state);

  braze_tensor* past = nullptr;
  CHECK(braze_state_get(copy, "x", &past) == BRAZE_INVALID);
  REQUIRE(braze_state_get(copy, "past", &past) == BRAZE_OK);
  CHECK(take_values(past) == values);
  braze_state_free(copy);
}

TEST_CASE("options of a later release work unless they set what is new") {
  struct {
    braze_session_options known;
    int64_t added;
  } later{{.struct_size = sizeof later, .mode = BRAZE_MODE_INTERPRET, .device = "cpu"}, 0};
  braze_session* session = nullptr;
  const auto open_later = [&] {
    return braze_session_from_bytes(kDouble.data(), kDouble.size(), &later.known, &session);
  };
  CHECK(open_later() == BRAZE_OK);
  braze_session_free(session);
  later.added = 1;
  CHECK(open_later() == BRAZE_UNSUPPORTED);
  later.added = 0;
  later.known.flags = BRAZE_CACHE_BYTES << 1;
  CHECK(open_later() == BRAZE_UNSUPPORTED);
  later.known.struct_size = 0;
  CHECK(open_later() == BRAZE_INVALID);
  CHECK_THAT(braze_last_error(), mentions("struct_size"));
  CHECK(session == nullptr);
}

TEST_CASE("C's mistakes give a status, and a message for their own thread") {
  const auto refusal = [](braze_status status) {
    return std::string(status == BRAZE_INVALID ? braze_last_error() : "");
  };
  braze_session* missing = nullptr;
  braze_tensor* tensor = nullptr;
  const float value = 0;
  const int64_t negative = -1;
  CHECK_THAT(refusal(braze_session_open("absent.onnx", nullptr, &missing)),
             mentions("absent.onnx"));
  CHECK_THAT(refusal(braze_session_open(nullptr, nullptr, &missing)), mentions("path is NULL"));
  CHECK_THAT(refusal(braze_tensor_borrow(BRAZE_F32, nullptr, 1, &value, &tensor)),
             mentions("shape"));
  CHECK_THAT(refusal(braze_tensor_borrow(BRAZE_F32, &negative, 1, &value, &tensor)),
             mentions("-1"));
  CHECK_THAT(refusal(braze_tensor_borrow(BRAZE_UNDECLARED, nullptr, 0, &value, &tensor)),
             mentions("no element type"));
  CHECK_THAT(refusal(braze_tensor_borrow_on("cuda", BRAZE_F32, nullptr, 0, &value, &tensor)),
             mentions("cuda:N"));
  const Session session = open(kDouble, {.mode = BRAZE_MODE_INTERPRET, .device = "cpu"});
  CHECK_THAT(refusal(braze_session_run(session.get(), nullptr, 0, nullptr, 0, nullptr)),
             mentions("the session has 1"));
  CHECK_THAT(refusal(braze_session_run(session.get(), nullptr, 0, &tensor, 1, nullptr)),
             mentions("missing input 'x'"));
  std::string elsewhere = "unset";
  std::thread([&] { elsewhere = braze_last_error(); }).join();
  CHECK(elsewhere.empty());
}

TEST_CASE("C's strings may hold zeros") {
  const int64_t count = 2;
  const std::array<const char*, 2> strings{"a\0b", ""};
  const std::array<size_t, 2> lengths{3, 0};
  braze_tensor* tensor = nullptr;
  REQUIRE(braze_tensor_from_strings(&count, 1, strings.data(), lengths.data(), &tensor) ==
          BRAZE_OK);
  const char* text = nullptr;
  size_t length = 0;
  REQUIRE(braze_tensor_string_at(tensor, 0, &text, &length) == BRAZE_OK);
  CHECK(std::string(text, length) == std::string("a\0b", 3));
  CHECK(braze_tensor_string_at(tensor, 2, &text, &length) == BRAZE_INVALID);
  braze_tensor_free(tensor);
}

}  // namespace
