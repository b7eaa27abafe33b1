// A graph's leaves and scopes, and the model that a session makes of it.
#include <algorithm>

#include "api/graph/access.h"
#include "formulas/formulas.h"
#include "ir/checks/verifier.h"
#include "ir/model/graph_ports.h"
#include "ir/strings.h"
#include "ir/text/text.h"
#include "runtime/cuda/caller_memory.h"
#include "session/session_access.h"

namespace braze {
namespace {

using Access = GraphAccess;

void require_new_port(const brz::Graph& graph, const std::vector<std::string>& names,
                      const std::string& name, const char* kind) {
  if (&graph.insertion() != &graph.body) {
    brz::fail_invalid("{} '{}' cannot be added inside a branch or loop", kind, name);
  }
  if (name.empty()) brz::fail_invalid("an {} needs a name", kind);
  if (std::ranges::count(names, name) > 0)
    brz::fail_invalid("there is an {} '{}' already", kind, name);
}

void require_finished(const brz::Graph& graph) {
  if (graph.output_names.empty()) {
    brz::fail_invalid("the graph has no outputs; add one with Graph::output");
  }
  verify(graph);
}

/// Keeps the graph as text, whose parser fixes sizes and picks fetches, and the weights beside it.
class BuiltModel : public brz::Model {
 public:
  explicit BuiltModel(const brz::Graph& graph) : Model(input_ports(graph), output_ports(graph)) {
    const auto store = [this](const brz::Tensor& tensor) -> std::optional<int64_t> {
      if (tensor.dtype() == brz::DType::string) return std::nullopt;
      constants_.push_back(tensor);
      return std::ssize(constants_) - 1;
    };
    text_ = to_text(graph, {.store = store});
  }

  std::unique_ptr<brz::Graph> import(const brz::ImportOptions& options) const override {
    const auto find = [this](int64_t number, brz::DType, const brz::Ints&) {
      return constants_.at(number);
    };
    return brz::parse_graph(
        text_, {.sizes = options.sizes, .fetches = options.fetches, .find_stored = find});
  }

 private:
  std::string text_;
  std::vector<brz::Tensor> constants_;
};

}  // namespace

struct Graph::Scope::Impl {
  Access::State state;
  brz::Origin outer = state->scoped;
};

Graph::Scope::Scope(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Graph::Scope::~Scope() { impl_->state->scoped = std::move(impl_->outer); }

Graph::Graph() : impl_(std::make_shared<Impl>()) {}

Expr Graph::input(std::string name, DType dtype, const Shape& shape) {
  return brz::with_public_errors([&] {
    brz::Graph& graph = impl_->graph;
    require_new_port(graph, graph.input_names, name, "input");
    brz::Type type{brz::to_internal(dtype), Access::unwrap(shape)};
    graph.origin = {};
    return Access::wrap(impl_, graph.add_input(std::move(name), std::move(type)));
  });
}

void Graph::output(std::string name, const Expr& value) {
  brz::with_public_errors([&] {
    require_new_port(impl_->graph, impl_->graph.output_names, name, "output");
    impl_->graph.add_output(std::move(name), Access::unwrap(impl_, value));
  });
}

Expr Graph::constant(const Tensor& tensor) {
  return Access::build(impl_, "constant", [&] {
    return brz::constant(impl_->graph, deep_copy(brz::cuda::on_host(TensorAccess::unwrap(tensor))));
  });
}

Expr Graph::full(DType dtype, const Shape& shape, double number) {
  return Access::build(impl_, "full", [&] {
    check_number(number, brz::to_internal(dtype));
    return brz::full(impl_->graph, {brz::to_internal(dtype), Access::unwrap(shape)}, number);
  });
}

Expr Graph::arange(const Size& count) {
  return Access::build(impl_, "arange", [&] {
    return count_to(impl_->graph, Access::unwrap(Shape{count}).front());
  });
}

Expr Graph::value_of(const Size& size) {
  return Access::build(impl_, "value_of",
                       [&] { return size_value(impl_->graph, Access::unwrap(size)); });
}

Graph::Scope Graph::on(std::string_view device) {
  const std::optional<brz::Device> parsed = brz::parse_device(device);
  if (!parsed || parsed->kind == brz::Device::Kind::any) {
    throw Error(ErrorKind::invalid,
                fmt::format("a device is cpu, cuda or cuda:N, not '{}'", device));
  }
  auto scope = std::make_unique<Scope::Impl>(Scope::Impl{impl_});
  impl_->scoped.device = *parsed;
  return Scope(std::move(scope));
}

Graph::Scope Graph::colocate(std::string group) {
  if (group.empty()) throw Error(ErrorKind::invalid, "a colocation group needs a name");
  auto scope = std::make_unique<Scope::Impl>(Scope::Impl{impl_});
  const std::string& outer = scope->outer.group;
  if (!outer.empty() && outer != group) impl_->graph.colocations.emplace_back(outer, group);
  impl_->scoped.group = std::move(group);
  return Scope(std::move(scope));
}

Graph::Scope Graph::named(std::string name) {
  auto scope = std::make_unique<Scope::Impl>(Scope::Impl{impl_});
  impl_->scoped.sources = {std::move(name)};
  return Scope(std::move(scope));
}

std::string Graph::to_text() const {
  return brz::with_public_errors([&] {
    require_finished(impl_->graph);
    return brz::to_text(impl_->graph);
  });
}

Session::Session(const Graph& graph, SessionOptions options)
    : Session(SessionAccess::open(std::move(options), [&](const brz::OpenFile& /*open_file*/) {
        const brz::Graph& built = Access::state(graph)->graph;
        require_finished(built);
        return std::make_unique<BuiltModel>(built);
      })) {}

}  // namespace braze
