#include "runtime/artifact/executable_format.h"

#include <algorithm>
#include <unordered_map>

#include "ir/analysis/queries.h"
#include "ir/checks/verifier.h"
#include "ir/limits.h"
#include "ir/size/atoms.h"
#include "ir/text/weights.h"

namespace brz {
namespace {

/// A name or size is written once, after kNew, and from then on as kFirstKnown + its number.
constexpr size_t kNew = 0;
constexpr size_t kConstantSize = 1;
constexpr size_t kFirstKnown = 2;

struct HashSize {
  size_t operator()(const Size& size) const { return size.hash(); }
};

class Writer {
 public:
  Writer(const StoreConstant& store, Encoder& out) : store_(store), out_(out) {}

  void graph(const Graph& graph) {
    region(graph.body);
    for (const auto* list : {&graph.input_names, &graph.output_names}) names(*list);
    for (const auto* list : {&graph.input_roles, &graph.output_roles}) {
      out_.list(*list, [&](Role role) { out_.count(static_cast<size_t>(role)); });
    }
    out_.list(graph.colocations, [&](const auto& pair) { names({pair.first, pair.second}); });
  }

  void executable(const Executable& executable) {
    graph(*executable.graph);
    out_.list(executable.kernels, [&](const HostImage& kernel) { image(kernel); });
    out_.list(executable.device_kernels, [&](const DeviceImage& kernel) {
      out_.text(kernel.name);
      out_.text(kernel.ptx);
      out_.integer(kernel.block_threads);
      out_.text(kernel.failure);
      out_.integer(kernel.dynamic_shared_bytes);
    });
    for_each_node(executable.graph->body, [&](const Node& node) {
      out_.flag(executable.calls.contains(&node));
      if (executable.calls.contains(&node)) call_with_cases(executable.calls.at(&node));
      out_.flag(executable.entries.contains(&node));
      if (executable.entries.contains(&node)) entry(executable.entries.at(&node));
    });
    out_.text(executable.failure);
    out_.flag(executable.compiled);
  }

 private:
  void name(std::string_view text) {
    const auto [known, is_new] = names_.try_emplace(std::string(text), names_.size());
    out_.count(is_new ? kNew : kFirstKnown + known->second);
    if (is_new) out_.text(text);
  }

  void names(const std::vector<std::string>& texts) {
    out_.list(texts, [&](const std::string& text) { name(text); });
  }

  void size(const Size& value) {
    if (const auto known = sizes_.find(value); known != sizes_.end()) {
      out_.count(kFirstKnown + known->second);
      return;
    }
    out_.count(value.is_constant() ? kConstantSize : kNew);
    out_.integer(value.offset());
    if (value.is_constant()) return;
    out_.list(value.terms(), [&](const Term& term) {
      out_.integer(term.coefficient);
      out_.list(term.factors, [&](const AtomRef& atom) {
        out_.count(static_cast<size_t>(atom->kind));
        name(atom->name);
        shape(atom->operands);
      });
    });
    sizes_.emplace(value, sizes_.size());
  }

  void shape(const Shape& sizes) {
    out_.list(sizes, [&](const Size& each) { size(each); });
  }

  void tensor(const Tensor& value) {
    name(to_string(value.dtype()));
    out_.integers(value.dims());
    out_.flag(value.bytes() >= kLeastStoredBytes);
    if (value.bytes() >= kLeastStoredBytes) {
      out_.integer(store_(value));
    } else {
      out_.text(bytes_of(value));
    }
  }

  void attribute(const Attribute& attribute) {
    name(attribute.name);
    const AttributeValue& value = attribute.value;
    out_.count(value.index());
    if (const auto* integer = std::get_if<int64_t>(&value)) out_.integer(*integer);
    if (const auto* real = std::get_if<float>(&value)) out_.integer(std::bit_cast<int32_t>(*real));
    if (const auto* list = std::get_if<Ints>(&value)) out_.integers(*list);
    if (const auto* list = std::get_if<Shape>(&value)) shape(*list);
    if (const auto* text = std::get_if<std::string>(&value)) name(*text);
    if (const auto* op = std::get_if<Op>(&value)) name(to_string(*op));
    if (const auto* elements = std::get_if<Tensor>(&value)) tensor(*elements);
  }

