// braze._native, which python/braze wraps.
#include <algorithm>
#include <atomic>
#include <mutex>

#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "api/gpu_tensors.h"
#include "braze/braze.h"
#include "python/native/arrays.h"
#include "python/native/dlpack.h"
#include "python/native/gil.h"
#include "python/native/gpu_arrays.h"
#include "python/native/host.h"
#include "python/native/maps.h"
#include "python/native/torch_tensors.h"
#include "toolchain/tools.h"

namespace nb = nanobind;

namespace brz {
namespace {

/// A model's names, and so the messages that quote them, need not be UTF-8.
nb::object to_text(std::string_view bytes) {
  PyObject* text = PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "backslashreplace");
  if (text == nullptr) throw nb::python_error();
  return nb::steal(text);
}

/// Valid while `name` lives.
std::string_view name_of(nb::handle name) {
  std::string_view text;
  if (!nb::try_cast(name, text)) {
    PyErr_Format(PyExc_TypeError, "names are strings, not %R", name.ptr());
    throw nb::python_error();
  }
  return text;
}

nb::object from_errors_module(const char* name) {
  return call_python([&] { return nb::getattr(nb::module_::import_("braze._errors"), name); });
}

const char* exception_name(braze::ErrorKind kind) {
  switch (kind) {
    case braze::ErrorKind::memory_limit: return "MemoryLimitError";
    case braze::ErrorKind::invalid: return "InvalidError";
    case braze::ErrorKind::unsupported: return "UnsupportedError";
    case braze::ErrorKind::interrupted: return "RunTimeoutError";
    case braze::ErrorKind::internal: break;
  }
  return "InternalError";
}

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const braze::Error& error) {
    PyErr_SetObject(from_errors_module(exception_name(error.kind())).ptr(),
                    to_text(error.what()).ptr());
  }
}

/// Holds a session's messages back until the GIL is held and an exception may be raised.
class PendingWarnings {
 public:
  void add(std::string_view message) {
    const std::scoped_lock lock(mutex_);
    messages_.emplace_back(message);
    any_ = true;
  }

  void issue() {
    if (!any_) return;
    const nb::object warn = from_errors_module("warn");
    for (const std::string& message : take()) {
      const nb::object text = to_text(message);
      call_python([&] { return warn(text); });
    }
  }

 private:
  std::vector<std::string> take() {
    const std::scoped_lock lock(mutex_);
    any_ = false;
    return std::exchange(messages_, {});
  }

  std::mutex mutex_;
  std::atomic<bool> any_ = false;
  std::vector<std::string> messages_;
};

/// Runs Python's signal handlers, seldom enough that short runs never wait for the GIL.
class SignalWatch {
 public:
  /// Whether a handler has raised an exception, which stays set.
  bool check(const WithoutGil& without_gil) {
    if (++polls_ <= kPollsOfSmallRun) return false;
    const auto now = Clock::now();
    if (!next_) next_ = now + kInterval;
    if (raised_ || now < *next_) return raised_;
    const WithoutGil::Pause gil(without_gil);
    raised_ = PyErr_CheckSignals() != 0;
    next_ = Clock::now() + kInterval;
    return raised_;
  }

  bool raised() const { return raised_; }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kInterval{50};
  /// Reading the clock for each would take a noticeable share of such a run.
  static constexpr int64_t kPollsOfSmallRun = 4;

  int64_t polls_ = 0;
  std::optional<Clock::time_point> next_;
  bool raised_ = false;
};

nb::list describe(const std::vector<braze::Port>& ports) {
  nb::list descriptions;
  for (const braze::Port& port : ports) {
    nb::list shape;
    for (const braze::Dimension& size : port.shape.value_or(std::vector<braze::Dimension>())) {
      shape.append(size.value || size.name.empty() ? nb::cast(size.value) : to_text(size.name));
    }
    descriptions.append(nb::make_tuple(
        to_text(port.name), port.dtype ? to_text(to_string(*port.dtype)) : nb::none(),
        port.shape ? nb::object(shape) : nb::none(), port.has_default, port.is_sequence,
        port.is_optional, port.key_dtype ? to_text(to_string(*port.key_dtype)) : nb::none()));
  }
  return descriptions;
}

