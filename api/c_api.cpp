// The C API, on top of the C++ one.
#include "braze/c_api.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <utility>

#include "braze/session.h"
#include "braze/version.h"
#include "session/boundary.h"

namespace {

using brz::fail_invalid;

static_assert(BRAZE_STRING == static_cast<int>(braze::DType::string));
static_assert(BRAZE_MODE_TIERED == static_cast<int>(braze::Mode::tiered));
static_assert(BRAZE_MEMORY_LIMIT ==
              BRAZE_INVALID + static_cast<int>(braze::ErrorKind::memory_limit));

/// A port as C sees it. It points into itself and into `port`.
class Port : public braze_port {
 public:
  explicit Port(const braze::Port& port)
      : braze_port{.name = port.name.c_str(),
                   .dtype = port.dtype ? static_cast<braze_dtype>(*port.dtype) : BRAZE_UNDECLARED,
                   .rank = port.shape ? static_cast<int>(port.shape->size()) : -1,
                   .has_default = port.has_default,
                   .is_sequence = port.is_sequence && !port.key_dtype,
                   .is_optional = port.is_optional} {
    if (!port.shape) return;
    for (const braze::Dimension& size : *port.shape) {
      sizes_.push_back(size.value.value_or(-1));
      names_.push_back(size.name.c_str());
    }
    shape = sizes_.data();
    size_names = names_.data();
  }
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;

 private:
  std::vector<int64_t> sizes_;
  std::vector<const char*> names_;
};

}  // namespace

struct braze_tensor {
  braze::Tensor value;
};

struct braze_state {
  braze::State value;
};

struct braze_session {
  explicit braze_session(braze::Session opened) : value(std::move(opened)) {
    for (const braze::Port& port : value.inputs()) inputs.emplace_back(port);
    for (const braze::Port& port : value.outputs()) outputs.emplace_back(port);
    for (const braze::Port& port : value.variables()) variables.emplace_back(port);
  }

  braze::Session value;
  std::deque<Port> inputs;
  std::deque<Port> outputs;
  std::deque<Port> variables;
};

namespace {

constexpr const char* kOutOfMemory = "out of memory";

struct LastError {
  std::string text;
  const char* message = "";
};

LastError& last_error() {
  thread_local LastError error;
  return error;
}

braze_status failure(braze_status status, const char* message) noexcept {
  LastError& error = last_error();
  try {
    error.message = error.text.assign(message).c_str();
  } catch (const std::bad_alloc&) {
    error.message = kOutOfMemory;
  }
  return status;
}

template <class Body>
braze_status guarded(const Body& body) noexcept {
  try {
    brz::with_public_errors(body);
    return BRAZE_OK;
  } catch (const braze::Error& error) {
    return failure(static_cast<braze_status>(BRAZE_INVALID + static_cast<int>(error.kind())),
                   error.what());
  } catch (const std::bad_alloc&) {
    return failure(BRAZE_INVALID, kOutOfMemory);
  } catch (const std::length_error&) {
    return failure(BRAZE_INVALID, kOutOfMemory);
  } catch (const std::exception& error) {
    return failure(BRAZE_INTERNAL, error.what());
  } catch (...) {
    return failure(BRAZE_INTERNAL, "a callback threw an exception");
  }
}

template <class T>
T* given(T* pointer, const char* what) {
  if (pointer == nullptr) fail_invalid("{} is NULL", what);
  return pointer;
}

template <class T>
std::span<T> given(T* items, size_t count, const char* what) {
  return count == 0 ? std::span<T>() : std::span(given(items, what), count);
}

/// Sets `*result` to what `make` returns, or to null if that fails.
template <class T, class Make>
braze_status deliver(T** result, const Make& make) noexcept {
  return guarded([&] {
    *given(result, "the place for the result") = nullptr;
    *result = make();
  });
}

/// The caller's options, which may be those of an earlier or a later release. `first_size` is their
/// size in the first one. A program may leave the padding at their end unset, so a new member must
/// start beyond it.
template <class Options>
Options read_options(const Options* options, size_t first_size) {
  Options known{};
  if (options == nullptr) return known;
  const size_t size = options->struct_size;
  if (size < first_size) {
    fail_invalid("the options' struct_size is {}; set it to the sizeof the struct", size);
  }
  const auto* bytes = reinterpret_cast<const char*>(options);
  const size_t shared = std::min(size, sizeof known);
  if (std::any_of(bytes + shared, bytes + size, [](char byte) { return byte != 0; })) {
    brz::fail_unsupported("the options set a member that Braze {} does not know", braze::version());
  }
  std::memcpy(&known, bytes, shared);
  return known;
}

std::vector<std::string> read_fetches(const char* const* fetches, size_t count) {
  std::vector<std::string> names;
  for (const char* name : given(fetches, count, "fetches"))
    names.emplace_back(given(name, "a fetch"));
  return names;
}

braze::SessionOptions session_options(const braze_session_options* from) {
  const auto options =
      read_options(from, offsetof(braze_session_options, log_context) + sizeof(void*));
  braze::SessionOptions result{.mode = static_cast<braze::Mode>(options.mode),
                               .fallback = !options.no_fallback,
                               .strict_placement = options.strict_placement,
                               .threads = options.threads,
                               .allow_tf32 = options.allow_tf32,
                               .memory_limit = options.memory_limit,
                               .check_numerics = options.check_numerics,
                               .map_weights = (options.flags & BRAZE_MAP_WEIGHTS) != 0};
  if ((options.flags & ~uint64_t{BRAZE_MAP_WEIGHTS | BRAZE_CACHE_BYTES}) != 0)
    brz::fail_unsupported("the options set a flag that Braze {} does not know", braze::version());
  if ((options.flags & BRAZE_CACHE_BYTES) != 0) result.cache = true;
  if (options.no_cache) result.cache = false;
  if (options.device != nullptr) result.device = options.device;
  for (const braze_dim& dim : given(options.dims, options.dim_count, "dims"))
    result.dims[given(dim.name, "the name of a dim")] = dim.value;
  result.fetches = read_fetches(options.fetches, options.fetch_count);
  if (options.log == nullptr) return result;
  result.log = [log = options.log, context = options.log_context](braze::LogLevel level,
                                                                  std::string_view message) {
    log(context, static_cast<braze_log_level>(level), std::string(message).c_str());
  };
  return result;
}

braze::RunOptions run_options(const braze_run_options* from) {
  const auto options =
      read_options(from, offsetof(braze_run_options, cancelled_context) + sizeof(void*));
  braze::RunOptions result{.fetches = read_fetches(options.fetches, options.fetch_count)};
  if (options.state != nullptr) result.state = &options.state->value;
  if (options.timeout_seconds != 0) result.timeout.emplace(options.timeout_seconds);
  if (options.cancelled == nullptr) return result;
  result.cancelled = [cancelled = options.cancelled, context = options.cancelled_context] {
    return cancelled(context);
  };
  return result;
}

std::vector<int64_t> read_shape(const int64_t* shape, size_t rank) {
  const std::span sizes = given(shape, rank, "the shape");
  return {sizes.begin(), sizes.end()};
}

std::vector<braze::Input> read_inputs(const braze_input* inputs, size_t count) {
  std::vector<braze::Input> result;
  result.reserve(count);
  for (const braze_input& input : given(inputs, count, "the list of inputs")) {
    result.push_back({given(input.name, "the name of an input"),
                      given(input.tensor, "the tensor of an input")->value});
  }
  return result;
}

const braze_port* port_at(const std::deque<Port>& ports, size_t position) {
  return position < ports.size() ? &ports[position] : nullptr;
}

}  // namespace