  void values(const Values& list) {
    out_.list(list, [&](Value value) {
      out_.count(numbers_.at(value.node));
      out_.integer(value.result);
    });
  }

  void node(const Node& node) {
    name(to_string(node.op));
    values(node.operands);
    out_.list(node.attributes, [&](const Attribute& each) { attribute(each); });
    out_.list(node.types, [&](const Type& type) {
      name(to_string(type.dtype));
      shape(type.shape);
    });
    out_.list(node.regions, [&](const Region& inner) { region(inner); });
    names(node.defines);
    names(node.origin.sources);
    out_.count(static_cast<size_t>(node.origin.device.kind));
    out_.integer(node.origin.device.index);
    name(node.origin.group);
    numbers_.emplace(&node, numbers_.size());
  }

  void region(const Region& region) {
    for (const auto* list : {&region.parameters, &region.nodes}) {
      out_.list(*list, [&](const auto& each) { node(*each); });
    }
    values(region.results);
  }

  void image(const HostImage& image) {
    out_.text(image.name);
    out_.text({reinterpret_cast<const char*>(image.bytes.data()), image.bytes.size()});
    out_.integer(image.entry_offset);
    out_.text(image.failure);
  }

  void call(const KernelCall& call) {
    out_.integer(call.kernel);
    shape(call.numbers);
    for (const Size* each : {&call.work_items, &call.item_cost, &call.scratch_bytes}) size(*each);
    out_.list(call.variants, [&](const DeviceVariant& each) { variant(each); });
    out_.integer(call.updated_operand);
    out_.text(call.schedule);
    shape(call.conditions);
  }

  void call_with_cases(const KernelCall& general) {
    call(general);
    out_.list(general.special_cases, [&](const KernelCall& special) { call(special); });
  }

  void variant(const DeviceVariant& variant) {
    shape(variant.conditions);
    size(variant.scratch_bytes);
    out_.list(variant.launches, [&](const DeviceLaunch& launch) {
      out_.integer(launch.kernel);
      shape(launch.numbers);
      size(launch.blocks);
      out_.flag(launch.only_copies);
    });
  }

  void entry(const ClusterEntry& entry) {
    image(entry.image);
    names(entry.symbols);
    out_.integer(entry.buffer_count);
  }

  const StoreConstant& store_;
  Encoder& out_;
  std::unordered_map<std::string, size_t> names_;
  std::unordered_map<Size, size_t, HashSize> sizes_;
  std::unordered_map<const Node*, size_t> numbers_;
};

bool fits_kind(Atom::Kind kind, size_t operands) {
  if (kind == Atom::Kind::symbol) return operands <= 1;
  return kind == Atom::Kind::floor_div || kind == Atom::Kind::mod ? operands == 2 : operands >= 2;
}

bool has_its_kernels(const Executable& executable, const Node& node, const KernelCall& call) {
  const bool on_gpu = node.origin.device.is_gpu();
  const auto exists = [&](int kernel) {
    return kernel >= 0 && kernel < (on_gpu ? std::ssize(executable.device_kernels)
                                           : std::ssize(executable.kernels));
  };
  const auto is_whole = [&](const DeviceVariant& variant) {
    return std::ranges::all_of(variant.launches, exists, &DeviceLaunch::kernel);
  };
  if (node.op != Op::fusion || !std::ranges::all_of(call.candidates(), exists, &KernelCall::kernel))
    return false;
  return !on_gpu || (!call.variants.empty() && call.variants.back().conditions.empty() &&
                     std::ranges::all_of(call.variants, is_whole) &&
                     call.updated_operand < std::ssize(node.operands));
}

/// Checks that the node's kernels and entry function exist. What the code does is taken on trust.
void verify_code(const Executable& executable, const Node& node) {
  if (const auto call = executable.calls.find(&node);
      call != executable.calls.end() && !has_its_kernels(executable, node, call->second)) {
    fail_invalid("{} calls a kernel that it cannot have", describe(node));
  }
  if (const auto entry = executable.entries.find(&node); entry != executable.entries.end()) {
    if (node.op != Op::cluster || entry->second.buffer_count < 0 ||
        entry->second.symbols.size() < node.defines.size()) {
      fail_invalid("{} has an entry function that does not fit it", describe(node));
    }
  }
}

/// Mirrors Writer. The members of a braced list are evaluated in order.
class Reader {
 public:
  Reader(Decoder& in, const FindConstant& find) : in_(in), find_(find) {}

