#include "session/artifact.h"

#include <algorithm>

#include "ir/model/interface.h"
#include "ir/strings.h"
#include "ir/text/names.h"
#include "ir/text/text.h"

namespace brz {
namespace {

constexpr int64_t kUndeclared = -1;

/// The element type of a map is written as in `string:f32`.
constexpr char kAfterKeys = ':';

void encode_port(const Port& port, Encoder& out) {
  out.text(port.name);
  const std::string keys = port.key_dtype ? fmt::format("{}{}", *port.key_dtype, kAfterKeys) : "";
  out.text(keys + std::string(port.dtype ? to_string(*port.dtype) : ""));
  out.flag(port.sizes.has_value());
  out.list(port.sizes.value_or(std::vector<DeclaredSize>()), [&](const DeclaredSize& size) {
    out.integer(size.value.value_or(kUndeclared));
    out.text(size.name);
  });
  for (const bool flag : {port.has_default, port.is_sequence, port.is_optional}) out.flag(flag);
}

Port decode_port(Decoder& in) {
  Port port{in.text()};
  const std::string_view types = in.view();
  const size_t end_of_keys = types.find(kAfterKeys);
  if (end_of_keys != std::string_view::npos)
    port.key_dtype = parse_dtype(types.substr(0, end_of_keys));
  port.dtype = parse_dtype(types.substr(end_of_keys + 1));
  const bool has_rank = in.flag();
  port.sizes = in.list([&] {
    const int64_t value = in.integer();
    return DeclaredSize{value == kUndeclared ? std::nullopt : std::optional(value), in.text()};
  });
  if (!has_rank) port.sizes.reset();
  for (bool* flag : {&port.has_default, &port.is_sequence, &port.is_optional}) *flag = in.flag();
  return port;
}

void encode_value(const Tensor& value, Encoder& out) {
  out.text(to_string(value.dtype()));
  out.integers(value.dims());
  if (value.dtype() != DType::string) {
    out.text(bytes_of(value));
    return;
  }
  out.integer(value.count());
  for (int64_t i = 0; i < value.count(); ++i) out.text(text_at(value, i));
}

Tensor decode_value(Decoder& in) {
  const std::optional<DType> dtype = parse_dtype(in.view());
  if (!dtype) fail_invalid("an assumed value has an unknown type");
  Ints dims = in.integers();
  if (dtype == DType::string) return string_tensor(std::move(dims), in.texts());
  return Weights{in.view()}.at(0, *dtype, std::move(dims)).clone();
}

ArtifactInterface decode_interface(std::string_view bytes) {
  Decoder in(bytes);
  const auto ports = [&] { return in.list([&] { return decode_port(in); }); };
  ArtifactInterface interface{ports(), ports()};
  const auto dims = in.list([&] { return std::pair{in.text(), in.integer()}; });
  interface.dims.insert(dims.begin(), dims.end());
  const size_t inputs = interface.inputs.size();
  Assumptions& assumed = interface.assumptions;
  assumed.ranks = in.list([&] { return std::pair{in.index(inputs), in.integer()}; });
  assumed.values = in.list([&] { return std::pair{in.index(inputs), decode_value(in)}; });
  assumed.sizes = SizeAssumptions::decode(in, inputs);
  if (!in.at_end()) interface.variables = ports();
  return interface;
}

void keep_outputs(Graph& graph, const std::vector<std::string>& fetches) {
  if (fetches.empty()) return;
  select_outputs(graph, fetches, [](const std::string& name) -> Value {
    fail_invalid("its graph has no output '{}'", name);
  });
}

}  // namespace

std::string encode_interface(const ArtifactInterface& interface) {
  Encoder out;
  const auto write_port = [&](const Port& port) { encode_port(port, out); };
  out.list(interface.inputs, write_port);
  out.list(interface.outputs, write_port);
  out.list(interface.dims, [&](const auto& dim) {
    out.text(dim.first);
    out.integer(dim.second);
  });
  out.list(interface.assumptions.ranks, [&](const auto& rank) {
    out.count(rank.first);
    out.integer(rank.second);
  });
  out.list(interface.assumptions.values, [&](const auto& value) {
    out.count(value.first);
    encode_value(value.second, out);
  });
  interface.assumptions.sizes.encode(out);
  if (!interface.variables.empty()) out.list(interface.variables, write_port);
  return out.take();
}

std::unique_ptr<Artifact> Artifact::open(std::string_view bytes, std::shared_ptr<const void> owner,
                                         const std::string& subject) {
  std::optional<Container> sections;
  try {
    sections.emplace(bytes);
    return std::make_unique<Artifact>(bytes, *sections,
                                      decode_interface(sections->only(SectionKind::interface)),
                                      std::move(owner), subject);
  } catch (const Error& error) {
    throw Error(error.kind(),
                fmt::format("{} {}{}", subject, sections ? "is damaged: " : "", error.what()));
  }
}

Artifact::Artifact(std::string_view bytes, const Container& sections, ArtifactInterface interface,
                   std::shared_ptr<const void> owner, std::string subject)
    : Model(interface.inputs, interface.outputs, interface.variables),
      bytes_(bytes),
      subject_(std::move(subject)),
      interface_(std::move(interface)),
      graph_text_(sections.only(SectionKind::graph)),
      weights_{sections.only(SectionKind::weights), std::move(owner)} {
  for (const std::string_view plan : sections.all(SectionKind::plan)) plans_.emplace_back(plan);
}

Assumptions Artifact::assumptions(const std::map<std::string, int64_t>& dims,
                                  const std::vector<std::string>& fetches) const {
  for (const std::string& name : fetches) {
    if (std::ranges::count(outputs(), name, &Port::name) > 0) continue;
    fail_invalid("{} has no output '{}', only {}\n  to get an inner value, fetch it when compiling",
                 subject_, name,
                 join(outputs(), ", ", [](const Port& port) { return quote(port.name); }));
  }
  Assumptions assumed = interface_.assumptions;
  assumed.fetches = fetches;
  for (const auto& [name, value] : dims) {
    if (const auto fixed = interface_.dims.find(name); fixed != interface_.dims.end()) {
      if (fixed->second == value) continue;
      fail_invalid("{} was compiled with the size '{}' fixed at {}, not {}", subject_, name,
                   fixed->second, value);
    }
    assumed.sizes.fix(inputs(), name, value);
  }
  return assumed;
}

FindConstant Artifact::find_constant() const {
  return [this](int64_t offset, DType dtype, Ints dims) {
    return weights_.at(offset, dtype, std::move(dims));
  };
}

std::unique_ptr<Graph> Artifact::import(const ImportOptions& options) const {
  try {
    std::unique_ptr<Graph> graph = parse_graph(graph_text_, {.find_stored = find_constant()});
    keep_outputs(*graph, options.fetches);
    return graph;
  } catch (const Error& error) {
    throw error.within("the graph of " + subject_);
  }
}

Executable Artifact::load(const StoredPlan& plan, const std::vector<std::string>& fetches) const {
  Executable executable = plan.decode(find_constant());
  keep_outputs(*executable.graph, fetches);
  return executable;
}

}  // namespace brz