const char* braze_version() { return braze::version().data(); }

const char* braze_last_error() { return last_error().message; }

braze_status braze_tensor_borrow(braze_dtype dtype, const int64_t* shape, size_t rank,
                                 const void* data, braze_tensor** tensor) {
  return braze_tensor_borrow_on("cpu", dtype, shape, rank, data, tensor);
}

braze_status braze_tensor_borrow_on(const char* device, braze_dtype dtype, const int64_t* shape,
                                    size_t rank, const void* data, braze_tensor** tensor) {
  return deliver(tensor, [&] {
    if (dtype == BRAZE_STRING) fail_invalid("strings are made by braze_tensor_from_strings");
    return new braze_tensor{braze::Tensor::borrow_on(given(device, "the device"),
                                                     static_cast<braze::DType>(dtype),
                                                     read_shape(shape, rank), data)};
  });
}

braze_status braze_tensor_from_strings(const int64_t* shape, size_t rank,
                                       const char* const* strings, const size_t* lengths,
                                       braze_tensor** tensor) {
  return deliver(tensor, [&] {
    const brz::Tensor shaped =
        brz::Tensor::borrow(brz::DType::string, read_shape(shape, rank), nullptr, nullptr);
    std::vector<std::string> texts;
    for (const char* text : given(strings, shaped.count(), "the list of strings")) {
      given(text, "a string");
      texts.emplace_back(text, lengths != nullptr ? lengths[texts.size()] : std::strlen(text));
    }
    return new braze_tensor{braze::Tensor::from_strings(shaped.dims(), std::move(texts))};
  });
}

void braze_tensor_free(braze_tensor* tensor) { delete tensor; }

braze_dtype braze_tensor_dtype(const braze_tensor* tensor) {
  return static_cast<braze_dtype>(tensor->value.dtype());
}

size_t braze_tensor_rank(const braze_tensor* tensor) { return tensor->value.shape().size(); }

const int64_t* braze_tensor_shape(const braze_tensor* tensor) {
  return tensor->value.shape().data();
}

int64_t braze_tensor_element_count(const braze_tensor* tensor) {
  return tensor->value.element_count();
}

void* braze_tensor_data(const braze_tensor* tensor) { return tensor->value.data(); }

braze_status braze_tensor_string_at(const braze_tensor* tensor, int64_t position,
                                    const char** string, size_t* length) {
  return deliver(string, [&] {
    const std::string_view text = given(tensor, "the tensor")->value.string_at(position);
    *given(length, "the place for the length") = text.size();
    return text.empty() ? "" : text.data();
  });
}