  Executable executable() {
    Executable executable{graph(), in_.list([&] { return image(); }), in_.list([&] {
                            return DeviceImage{in_.text(), in_.text(), int32(), in_.text(),
                                               int32()};
                          })};
    for_each_node(executable.graph->body, [&](const Node& node) {
      if (in_.flag()) executable.calls[&node] = call_with_cases();
      if (in_.flag()) executable.entries[&node] = {image(), names(), int32()};
      verify_code(executable, node);
    });
    executable.failure = in_.text();
    executable.compiled = in_.flag();
    return executable;
  }

 private:
  int int32() { return static_cast<int>(in_.integer()); }

  template <class Enum>
  Enum up_to(Enum last) {
    return static_cast<Enum>(in_.index(static_cast<size_t>(last) + 1));
  }

  std::string_view name() {
    const size_t tag = in_.index(kFirstKnown + names_.size());
    return tag >= kFirstKnown ? names_[tag - kFirstKnown] : names_.emplace_back(in_.view());
  }

  std::vector<std::string> names() {
    return in_.list([&] { return std::string(name()); });
  }

  template <class Parse>
  auto parsed_name(const Parse& parse) {
    const std::string_view text = name();
    const auto value = parse(text);
    if (!value) fail_unsupported("'{}' is unknown to this Braze", text);
    return *value;
  }

  AtomRef atom() {
    const Atom::Kind kind = up_to(Atom::Kind::broadcast);
    std::string symbol(name());
    if (++size_depth_ > kMaxSizeDepth + 1) fail_invalid("a size is nested too deeply");
    Shape operands = shape();
    --size_depth_;
    if (!fits_kind(kind, operands.size())) fail_invalid("a size has the wrong count of operands");
    const Size made = make_atom(kind, std::move(operands), std::move(symbol));
    if (made.as_atom() == nullptr) fail_invalid("a size is not in its simplest form");
    return made.terms().front().factors.front();
  }

  Size size() {
    const size_t tag = in_.index(kFirstKnown + sizes_.size());
    if (tag >= kFirstKnown) return sizes_[tag - kFirstKnown];
    const int64_t offset = in_.integer();
    if (tag == kConstantSize) return offset;
    std::vector<Term> terms =
        in_.list([&] { return Term{in_.integer(), in_.list([&] { return atom(); })}; });
    if (std::ranges::any_of(terms, [](const Term& term) { return term.factors.empty(); }))
      fail_invalid("a size is not in its simplest form");
    return sizes_.emplace_back(Size::from_terms(std::move(terms), offset));
  }

  Shape shape() {
    return in_.list([&] { return size(); });
  }

  Tensor tensor() {
    const DType dtype = parsed_name(parse_dtype);
    Ints dims = in_.integers();
    if (in_.flag()) return find_(in_.integer(), dtype, std::move(dims));
    return Weights{in_.view()}.at(0, dtype, std::move(dims)).clone();
  }