/// `gpu` is where the results were asked for, or -1.
nb::object to_object(braze::Value value, int gpu) {
  if (auto* tensor = std::get_if<braze::Tensor>(&value)) {
    if (gpu < 0 || tensor->dtype() == braze::DType::string) return to_array(std::move(*tensor));
    return nb::cast(GpuTensor{std::move(*tensor), gpu});
  }
  if (const auto* map = std::get_if<braze::Map>(&value)) return to_dicts(*map);
  auto* sequence = std::get_if<braze::Sequence>(&value);
  if (sequence == nullptr) return nb::none();
  nb::list arrays;
  for (braze::Tensor& tensor : *sequence) arrays.append(to_array(std::move(tensor)));
  return arrays;
}

/// `get` runs without the GIL.
template <class Get>
nb::dict arrays_by_name(const Get& get) {
  std::map<std::string, braze::Tensor> values;
  {
    const WithoutGil without_gil;
    values = get();
  }
  nb::dict arrays;
  for (auto& [name, value] : values) arrays[to_text(name)] = to_array(std::move(value));
  return arrays;
}

/// Any thread may set it, to end the runs that it was given to.
using StopFlag = std::atomic<bool>;

class Session {
 public:
  Session(const nb::bytes& model, bool is_path, braze::SessionOptions options)
      : session_(open(std::string(model.c_str(), model.size()), is_path, std::move(options))) {
    warnings_.issue();
  }

  /// `host` runs the ops of the GraphDef that Braze lacks.
  Session(const nb::bytes& graph_def, braze::SessionOptions options, nb::handle host)
      : host_(nb::weakref(host)), session_(open_hosted(graph_def, std::move(options))) {
    warnings_.issue();
  }

  /// For a graph from PyTorch.
  Session(const nb::bytes& program, braze::SessionOptions options,
          braze::tools::OpenMpFunctions open_mp)
      : session_(open_aten(program, std::move(options), open_mp)) {
    warnings_.issue();
  }

  const braze::Session& get() const { return session_; }

  nb::list run(nb::handle fetches, const nb::dict& feed, std::optional<double> timeout,
               std::string_view output_device, const StopFlag* stop, braze::State* state) {
    braze::RunOptions options = fetching(fetches);
    if (timeout) options.timeout.emplace(*timeout);
    options.output_device = output_device;
    options.state = state;

    // Another thread may change the dictionary during the run.
    std::vector<nb::object> kept_alive;
    std::vector<braze::NamedValue> inputs;
    kept_alive.reserve(2 * feed.size());
    inputs.reserve(feed.size());
    for (const auto& [key, value] : feed) {
      const std::string_view name = name_of(kept_alive.emplace_back(nb::borrow(key)));
      inputs.push_back({name, to_value(name, value, kept_alive)});
    }

    std::vector<braze::Value> results;
    run_watched(options, stop, [&] { results = session_.run_values(inputs, options); });

    const int gpu = braze::tools::output_gpu(options);
    nb::list objects;
    for (braze::Value& result : results) objects.append(to_object(std::move(result), gpu));
    return objects;
  }

  /// `outputs` has a tensor to fill for each output, or None where Braze is to make one.
  nb::list run_tensors(const TorchPorts& ports, const nb::tuple& inputs, nb::list outputs) {
    TorchPorts::Loan loan = ports.borrow(session_, inputs, outputs);
    braze::RunOptions options;
    run_watched(options, nullptr, [&] {
      braze::tools::run_partly_into(session_, loan.inputs, loan.variables, loan.outputs, options);
    });
    ports.add_results(loan, outputs);
    return outputs;
  }

  /// `buffers` has a tensor on a GPU for each output's name, or a dense array that may be written.
  void run_into(const nb::dict& buffers, const nb::dict& feed, const StopFlag* stop) {
    braze::RunOptions options = fetching(buffers);
    std::vector<nb::object> kept_alive;
    const std::vector<braze::Input> inputs = to_tensors(session_.inputs(), feed, kept_alive);
    std::vector<braze::Tensor> outputs;
    for (const braze::Input& buffer : to_tensors(session_.outputs(), buffers, kept_alive))
      outputs.push_back(buffer.value);
    run_watched(options, stop, [&] { session_.run_into(inputs, outputs, options); });
  }

