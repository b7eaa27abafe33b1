#include "importers/torch/program.h"

#include <bit>

#include <nlohmann/json.hpp>

namespace brz::aten {
namespace {

using Json = nlohmann::json;
using Kind = Argument::Kind;

constexpr std::string_view kMark = "braze aten\n";

Argument argument_of(const Json& json) {
  if (json.is_null()) return {};
  if (json.is_boolean()) return {Kind::flag, json.get<bool>() ? 1 : 0};
  if (json.is_number_integer()) return {Kind::integer, json.get<int64_t>()};
  if (json.is_string()) return {.kind = Kind::text, .text = json};
  Argument argument{Kind::list};
  if (json.is_object()) {
    // As bits, since JSON has no infinity.
    if (json.contains("real"))
      return {.kind = Kind::real, .real = std::bit_cast<double>(json.at("real").get<int64_t>())};
    if (json.contains("value")) return {.kind = Kind::value, .text = json.at("value")};
    if (json.contains("symbol")) return {.kind = Kind::symbol, .text = json.at("symbol")};
    if (json.contains("graph")) return {Kind::graph, json.at("graph").get<int64_t>()};
    argument = {.kind = Kind::formula, .text = json.at("formula")};
  }
  for (const Json& item : json.is_object() ? json.at("of") : json)
    argument.items.push_back(argument_of(item));
  return argument;
}

class Reader {
 public:
  explicit Reader(const FileBytes& file) : file_(file) {}

  Program program_of(const Json& json) const {
    Program program;
    for (const Json& input : json.at("inputs")) program.inputs.push_back(declared_of(input));
    for (const Json& call : json.at("calls")) program.calls.push_back(call_of(call));
    for (const Json& output : json.at("outputs"))
      program.outputs.push_back({declared_of(output), argument_of(output.at("value"))});
    return program;
  }

 private:
  Call call_of(const Json& json) const {
    Call call{json.at("name"), json.at("op"), json.at("source")};
    for (const Json& pair : json.at("arguments"))
      call.arguments.emplace_back(pair.at(0), argument_of(pair.at(1)));
    for (const Json& result : json.at("results"))
      call.results.push_back(result.is_null() ? std::nullopt : std::optional(declared_of(result)));
    for (const Json& graph : json.at("graphs")) call.graphs.push_back(program_of(graph));
    return call;
  }

  Declared declared_of(const Json& json) const {
    const std::string dtype = json.at("dtype");
    if (!parse_dtype(dtype)) fail_invalid("there is no element type '{}'", dtype);
    Declared declared{.name = json.value("name", ""),
                      .dtype = *parse_dtype(dtype),
                      .is_complex = json.value("is_complex", false),
                      .shape = argument_of(json.at("shape")).items,
                      .number = argument_of(json.value("number", Json())),
                      .is_size = json.value("is_size", false),
                      .order = json.value("order", Ints()),
                      .is_variable = json.value("is_variable", false)};
    if (!declared.order.empty() &&
        !std::ranges::is_permutation(declared.order, all_axes(std::ssize(declared.shape))))
      fail_invalid("[{}] is no order of axes", join(declared.order));
    if (json.contains("from_end")) declared.elements = elements_of(json, declared);
    return declared;
  }

  Tensor elements_of(const Json& json, const Declared& declared) const {
    Ints dims = json.at("shape");
    if (!declared.order.empty()) dims = permuted(dims, declared.order);
    const auto from_end = json.at("from_end").get<int64_t>();
    if (std::ranges::any_of(dims, [](int64_t size) { return size < 0; }) ||
        from_end > std::ssize(file_.bytes) ||
        from_end < Type{declared.dtype, to_shape(dims)}.bytes().constant()) {
      fail_invalid("the elements of '{}' are missing", declared.name);
    }
    return Tensor::borrow(declared.dtype, dims, file_.bytes.data() + file_.bytes.size() - from_end,
                          file_.owner)
        .aligned();
  }

  const FileBytes& file_;
};

}  // namespace

bool looks_like_program(std::string_view bytes) { return bytes.starts_with(kMark); }

Program read_program(const FileBytes& file) {
  const std::string_view rest = file.bytes.substr(kMark.size());
  try {
    return Reader(file).program_of(Json::parse(rest.substr(0, rest.find('\n'))));
  } catch (const Json::exception& error) {
    fail_invalid("the graph from PyTorch is damaged: {}", error.what());
  }
}

}  // namespace brz::aten
