#include "compiler/object/c_header.h"

#include <limits>
#include <map>
#include <set>

#include "ir/strings.h"

namespace brz {
namespace {

constexpr const char* kHeader = R"(/* Written by braze compile, for {target}. */
#ifndef BRAZE_OBJECT_{prefix}_H
#define BRAZE_OBJECT_{prefix}_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

#ifndef BRAZE_OBJECT_STATUSES
#define BRAZE_OBJECT_STATUSES
enum {{
  BRAZE_OBJECT_OK = 0,
  /* Sizes that the model cannot take, a null input, or an index out of range. */
  BRAZE_OBJECT_INVALID_INPUT = 1,
  BRAZE_OBJECT_SCRATCH_TOO_SMALL = 2,
  BRAZE_OBJECT_OUTPUT_TOO_SMALL = 3,
  /* This CPU lacks instructions that the code uses. */
  BRAZE_OBJECT_UNSUPPORTED_CPU = 4
}};
#endif

/* Start from all zeros. Tensors are dense and row-major, and no memory needs any alignment. */
typedef struct {prefix}_call {{
  /* Working memory for one run at a time. Nothing in it is kept between runs. */
  void* scratch;
  size_t scratch_bytes;

  /* Optional. parallel_for calls task(state, i) once for each i below count, in any order and on
     any threads, and returns when all are done. count is at most `threads`. */
  size_t threads;
  void (*parallel_for)(void* pool, size_t count, void (*task)(void* state, size_t i), void* state);
  void* pool;
{fields}}} {prefix}_call;
{labels}
/* From the dim_ fields and `threads`, sets scratch_bytes and each output's bytes and shape.{caveat} */
int {prefix}_measure({prefix}_call* call);

/* Runs the model, and sets each output's elements and shape. If it fails, it writes no elements.
   Any number of threads may run at once, each with a call of its own. */
int {prefix}_run({prefix}_call* call);

#ifdef __cplusplus
}}
#endif

#endif
)";

constexpr const char* kCaveat = R"(
   In this model some sizes depend on the data. They are left out, so the bytes are lower bounds and
   such an axis is -1. If a run finds its scratch too small, give more and run again. If it finds an
   output too small, it has set the shapes.)";