  nb::dict get_variables(const std::vector<std::string>& names) const {
    return arrays_by_name([&] { return session_.get_variables(names); });
  }

  void set_variables(const nb::dict& values) const {
    std::vector<nb::object> kept_alive;
    const std::vector<braze::Input> inputs = to_tensors(session_.variables(), values, kept_alive);
    const WithoutGil without_gil;
    session_.set_variables(inputs);
  }

 private:
  static braze::RunOptions fetching(nb::handle names) {
    braze::RunOptions options;
    if (!names.is_none()) {
      for (const nb::handle name : names) options.fetches.emplace_back(name_of(name));
    }
    return options;
  }

  /// Calls `work` without the GIL, while `options` let a signal or `stop` end it.
  template <class Work>
  void run_watched(braze::RunOptions& options, const StopFlag* stop, const Work& work) {
    if (stop != nullptr && *stop)
      throw braze::Error(braze::ErrorKind::interrupted, "the run was cancelled");
    SignalWatch signals;
    try {
      const WithoutGil without_gil;
      options.cancelled = [&] { return signals.check(without_gil) || (stop != nullptr && *stop); };
      work();
    } catch (const braze::Error&) {
      if (!signals.raised()) throw;
    }
    if (signals.raised()) throw nb::python_error();
    warnings_.issue();
  }

  braze::Session open_aten(const nb::bytes& program, braze::SessionOptions options,
                           braze::tools::OpenMpFunctions open_mp) {
    options.log = [this](braze::LogLevel, std::string_view message) { warnings_.add(message); };
    std::string bytes(program.c_str(), program.size());
    const WithoutGil without_gil;
    return braze::tools::open_aten(std::move(bytes), std::move(options), open_mp);
  }

  braze::Session open(std::string model, bool is_path, braze::SessionOptions options) {
    options.log = [this](braze::LogLevel, std::string_view message) { warnings_.add(message); };
    const WithoutGil without_gil;
    return is_path ? braze::Session(model, std::move(options))
                   : braze::Session::from_bytes(std::move(model), std::move(options));
  }

  braze::Session open_hosted(const nb::bytes& model, braze::SessionOptions options) {
    options.log = [this](braze::LogLevel, std::string_view message) { warnings_.add(message); };
    braze::tools::HostProgram host = python_host(host_);
    std::string bytes(model.c_str(), model.size());
    const WithoutGil without_gil;
    return braze::tools::open_hosted(std::move(bytes), std::move(options), std::move(host));
  }

  static braze::Tensor to_tensor(const std::vector<braze::Port>& ports, std::string_view name,
                                 nb::handle value, std::vector<nb::object>& kept_alive) {
    kept_alive.push_back(is_array(value) ? nb::borrow(value) : make_input(ports, name, value));
    if (!is_array(kept_alive.back())) return nb::cast<const GpuTensor&>(kept_alive.back()).tensor;
    return borrow_array(kept_alive.back(), name);
  }

  static std::vector<braze::Input> to_tensors(const std::vector<braze::Port>& ports,
                                              const nb::dict& values,
                                              std::vector<nb::object>& kept_alive) {
    std::vector<braze::Input> tensors;
    for (const auto& [key, value] : values) {
      const std::string_view name = name_of(kept_alive.emplace_back(nb::borrow(key)));
      tensors.push_back({name, to_tensor(ports, name, value, kept_alive)});
    }
    return tensors;
  }

  braze::Value to_value(std::string_view name, nb::handle value,
                        std::vector<nb::object>& kept_alive) const {
    if (value.is_none()) return {};
    for (const braze::Port& port : session_.inputs()) {
      if (port.key_dtype && port.name == name) return from_dict(port, value, kept_alive);
    }
    const auto is_sequence = [&](const braze::Port& port) {
      return port.is_sequence && port.name == name;
    };
    const bool is_list = nb::isinstance<nb::list>(value) || nb::isinstance<nb::tuple>(value);
    if (!is_list || std::ranges::none_of(session_.inputs(), is_sequence))
      return to_tensor(session_.inputs(), name, value, kept_alive);
    braze::Sequence sequence;
    for (const nb::handle item : nb::tuple(value))
      sequence.push_back(to_tensor(session_.inputs(), name, item, kept_alive));
    return sequence;
  }

