#include "session/fed_models.h"

#include <algorithm>

#include "session/boundary.h"

namespace brz {
namespace {

void add_if_inner(const Signature& signature, std::string_view name, const braze::Tensor& value,
                  std::vector<Port>& ports) {
  if (signature.find(name)) return;
  Port port{std::string(without_first_output(name)), to_internal(value.dtype())};
  ports.insert(std::ranges::upper_bound(ports, port.name, {}, &Port::name), std::move(port));
}

}  // namespace

std::vector<Port> inner_values(const Signature& signature, std::span<const braze::Input> given) {
  std::vector<Port> ports;
  for (const auto& [name, value] : given) add_if_inner(signature, name, value, ports);
  return ports;
}

std::vector<Port> inner_values(const Signature& signature,
                               std::span<const braze::NamedValue> given) {
  std::vector<Port> ports;
  for (const auto& [name, value] : given) {
    if (const auto* tensor = std::get_if<braze::Tensor>(&value))
      add_if_inner(signature, name, *tensor, ports);
  }
  return ports;
}

std::unique_ptr<Model> with_fed_values(std::unique_ptr<Model> model,
                                       std::span<const braze::NamedValue> examples) {
  const std::vector<Port> values = inner_values(Signature(model->inputs(), {}), examples);
  std::unique_ptr<Model> fed = values.empty() ? nullptr : model->feeding(values);
  return fed ? std::move(fed) : std::move(model);
}

FedModel& FedModels::feeding(const std::vector<Port>& values) {
  const std::scoped_lock lock(mutex_);
  latest_ = &main_;
  if (values.empty()) return main_;
  const auto are_same = [](const Port& a, const Port& b) {
    return a.name == b.name && a.dtype == b.dtype;
  };
  for (FedModel& other : others_) {
    const std::span added = std::span(other.model->inputs()).subspan(main_.model->inputs().size());
    if (std::ranges::equal(added, values, are_same)) return *(latest_ = &other);
  }
  if (auto model = main_.model->feeding(values))
    latest_ = &others_.emplace_back(std::move(model), dims_);
  return *latest_;
}

FedModel& FedModels::latest() {
  const std::scoped_lock lock(mutex_);
  return *latest_;
}

std::vector<std::shared_ptr<const Program>> FedModels::all_programs() {
  const std::scoped_lock lock(mutex_);
  std::vector<std::shared_ptr<const Program>> programs = main_.programs.all();
  for (const FedModel& other : others_)
    std::ranges::copy(other.programs.all(), std::back_inserter(programs));
  return programs;
}

}  // namespace brz