bool is_alphanumeric(char c) {
  return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

/// The letters and digits of `name`, with one underscore for whatever lies between them.
std::string identifier(const std::string& name) {
  constexpr size_t kLongest = 100;
  std::string result;
  for (const char c : name.substr(0, kLongest)) {
    if (is_alphanumeric(c)) {
      result += c;
    } else if (!result.empty() && result.back() != '_') {
      result += '_';
    }
  }
  if (result.ends_with('_')) result.pop_back();
  return result;
}

/// A C string literal. Nothing in it can end a comment or a line, or form a trigraph.
std::string c_literal(std::string_view name) {
  std::string result = "\"";
  for (const char c : name) {
    const bool is_plain =
        is_alphanumeric(c) || std::string_view(" _.:/-+()[],").find(c) != std::string_view::npos;
    result += is_plain ? std::string(1, c) : fmt::format("\\{:03o}", static_cast<uint8_t>(c));
  }
  return result + '"';
}

std::string label_literal(const Tensor& labels, int64_t position) {
  if (labels.dtype() != DType::string) {
    const int64_t number = labels.int_at(position);
    return number == std::numeric_limits<int64_t>::min() ? "INT64_MIN" : std::to_string(number);
  }
  const std::string_view text = text_at(labels, position);
  if (text.find('\0') != std::string_view::npos)
    refuse_object(
        fmt::format("the label {} has a null byte, which ends a C string", c_literal(text)));
  return c_literal(text);
}

std::string label_table(const std::string& prefix, const std::string& field, const Labels& labels) {
  const Tensor& values = labels.values;
  std::string text = fmt::format(
      "\n/* {} {} {}. */\nenum {{ {}_{}_label_count = {} }};\n",
      labels.are_columns ? "The last axis of" : "Each element of", field,
      labels.are_columns ? "has a value for each of these" : "is a position among these", prefix,
      field, values.count());
  if (values.count() == 0) return text;  // C has no empty arrays
  text += fmt::format("static const {} {}_{}_labels[] = {{\n",
                      values.dtype() == DType::string ? "char* const" : "int64_t", prefix, field);
  for (int64_t i = 0; i < values.count(); ++i)
    text += fmt::format("  {},\n", label_literal(values, i));
  return text + "};\n";
}

/// Types that C lacks go as their bits.
std::string c_type(DType dtype) {
  if (dtype == DType::f32) return "float";
  if (dtype == DType::f64) return "double";
  return fmt::format("{}int{}_t", is_signed(dtype) ? "" : "u", 8 * byte_width(dtype));
}

std::string target_name(const HostTarget& target) {
  if (target.is_x86()) return target.cpu + target.features;
  return target.has_byte_products ? "aarch64-dotprod" : "aarch64";
}

/// Writes the fields in the order of the CallLayout.
class FieldWriter {
 public:
  explicit FieldWriter(const ObjectPlan& plan) : graph_(plan.graph), layout_(plan.layout) {}

  std::string write(const ObjectOptions& options) {
    if (!layout_.symbols.empty()) text_ += '\n';
    for (const std::string& symbol : layout_.symbols) {
      size_fields_[symbol] = new_field("dim", symbol);
      text_ += fmt::format("  int64_t {}; /* {} */\n", size_fields_[symbol], c_literal(symbol));
    }
    if (!graph_.input_names.empty()) text_ += '\n';
    for (size_t i = 0; i < graph_.input_names.size(); ++i) write_input(i);
    for (const auto& [name, value] : options.fixed_inputs)
      text_ += fmt::format("  /* {} must have the value that it was compiled with. */\n",
                           c_literal(name));
    for (size_t i = 0; i < graph_.output_names.size(); ++i) write_output(i);
    return text_;
  }

  /// In the order of the outputs, once they are written.
  const std::vector<std::string>& output_fields() const { return output_fields_; }

 private:
  /// With a word of ours in front, a name is no keyword and none of the usual macros.
  std::string new_field(const std::string& kind, const std::string& name) {
    const std::string stem = identifier(kind + '_' + name);
    std::string field = stem == kind ? kind + "_1" : stem;
    for (int number = 2; !fields_.insert(field).second; ++number)
      field = fmt::format("{}_{}", stem, number);
    return field;
  }

  std::string describe_type(const Type& type) const {
    const auto describe_size = [&](const Size& size) -> std::string {
      if (!layout_.is_known(size)) return "?";
      return to_string(substitute(
          size, [&](const std::string& name) { return Size::symbol(size_fields_.at(name)); }));
    };
    return fmt::format("{}[{}]", type.dtype, join(type.shape, ", ", describe_size));
  }

  void write_input(size_t i) {
    const Type& type = graph_.body.parameters[i]->type();
    const bool is_entropy = graph_.input_roles[i] == Role::entropy;
    const std::string& name = graph_.input_names[i];
    text_ += fmt::format("  const {}* {}; /* {}: {} */\n", c_type(type.dtype),
                         new_field("in", is_entropy ? "entropy" : name),
                         is_entropy ? "random bits, and the number of the call" : c_literal(name),
                         describe_type(type));
  }

  void write_output(size_t i) {
    const Type& type = graph_.body.results[i].type();
    const std::string& name = graph_.output_names[i];
    text_ += fmt::format("\n  struct {{\n    {}* data;\n", c_type(type.dtype));
    text_ += "    size_t bytes; /* of room */\n";
    if (type.rank() > 0) text_ += fmt::format("    int64_t shape[{}];\n", type.rank());
    output_fields_.push_back(new_field("out", name));
    text_ += fmt::format("  }} {}; /* {}: {} */\n", output_fields_.back(), c_literal(name),
                         describe_type(type));
  }

  const Graph& graph_;
  const CallLayout& layout_;
  std::set<std::string> fields_;
  std::map<std::string, std::string> size_fields_;
  std::vector<std::string> output_fields_;
  std::string text_;
};

}  // namespace

std::string c_prefix(const std::string& name) {
  const std::string prefix = identifier(name);
  return prefix.empty() || prefix[0] <= '9' ? identifier("model_" + prefix) : prefix;
}

std::string write_c_header(const ObjectPlan& plan, const ObjectOptions& options) {
  const std::string prefix = c_prefix(options.name);
  FieldWriter writer(plan);
  const std::string fields = writer.write(options);
  std::string labels;
  for (size_t i = 0; i < plan.graph.output_names.size(); ++i) {
    const auto found = options.labels.find(plan.graph.output_names[i]);
    if (found != options.labels.end())
      labels += label_table(prefix, writer.output_fields()[i], found->second);
  }
  return fmt::format(fmt::runtime(kHeader), fmt::arg("target", target_name(options.target)),
                     fmt::arg("prefix", prefix), fmt::arg("fields", fields),
                     fmt::arg("labels", labels),
                     fmt::arg("caveat", plan.sizes_depend_on_data() ? kCaveat : ""));
}

}  // namespace brz
