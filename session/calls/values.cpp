#include "session/calls/values.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "runtime/cuda/caller_memory.h"
#include "session/boundary.h"

namespace brz {
namespace {

using braze::TensorAccess;

Tensor zeros(DType dtype, Ints dims) {
  Tensor tensor = Tensor::allocate(dtype, std::move(dims));
  if (tensor.count() > 0) std::memset(tensor.data(), 0, tensor.bytes());
  return tensor;
}

void check_kind(const Port& port, const braze::Value& value) {
  // In the order of the value's alternatives.
  const std::array takes = {port.is_optional, !port.is_sequence && !port.key_dtype,
                            port.is_sequence, port.key_dtype.has_value()};
  if (takes[value.index()]) return;
  constexpr std::array kKinds = {"empty", "a tensor", "a sequence", "a map"};
  fail_invalid("input '{}' is {}, but the model takes {}", port.name, kKinds[value.index()],
               to_string(port));
}

/// Declared sizes are not compared: the tensors of a sequence often differ in a size of one name.
Ints checked_ranks(const Port& port, const braze::Sequence& sequence) {
  Ints ranks;
  for (const braze::Tensor& item : sequence) {
    const Tensor& tensor = TensorAccess::unwrap(item);
    if (tensor.dtype() != port.dtype || (port.sizes && std::ssize(*port.sizes) != tensor.rank())) {
      fail_invalid("item {} of input '{}' is {}, but the model takes {}", ranks.size(), port.name,
                   tensor.type(), to_string(port));
    }
    ranks.push_back(tensor.rank());
  }
  return ranks;
}

Tensor describe_ranks(const Ints& ranks) {
  if (ranks.empty()) return Tensor::allocate(DType::i64, {0});
  if (std::ranges::count(ranks, ranks.front()) == std::ssize(ranks)) {
    return Tensor::from_ints(DType::i64, {}, {ranks.front()});
  }
  return Tensor::from_ints(DType::i64, {std::ssize(ranks)}, ranks);
}

/// The elements, and the layout.
std::pair<Tensor, Tensor> pack(const braze::Sequence& sequence, DType dtype, int64_t rank) {
  int64_t total = 0;
  for (const braze::Tensor& item : sequence) total = checked_add(total, item.element_count());
  const Tensor elements = Tensor::allocate(dtype, {total});
  const Tensor layout = zeros(DType::i64, {std::ssize(sequence), kFirstSizeColumn + rank});
  int64_t offset = 0;
  auto* row = layout.elements<int64_t>();
  for (const braze::Tensor& item : sequence) {
    const Tensor tensor = cuda::on_host(TensorAccess::unwrap(item));
    row[kOffsetColumn] = offset;
    row[kRankColumn] = tensor.rank();
    std::ranges::copy(tensor.dims(), row + kFirstSizeColumn);
    std::copy_n(tensor.data(), tensor.bytes(), elements.data() + (offset * byte_width(dtype)));
    offset += tensor.count();
    row += layout.dims()[1];
  }
  return {elements, layout};
}

/// A graph that was written by hand may give any layout at all.
Tensor unpack(const std::string& name, const Tensor& elements, std::span<const int64_t> row) {
  const int64_t offset = row[kOffsetColumn];
  const int64_t rank = row[kRankColumn];
  const std::span sizes = row.subspan(kFirstSizeColumn);
  if (rank >= 0 && rank <= std::ssize(sizes) && offset >= 0 && offset <= elements.count()) {
    Tensor item =
        Tensor::borrow(elements.dtype(), Ints(sizes.begin(), sizes.begin() + rank),
                       elements.data() + (offset * byte_width(elements.dtype())), elements.owner());
    if (item.count() <= elements.count() - offset) return item;
  }
  fail_invalid("the layout of output '{}' has the row [{}], which does not fit its {} elements",
               name, join(row), elements.count());
}

}  // namespace

Tensor zeros_for(const Port& port) {
  Ints dims;
  for (const DeclaredSize& size : *port.sizes) dims.push_back(size.value.value_or(0));
  return zeros(*port.dtype, std::move(dims));
}

Feed::Feed(const Signature& signature, std::span<const braze::NamedValue> given)
    : arguments_(signature.inputs().size()) {
  const std::vector<Port>& ports = signature.inputs();
  const auto is_given = [&](size_t at) {
    return arguments_[at] != nullptr || std::ranges::count(parts_, at, &Parts::position) > 0;
  };
  for (size_t i = 0; i < given.size(); ++i) {
    const auto& [name, value] = given[i];
    const size_t at = signature.position(name, i);
    if (is_given(at)) fail_invalid("input '{}' is given twice", name);
    check_kind(ports[at], value);
    if (const auto* tensor = std::get_if<braze::Tensor>(&value)) {
      arguments_[at] = &TensorAccess::unwrap(*tensor);
    }
    if (const auto* map = std::get_if<braze::Map>(&value)) {
      add_map(at, ports[at], *map);
    } else if (!ports[at].is_tensor()) {
      add_structured(at, ports[at], value);
    }
  }
  for (size_t at = 0; given.size() < ports.size() && at < ports.size(); ++at) {
    if (ports[at].is_optional && !ports[at].has_default && !is_given(at)) {
      add_structured(at, ports[at], {});
    }
  }
}

void Feed::add_map(size_t position, const Port& port, const braze::Map& map) {
  const Tensor& keys = TensorAccess::unwrap(map.keys);
  const Tensor& values = TensorAccess::unwrap(map.values);
  if (keys.dtype() != port.key_dtype || values.dtype() != port.dtype || keys.rank() != 1 ||
      keys.dims() != values.dims()) {
    fail_invalid("input '{}' has the keys {} and the values {}, but the model takes a {}",
                 port.name, keys.type(), values.type(), to_string(port));
  }
  parts_.push_front({.position = position, .elements = keys.aligned()});
  arguments_[position] = &values;
}

void Feed::add_structured(size_t position, const Port& port, const braze::Value& value) {
  const bool is_present = !std::holds_alternative<std::monostate>(value);
  Parts& parts = parts_.emplace_front(
      Parts{position, Tensor::from_ints(DType::boolean, {}, {is_present ? 1 : 0})});
  // Without a rank there is no stand-in for what is absent, so the graph is imported without it.
  if (!port.dtype || (!is_present && !port.sizes) || arguments_[position] != nullptr) return;
  arguments_[position] = &parts.stand_in;
  if (!port.is_sequence) {
    parts.stand_in = zeros_for(port);
    return;
  }
  const braze::Sequence none;
  const braze::Sequence& sequence = is_present ? std::get<braze::Sequence>(value) : none;
  Ints ranks = checked_ranks(port, sequence);
  if (port.sizes) ranks = {std::ssize(*port.sizes)};
  parts.stand_in = describe_ranks(ranks);
  std::tie(parts.elements, parts.layout) =
      pack(sequence, *port.dtype, ranks.empty() ? 0 : std::ranges::max(ranks));
}

const Tensor& Feed::part(size_t position, Role role) const {
  const Parts& parts = *std::ranges::find(parts_, position, &Parts::position);
  if (role == Role::presence) return parts.presence;
  return role == Role::layout ? parts.layout : parts.elements;
}

braze::Value assemble(const PortParts& output, std::span<Tensor> results) {
  if (output.presence && results[*output.presence].int_at(0) == 0) return {};
  if (!output.data) fail_invalid("output '{}' is present, but has no contents", output.name);
  const auto take = [&](size_t place) { return TensorAccess::wrap(std::move(results[place])); };
  if (output.keys) return braze::Map{take(*output.keys), take(*output.data)};
  if (!output.layout) return take(*output.data);
  const Tensor layout = results[*output.layout].aligned();
  const int64_t columns = layout.dims()[1];
  braze::Sequence sequence;
  for (int64_t i = 0; i < layout.dims()[0]; ++i) {
    const std::span<const int64_t> row(layout.elements<int64_t>() + (i * columns), columns);
    sequence.push_back(TensorAccess::wrap(unpack(output.name, results[*output.data], row)));
  }
  if (output.is_sequence) return sequence;
  if (sequence.size() != 1) fail_invalid("the layout of output '{}' needs one row", output.name);
  return sequence.front();
}

std::vector<Tensor> apply_layouts(std::span<const PortParts> outputs, std::span<Tensor> results) {
  std::vector<Tensor> tensors;
  for (PortParts output : outputs) {
    output.keys.reset();
    tensors.push_back(output.data
                          ? TensorAccess::unwrap(std::get<braze::Tensor>(assemble(output, results)))
                          : zeros(DType::boolean, {0}));
  }
  return tensors;
}

}  // namespace brz