braze_status braze_session_open(const char* path, const braze_session_options* options,
                                braze_session** session) {
  return deliver(session, [&] {
    return new braze_session(braze::Session(given(path, "the path"), session_options(options)));
  });
}

braze_status braze_session_from_bytes(const void* bytes, size_t size,
                                      const braze_session_options* options,
                                      braze_session** session) {
  return deliver(session, [&] {
    const std::span model = given(static_cast<const char*>(bytes), size, "the model");
    return new braze_session(
        braze::Session::from_bytes({model.begin(), model.end()}, session_options(options)));
  });
}

void braze_session_free(braze_session* session) { delete session; }

size_t braze_session_input_count(const braze_session* session) { return session->inputs.size(); }

size_t braze_session_output_count(const braze_session* session) { return session->outputs.size(); }

const braze_port* braze_session_input(const braze_session* session, size_t position) {
  return port_at(session->inputs, position);
}

const braze_port* braze_session_output(const braze_session* session, size_t position) {
  return port_at(session->outputs, position);
}

braze_status braze_session_run(const braze_session* session, const braze_input* inputs,
                               size_t input_count, braze_tensor** outputs, size_t output_count,
                               const braze_run_options* options) {
  std::span<braze_tensor*> places;
  const braze_status status = guarded([&] {
    places = given(outputs, output_count, "the list of outputs");
    std::ranges::fill(places, nullptr);
    const braze::RunOptions run = run_options(options);
    const size_t declared = std::ranges::count_if(
        given(session, "the session")->value.outputs(), [&](const braze::Port& port) {
          return run.state == nullptr || !run.state->carries(port.name);
        });
    const size_t expected = run.fetches.empty() ? declared : run.fetches.size();
    if (output_count != expected) {
      fail_invalid("output_count is {}, but the {} has {}", output_count,
                   run.fetches.empty() ? "session" : "list of fetches", expected);
    }
    std::vector<braze::Tensor> results = session->value.run(read_inputs(inputs, input_count), run);
    for (size_t i = 0; i < output_count; ++i) places[i] = new braze_tensor{std::move(results[i])};
  });
  if (status == BRAZE_OK) return status;
  for (braze_tensor*& place : places) delete std::exchange(place, nullptr);
  return status;
}

braze_status braze_session_run_into(const braze_session* session, const braze_input* inputs,
                                    size_t input_count, braze_tensor* const* outputs,
                                    size_t output_count, const braze_run_options* options) {
  return guarded([&] {
    std::vector<braze::Tensor> tensors;
    tensors.reserve(output_count);
    for (const braze_tensor* output : given(outputs, output_count, "the list of outputs"))
      tensors.push_back(given(output, "an output")->value);
    given(session, "the session")
        ->value.run_into(read_inputs(inputs, input_count), tensors, run_options(options));
  });
}

braze_status braze_session_new_state(const braze_session* session, const braze_carry* carried,
                                     size_t count, braze_state** state) {
  return deliver(state, [&] {
    std::map<std::string, std::string> inputs;
    for (const braze_carry& carry : given(carried, count, "the list of carried outputs")) {
      if (!inputs.emplace(given(carry.output, "an output"), given(carry.input, "an input")).second)
        fail_invalid("output '{}' is carried twice", carry.output);
    }
    return new braze_state{given(session, "the session")->value.new_state(inputs)};
  });
}

braze_status braze_state_copy(const braze_state* state, braze_state** copy) {
  return deliver(copy, [&] { return new braze_state{given(state, "the state")->value}; });
}

braze_status braze_state_get(const braze_state* state, const char* input, braze_tensor** value) {
  return deliver(value, [&] {
    const std::string name = given(input, "the name");
    const auto values = given(state, "the state")->value.values({name});
    return new braze_tensor{values.at(name)};
  });
}

void braze_state_free(braze_state* state) { delete state; }

size_t braze_session_variable_count(const braze_session* session) {
  return session->variables.size();
}

const braze_port* braze_session_variable(const braze_session* session, size_t position) {
  return port_at(session->variables, position);
}

braze_status braze_session_get_variable(const braze_session* session, const char* name,
                                        braze_tensor** value) {
  return deliver(value, [&] {
    const std::string wanted = given(name, "the name");
    return new braze_tensor{
        given(session, "the session")->value.get_variables({wanted}).at(wanted)};
  });
}

braze_status braze_session_set_variables(const braze_session* session, const braze_input* values,
                                         size_t count) {
  return guarded(
      [&] { given(session, "the session")->value.set_variables(read_inputs(values, count)); });
}

braze_status braze_session_report(const braze_session* session, char** json) {
  return deliver(json, [&] {
    const std::string text = to_json(given(session, "the session")->value.report());
    char* copy = new char[text.size() + 1];
    std::memcpy(copy, text.c_str(), text.size() + 1);
    return copy;
  });
}

void braze_report_free(char* json) { delete[] json; }