  static nb::object make_input(const std::vector<braze::Port>& ports, std::string_view name,
                               nb::handle value) {
    const auto port = std::ranges::find_if(ports, [&](const braze::Port& each) {
      return name == each.name || name == each.name + ":0";
    });
    const bool has_dtype = port != ports.end() && port->dtype;
    const nb::object dtype = has_dtype ? numpy_dtype(*port->dtype) : nb::none();
    return call_python([&] {
      return nb::module_::import_("braze._arrays").attr("make_input")(name, value, dtype);
    });
  }

  PendingWarnings warnings_;
  nb::object host_;  // a weak reference, or null
  braze::Session session_;
};

/// `examples` holds arrays, and lists of arrays.
void compile(const nb::bytes& model, bool is_path, braze::SessionOptions options,
             const nb::dict& examples, const std::vector<std::string>& targets,
             const nb::bytes& output) {
  std::vector<braze::NamedValue> inputs;
  std::vector<nb::object> kept_alive;
  for (const auto& [key, value] : examples) {
    const std::string_view name = name_of(key);
    const auto borrow = [&](nb::handle array) {
      return borrow_array(kept_alive.emplace_back(nb::borrow(array)), name);
    };
    if (is_array(value)) {
      inputs.push_back({name, borrow(value)});
      continue;
    }
    braze::Sequence sequence;
    for (const nb::handle item : value) sequence.push_back(borrow(item));
    inputs.push_back({name, std::move(sequence)});
  }
  PendingWarnings warnings;
  options.log = [&](braze::LogLevel, std::string_view message) { warnings.add(message); };
  braze::tools::ModelSource source{std::string(model.c_str(), model.size()), is_path};
  const std::string path(output.c_str(), output.size());
  {
    const WithoutGil without_gil;
    braze::tools::compile_artifact(std::move(source), options, inputs, targets, path);
  }
  warnings.issue();
}

nb::bytes pickle(const Session& session) {
  nb::bytes bytes;
  const WithoutGil without_gil;
  braze::tools::save_session(session.get(), [&](std::span<const std::string_view> pieces) {
    const WithoutGil::Pause gil(without_gil);
    Py_ssize_t size = 0;
    for (const std::string_view piece : pieces) size += std::ssize(piece);
    bytes = nb::steal<nb::bytes>(PyBytes_FromStringAndSize(nullptr, size));
    if (!bytes.is_valid()) throw nb::python_error();
    char* next = PyBytes_AsString(bytes.ptr());
    for (const std::string_view piece : pieces) next = std::ranges::copy(piece, next).out;
  });
  return bytes;
}

void bind_options(nb::module_& module) {
  using Options = braze::SessionOptions;
  nb::class_<Options>(module, "Options")
      .def(nb::init<>())
      .def("set_mode",
           [](Options& self, std::string_view mode) { self.mode = braze::tools::parse_mode(mode); })
      .def("set_dump_dir",
           [](Options& self, const nb::bytes& path) { self.dump_dir = path.c_str(); })
      .def_rw("fallback", &Options::fallback)
      .def_rw("device", &Options::device)
      .def_rw("strict_placement", &Options::strict_placement)
      .def_rw("allow_tf32", &Options::allow_tf32)
      .def_rw("check_numerics", &Options::check_numerics)
      .def_rw("threads", &Options::threads)
      .def_rw("cache", &Options::cache, nb::arg().none())
      .def_rw("map_weights", &Options::map_weights)
      .def_rw("memory_limit", &Options::memory_limit)
      .def_rw("dims", &Options::dims)
      .def_rw("fetches", &Options::fetches)
      .def_rw("inject_fault", &Options::inject_fault);
}

