#include "session/variables.h"

#include <algorithm>
#include <unordered_map>

#include "ir/strings.h"
#include "runtime/cuda/caller_memory.h"
#include "runtime/fusions.h"
#include "session/boundary.h"
#include "session/calls/values.h"
#include "support/spelling.h"

namespace brz {
namespace {

void require_fit(const Port& port, const Tensor& value) {
  bool fits =
      port.dtype == value.dtype() && (!port.sizes || std::ssize(*port.sizes) == value.rank());
  for (int64_t axis = 0; fits && port.sizes && axis < value.rank(); ++axis) {
    fits = (*port.sizes)[axis].value.value_or(value.dims()[axis]) == value.dims()[axis];
  }
  if (fits) return;
  fail_invalid("the variable '{}' is {}, and cannot hold {}", port.name, to_string(port),
               value.type());
}

}  // namespace

Variables::Variables(const std::vector<Port>& ports) {
  for (const Port& port : ports) slots_.emplace(port.name, Slot{&port});
}

Variables::Slot& Variables::slot(std::string_view name) {
  auto found = slots_.find(name);
  if (found == slots_.end()) found = slots_.find(without_first_output(name));
  if (found != slots_.end()) return found->second;
  std::vector<std::string_view> names;
  for (const auto& entry : slots_) names.push_back(entry.first);
  fail_invalid("the model has no variable '{}'{}", name, spelling_hint(name, names));
}

void Variables::require_value(const Slot& slot) {
  if (slot.on_host || slot.on_gpu) return;
  if (slot.lost_with >= 0) {
    fail_invalid(
        "the variable '{}' is lost: cuda:{} has failed, and held its only copy\n  set or restore "
        "the variables to go on without that GPU",
        slot.port->name, slot.lost_with);
  }
  fail_invalid("the variable '{}' has no value\n  run its initializer, or set or restore it",
               slot.port->name);
}

void Variables::repair(Slot& slot) {
  if (slot.restore) store(slot, slot.on_host ? *slot.on_host : slot.restore());
}

const Tensor& Variables::host_value(Slot& slot) {
  require_value(slot);
  repair(slot);
  if (!slot.on_host) slot.on_host = cuda::on_host(*slot.on_gpu);
  return *slot.on_host;
}

void Variables::store(Slot& slot, std::optional<Tensor> value) {
  slot = {slot.port};
  if (value) (cuda::callers_gpu(*value) >= 0 ? slot.on_gpu : slot.on_host) = std::move(value);
}

bool Variables::forget_lost_copies() {
  const std::scoped_lock lock(mutex_);
  bool any = false;
  for (auto& [name, slot] : slots_) {
    if (!slot.on_gpu || !cuda::is_lost(*slot.on_gpu)) continue;
    slot.lost_with = cuda::callers_gpu(*std::exchange(slot.on_gpu, std::nullopt));
    slot.restore = nullptr;
    any = true;
  }
  return any;
}

std::map<std::string, Tensor> Variables::get(const std::vector<std::string>& names) {
  std::map<std::string, Tensor> values;
  const auto add = [&](const std::string& name, Slot& slot) {
    values[name] = deep_copy(host_value(slot));
  };
  try {
    const std::scoped_lock lock(mutex_);
    for (const std::string& name : names) add(name, slot(name));
    for (auto& [name, slot] : slots_) {
      if (names.empty() && (slot.on_host || slot.on_gpu || slot.lost_with >= 0))
        add(slot.port->name, slot);
    }
  } catch (const Error&) {
    if (!forget_lost_copies()) throw;
    return get(names);
  }
  return values;
}

Tensor Variables::view(std::string_view name) {
  try {
    const std::scoped_lock lock(mutex_);
    Slot& viewed = slot(name);
    const Tensor& value = host_value(viewed);
    std::shared_ptr<const Tensor> holder = viewed.view.lock();
    if (!holder) viewed.view = holder = std::make_shared<const Tensor>(value);
    return Tensor::borrow(value.dtype(), value.dims(), value.data(), std::move(holder));
  } catch (const Error&) {
    if (!forget_lost_copies()) throw;
    return view(name);
  }
}

void Variables::set(std::span<const braze::Input> values) {
  std::vector<std::pair<Slot*, Tensor>> copies;
  for (const auto& [name, value] : values) {
    Slot& place = slot(name);
    const Tensor& tensor = braze::TensorAccess::unwrap(value);
    require_fit(*place.port, tensor);
    copies.emplace_back(&place, deep_copy(cuda::on_host(tensor)));
  }
  const std::scoped_lock lock(turn_mutex_, mutex_);
  for (auto& [place, tensor] : copies) store(*place, std::move(tensor));
}

Variables::Use::Use(Variables& variables, const Program& program)
    : variables_(variables), program_(program) {
  if (!program.written_variables.empty()) turn_ = std::unique_lock(variables.turn_mutex_);
}

Variables::Use::~Use() {
  if (!is_reader_) return;
  const std::scoped_lock lock(variables_.mutex_);
  --variables_.readers_;
}

void Variables::Use::fill(std::span<Tensor> operands) {
  const std::vector<VariablePart>& reads = program_.read_variables;
  if (reads.empty()) return;
  const bool graph_checks =
      std::ranges::count(reads, Role::variable_is_set, &VariablePart::role) > 0;
  const std::scoped_lock lock(variables_.mutex_);
  if (!std::exchange(is_reader_, true)) ++variables_.readers_;
  for (const auto& [name, role, place] : reads) {
    Slot& slot = variables_.slot(name);
    if (slot.restore && !cuda::is_lost(*slot.on_gpu)) repair(slot);
    const bool is_set = slot.on_host || slot.on_gpu;
    if (!graph_checks || slot.lost_with >= 0) require_value(slot);
    if (role == Role::variable_is_set) {
      operands[place] = Tensor::from_ints(DType::boolean, {}, {is_set ? 1 : 0});
      continue;
    }
    const int gpu = program_.executor->best_gpu_for(place);
    if (is_set && !slot.on_gpu && gpu >= 0 && slot.on_host->count() > 0 &&
        slot.on_host->dtype() != DType::string) {
      slot.on_gpu = cuda::try_copy_to_gpu(*slot.on_host, gpu);
    }
    const auto& value = slot.on_gpu && (gpu >= 0 || !slot.on_host) ? slot.on_gpu : slot.on_host;
    operands[place] = is_set ? *value : zeros_for(*slot.port);
  }
}

void Variables::Use::take(std::vector<Tensor>& results) {
  for (const auto& [name, role, place] : program_.written_variables) {
    if (role != Role::variable) continue;
    const auto makes_it = [&](const Update& update) {
      return std::ranges::count(update.results, place) > 0;
    };
    if (std::ranges::none_of(pending_.updates, makes_it))
      require_fit(*variables_.slot(name).port, results[place]);
    written_[name] = std::move(results[place]);
  }
  for (const auto& [name, role, place] : program_.written_variables) {
    if (role == Role::variable_is_set && results[place].int_at(0) == 0) written_[name].reset();
  }
}

std::string_view Variables::Use::name_of(size_t result) const {
  return std::ranges::find(program_.written_variables, result, &VariablePart::place)->name;
}

void Variables::Use::choose_memory() {
  // On a GPU, variables that were assigned one value share its memory, as a reshape of one does.
  std::unordered_map<const std::byte*, int> holders;
  const auto note = [&](const std::optional<Tensor>& value) {
    if (value && cuda::callers_gpu(*value) >= 0) ++holders[value->data()];
  };
  for (const auto& [name, slot] : variables_.slots_) note(slot.on_gpu);
  for (const auto& [name, value] : written_) note(value);
  for (const Update& update : pending_.updates) std::ranges::for_each(update.operands, note);
  for (Update& update : pending_.updates) {
    update.may_overwrite = variables_.readers_ == 1;
    for (size_t i = 0; i < update.results.size(); ++i) {
      const Tensor& old = update.old_value(i);
      constexpr int kItsSlotAndItsUpdate = 2;
      const bool is_shared = cuda::callers_gpu(old) < 0
                                 ? !variables_.slot(name_of(update.results[i])).view.expired()
                                 : holders[old.data()] > kItsSlotAndItsUpdate;
      if (is_shared) update.may_overwrite = false;
    }
  }
}

/// Moves a scatter into the slot's spare block, if that is free. Gives the next spare.
Variables::Spare Variables::Use::switch_blocks(Update& update, Slot& slot) {
  const int64_t position = update.fusion().integers("overwrites").front();
  Update repeated = update;
  repeated.may_overwrite = true;
  // The others may lie in the caller's memory.
  for (int64_t i = 0; i < std::ssize(repeated.operands); ++i) {
    if (i != position) repeated.operands[i] = deep_copy(cuda::on_host(repeated.operands[i]));
  }
  if (slot.spare.catch_up && slot.spare.view.expired()) {
    update.operands[position] = std::exchange(slot.spare, {}).catch_up();
    update.may_overwrite = true;
  }
  return {slot.view, [program = program_.executor, apply = pending_.apply, repeated]() mutable {
            apply({&repeated, 1}, {});
            return repeated.new_values.front();
          }};
}

void Variables::Use::apply_updates() {
  choose_memory();
  for (Update& update : pending_.updates) {
    const std::string_view name = name_of(update.results.front());
    Slot& slot = variables_.slot(name);
    if (update.is_scatter() && !is_gpu_fusion(update.fusion()) && variables_.readers_ == 1 &&
        !slot.view.expired() && slot.on_host->data() == update.old_value(0).data()) {
      spares_[name] = switch_blocks(update, slot);
    }
  }
  pending_.apply(pending_.updates, [&](const Tensor& damaged, std::function<Tensor()> restore) {
    for (auto& [name, slot] : variables_.slots_) {
      if (!slot.on_gpu || slot.on_gpu->data() != damaged.data()) continue;
      slot.restore = [program = program_.executor, restore] { return restore(); };
    }
  });
  for (Update& update : pending_.updates) {
    for (size_t i = 0; i < update.results.size(); ++i) {
      // The graph may say that the variable has no value.
      if (auto& value = written_[name_of(update.results[i])])
        value = std::move(update.new_values[i]);
    }
  }
}

void Variables::Use::commit() {
  if (written_.empty()) return;
  const std::scoped_lock lock(variables_.mutex_);
  if (!pending_.updates.empty()) apply_updates();
  for (auto& [name, value] : written_) store(variables_.slot(name), std::move(value));
  for (auto& [name, spare] : spares_) variables_.slot(name).spare = std::move(spare);
}

}  // namespace brz
