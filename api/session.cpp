#include "braze/session.h"

#include "session/engine.h"
#include "session/model_files.h"
#include "session/session_options.h"

namespace braze {
namespace {

SessionOptions cached_by_default(SessionOptions options) {
  options.cache = options.cache.value_or(true);
  return options;
}

}  // namespace

Session SessionAccess::open(SessionOptions options, const ReadModel& read,
                            brz::ThreadPool::OpenMp open_mp) {
  return brz::with_public_errors([&] {
    brz::check_options(options);
    const auto limit = options.memory_limit > 0
                           ? std::make_shared<brz::MemoryLimit>(options.memory_limit)
                           : nullptr;
    const brz::MemoryLimit::Scope scope(limit.get());
    return Session(std::make_unique<Session::Impl>(std::move(options), limit, read, open_mp));
  });
}

Session::Session(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}

Session::Session(const std::filesystem::path& model, SessionOptions options)
    : Session(SessionAccess::open(
          cached_by_default(std::move(options)),
          [&](const brz::OpenFile& open_file) { return brz::open_model_file(model, open_file); })) {
}

Session Session::from_bytes(std::string model, SessionOptions options) {
  return SessionAccess::open(std::move(options), [&](const brz::OpenFile& /*open_file*/) {
    return brz::open_model_bytes(std::move(model));
  });
}

Session::Session(Session&& other) noexcept = default;
Session& Session::operator=(Session&& other) noexcept = default;
Session::~Session() = default;

const std::vector<Port>& Session::inputs() const { return impl_->inputs; }
const std::vector<Port>& Session::outputs() const { return impl_->outputs; }

std::vector<Tensor> Session::run(std::span<const Input> inputs, const RunOptions& options) const {
  return impl_->serve(options,
                      [&](const Impl::Poll& poll) { return impl_->run(inputs, options, poll); });
}

void Session::run_into(std::span<const Input> inputs, std::span<const Tensor> outputs,
                       const RunOptions& options) const {
  impl_->serve(options,
               [&](const Impl::Poll& poll) { impl_->run_into(inputs, outputs, options, poll); });
}

std::vector<Value> Session::run_values(std::span<const NamedValue> inputs,
                                       const RunOptions& options) const {
  return impl_->serve(
      options, [&](const Impl::Poll& poll) { return impl_->run_values(inputs, options, poll); });
}

State Session::new_state(const std::map<std::string, std::string>& carried) const {
  return impl_->serve({}, [&](const Impl::Poll& /*poll*/) {
    return State(std::make_unique<State::Impl>(carried, impl_->fed_models.main().signature,
                                               impl_->outputs, impl_->state_owner));
  });
}

const std::vector<Port>& Session::variables() const { return impl_->variable_ports; }

std::map<std::string, Tensor> Session::get_variables(const std::vector<std::string>& names) const {
  return impl_->serve({}, [&](const Impl::Poll& /*poll*/) {
    std::map<std::string, Tensor> values;
    for (auto& [name, value] : impl_->variables.get(names)) {
      values.emplace(name, TensorAccess::wrap(std::move(value)));
    }
    return values;
  });
}

void Session::set_variables(std::span<const Input> values) const {
  impl_->serve({}, [&](const Impl::Poll& /*poll*/) { impl_->variables.set(values); });
}

Report Session::report() const {
  Report report{.compilations = impl_->builder.compilations(),
                .cache_hits = impl_->builder.cache_hits()};
  if (const auto program = impl_->fed_models.latest().programs.latest()) {
    for (brz::ClusterReport& cluster : impl_->builder.report(*program)) {
      report.clusters.push_back({std::move(cluster.device), cluster.compiled,
                                 std::move(cluster.reason), std::move(cluster.nodes),
                                 std::move(cluster.ops)});
    }
  }
  return report;
}

std::vector<Timing> Session::timings() const { return impl_->builder.timings(); }

}  // namespace braze