nb::tuple metadata_of(const nb::bytes& model, bool is_path) {
  const onnx::Metadata found =
      braze::tools::onnx_metadata({std::string(model.c_str(), model.size()), is_path});
  nb::dict properties;
  for (const auto& [key, value] : found.properties) properties[to_text(key)] = to_text(value);
  return nb::make_tuple(to_text(found.producer), to_text(found.domain), to_text(found.description),
                        to_text(found.graph_name), to_text(found.graph_description), found.version,
                        properties);
}

void bind_session(nb::module_& module) {
  nb::class_<StopFlag>(module, "StopFlag")
      .def(nb::init<>())
      .def("is_set", [](const StopFlag& self) { return self.load(); })
      .def("set", [](StopFlag& self, bool value) { self = value; });
  nb::class_<braze::State>(module, "State")
      .def(
          "copy", [](const braze::State& self) { return self; }, nb::call_guard<WithoutGil>())
      .def("values", [](const braze::State& self, const std::vector<std::string>& inputs) {
        return arrays_by_name([&] { return self.values(inputs); });
      });
  nb::class_<Session>(module, "Session")
      .def(nb::init<const nb::bytes&, bool, braze::SessionOptions>())
      .def(nb::init<const nb::bytes&, braze::SessionOptions, braze::tools::OpenMpFunctions>())
      .def(nb::init<const nb::bytes&, braze::SessionOptions, nb::handle>())
      .def("run", &Session::run, nb::arg().none(), nb::arg(), nb::arg().none(), nb::arg(),
           nb::arg().none(), nb::arg().none())
      .def("new_state",
           [](const Session& self, const std::map<std::string, std::string>& carried) {
             return self.get().new_state(carried);
           })
      .def("run_tensors", &Session::run_tensors)
      .def("run_into", &Session::run_into, nb::arg(), nb::arg(), nb::arg().none())
      .def("inputs", [](const Session& self) { return describe(self.get().inputs()); })
      .def("outputs", [](const Session& self) { return describe(self.get().outputs()); })
      .def("variables", [](const Session& self) { return describe(self.get().variables()); })
      .def("get_variables", &Session::get_variables)
      .def("set_variables", &Session::set_variables)
      .def("view_variable",
           [](const Session& self, std::string_view name) {
             return to_array(braze::tools::view_variable(self.get(), name));
           })
      .def("written_variables",
           [](const Session& self) { return braze::tools::written_variables(self.get()); })
      .def("pickle", &pickle)
      .def("report_json", [](const Session& self) { return to_json(self.get().report()); })
      .def("timings", [](const Session& self) {
        nb::dict seconds;
        for (const auto& timing : self.get().timings()) {
          seconds[timing.step.c_str()] = timing.seconds;
        }
        return seconds;
      });
}

}  // namespace
}  // namespace brz

NB_MODULE(_native, module) {
  // Libraries such as PyTorch keep a script's globals alive past the interpreter's end, and with
  // them its sessions. That is no leak that the user could mend.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(brz::translate_error);
  brz::import_numpy();
  brz::protect_threads_at_exit();
  module.attr("version") = braze::version();
  module.def("gpu_count", braze::tools::gpu_count, nb::call_guard<brz::WithoutGil>());
  module.def("onnx_ops", [] { return braze::tools::onnx_support().ops; });
  module.def("newest_opset", [] { return braze::tools::onnx_support().newest_opset; });
  module.def("tensorflow_ops", braze::tools::tensorflow_ops);
  module.def("aten_ops", braze::tools::aten_ops);
  module.def("aten_refusals", [](const nb::bytes& program) {
    return braze::tools::aten_refusals({program.c_str(), program.size()});
  });
  module.def("onnx_metadata", brz::metadata_of);
  module.def("dlpack_bits", brz::dlpack_bits);
  module.def("dlpack_address", brz::dlpack_address);
  brz::bind_gpu_arrays(module);
  brz::bind_torch_ports(module);
  brz::bind_options(module);
  brz::bind_session(module);
  module.def("compile", brz::compile);
  module.def("write_file", [](const nb::bytes& path, const nb::bytes& contents) {
    braze::tools::write_file({path.c_str(), path.size()}, {contents.c_str(), contents.size()});
  });
}