  Attribute attribute(Op op) {
    const std::string_view text = name();
    const std::vector<AttributeSpec>& specs = info(op).attributes;
    const auto spec = std::ranges::find(specs, text, &AttributeSpec::name);
    if (spec == specs.end() || up_to(AttributeKind::real) != spec->kind) {
      fail_unsupported("the attribute '{}' of {} is unknown to this Braze", text, op);
    }
    switch (spec->kind) {
      case AttributeKind::integer: return {spec->name, in_.integer()};
      case AttributeKind::integers: return {spec->name, in_.integers()};
      case AttributeKind::sizes: return {spec->name, shape()};
      case AttributeKind::text: return {spec->name, std::string(name())};
      case AttributeKind::op: return {spec->name, parsed_name(parse_op)};
      case AttributeKind::real:
        return {spec->name, std::bit_cast<float>(static_cast<int32_t>(in_.integer()))};
      case AttributeKind::tensor: break;
    }
    return {spec->name, tensor()};
  }

  Values values() {
    return in_.list([&] {
      Node* node = nodes_[in_.index(nodes_.size())];
      return node->result(static_cast<int>(in_.index(node->types.size())));
    });
  }

  std::unique_ptr<Node> node() {
    const Op op = parsed_name(parse_op);
    auto node = std::make_unique<Node>(
        Node{op, values(), in_.list([&] { return attribute(op); }),
             in_.list([&] { return Type{parsed_name(parse_dtype), shape()}; }),
             in_.list([&] { return region(); }), names(),
             Origin{names(), {up_to(Device::Kind::cuda), int32()}, std::string(name())}, graph_});
    nodes_.push_back(node.get());
    return node;
  }

  Region region() {
    if (++region_depth_ > kMaxRegionDepth) fail_invalid("regions are nested too deeply");
    Region region{in_.list([&] { return node(); }), in_.list([&] { return node(); }), values()};
    --region_depth_;
    return region;
  }

  std::unique_ptr<Graph> graph() {
    auto graph = std::make_unique<Graph>();
    graph_ = graph.get();
    graph->body = region();
    for (auto* list : {&graph->input_names, &graph->output_names}) *list = names();
    for (auto* list : {&graph->input_roles, &graph->output_roles}) {
      *list = in_.list([&] { return up_to(Role::variable_is_set); });
    }
    graph->colocations = in_.list([&] {
      const std::vector<std::string> pair = names();
      if (pair.size() != 2) fail_invalid("a colocation is not of two groups");
      return std::pair(pair[0], pair[1]);
    });
    verify(*graph);
    return graph;
  }

  KernelCall call() {
    return {int32(), shape(),
            size(),  size(),
            size(),  in_.list([&] { return variant(); }),
            int32(), std::string(in_.text()),
            {},      shape()};
  }

  KernelCall call_with_cases() {
    KernelCall general = call();
    general.special_cases = in_.list([&] { return call(); });
    return general;
  }

  DeviceVariant variant() {
    return {shape(), size(),
            in_.list([&] { return DeviceLaunch{int32(), shape(), size(), in_.flag()}; })};
  }

  HostImage image() {
    HostImage image{in_.text()};
    const auto bytes = std::as_bytes(std::span<const char>(in_.view()));
    image.bytes.assign(bytes.begin(), bytes.end());
    image.entry_offset = in_.integer();
    if (!bytes.empty() && (image.entry_offset < 0 || image.entry_offset >= std::ssize(bytes)))
      fail_invalid("the function '{}' starts outside its code", image.name);
    image.failure = in_.text();
    return image;
  }

  Decoder& in_;
  const FindConstant& find_;
  Graph* graph_ = nullptr;
  std::vector<std::string_view> names_;
  std::vector<Size> sizes_;
  std::vector<Node*> nodes_;
  int region_depth_ = 0;
  int size_depth_ = 0;
};

}  // namespace

void encode_graph(const Graph& graph, const StoreConstant& store, Encoder& out) {
  Writer(store, out).graph(graph);
}

void encode_executable(const Executable& executable, const StoreConstant& store, Encoder& out) {
  Writer(store, out).executable(executable);
}

Executable decode_executable(Decoder& in, const FindConstant& find) {
  return Reader(in, find).executable();
}

}  // namespace brz
