// The one table of ops. Its rows for composites are in ir/composites.cpp.
#include "ir/op.h"

#include <array>

#include "ir/checks/type_rules.h"

namespace brz {
namespace {

/// The element types that an op takes: see `accepts_dtype`.
enum class Domain : uint8_t {
  all,
  arithmetic,
  equatable,
  numbers,
  floats,
  integers,
  bits,
  encoded
};

struct Entry {
  OpInfo info;
  Domain domain = Domain::all;
};

AttributeSpec optional_integer(std::string_view name) {
  return {name, AttributeKind::integer, true};
}

class Table {
 public:
  Table() {
    declare_scalar_ops();
    declare_structural_ops();
    declare_ops_with_regions();
    declare_opaque_ops();
    declare_string_ops();
    for (auto& [op, info] : composite_kinds()) entries_[static_cast<size_t>(op)] = {info};
  }

  const Entry& operator[](Op op) const { return entries_[static_cast<size_t>(op)]; }

 private:
  using Kind = AttributeKind;
  using Specs = std::vector<AttributeSpec>;

  /// `operands` are the fewest and the most that the op takes.
  void declare(Op op, std::string_view name, std::pair<int, int> operands, rules::Rule* rule,
               uint32_t op_traits = 0, Specs attributes = {}, Domain domain = Domain::all) {
    entries_[static_cast<size_t>(op)] = {
        {name, operands.first, operands.second, 0, op_traits, std::move(attributes), rule}, domain};
  }

  template <class... Traits>
  void scalar(Op op, std::string_view name, int operands, Domain domain, Traits... more) {
    declare(op, name, {operands, operands}, rules::same, traits(Trait::elementwise, more...), {},
            domain);
  }

  template <class... Traits>
  void comparison(Op op, std::string_view name, Domain domain, Traits... more) {
    declare(op, name, {2, 2}, rules::compare, traits(Trait::elementwise, more...), {}, domain);
  }

  void declare_scalar_ops() {
    using enum Trait;
    using enum Domain;
    scalar(Op::neg, "neg", 1, numbers);
    scalar(Op::abs, "abs", 1, numbers);
    scalar(Op::sign, "sign", 1, numbers);
    scalar(Op::bit_not, "not", 1, bits);
    scalar(Op::floor, "floor", 1, floats);
    scalar(Op::ceil, "ceil", 1, floats);
    scalar(Op::round, "round", 1, floats);
    scalar(Op::sqrt, "sqrt", 1, floats, costly);
    scalar(Op::exp, "exp", 1, floats, costly);
    scalar(Op::expm1, "expm1", 1, floats, costly);
    scalar(Op::log, "log", 1, floats, costly);
    scalar(Op::log1p, "log1p", 1, floats, costly);
    scalar(Op::sin, "sin", 1, floats, costly);
    scalar(Op::cos, "cos", 1, floats, costly);
    scalar(Op::tanh, "tanh", 1, floats, costly);
    scalar(Op::erf, "erf", 1, floats, costly);
    scalar(Op::logistic, "logistic", 1, floats, costly);
    scalar(Op::add, "add", 2, numbers, commutative, combiner);
    scalar(Op::sub, "sub", 2, numbers);
    scalar(Op::mul, "mul", 2, numbers, commutative, combiner);
    scalar(Op::div, "div", 2, numbers, costly);
    scalar(Op::rem, "rem", 2, numbers, costly);
    scalar(Op::pow, "pow", 2, numbers, costly);
    scalar(Op::atan2, "atan2", 2, floats, costly);
    scalar(Op::min, "min", 2, numbers, combiner);
    scalar(Op::max, "max", 2, numbers, combiner);
    scalar(Op::bit_and, "and", 2, bits, commutative, combiner);
    scalar(Op::bit_or, "or", 2, bits, commutative, combiner);
    scalar(Op::bit_xor, "xor", 2, bits, commutative);
    scalar(Op::shl, "shl", 2, integers);
    scalar(Op::shr, "shr", 2, integers);
    comparison(Op::eq, "eq", equatable, commutative);
    comparison(Op::ne, "ne", equatable, commutative);
    comparison(Op::lt, "lt", arithmetic);
    comparison(Op::le, "le", arithmetic);
    comparison(Op::gt, "gt", arithmetic);
    comparison(Op::ge, "ge", arithmetic);
    declare(Op::select, "select", {3, 3}, rules::select, traits(elementwise));
    const uint32_t converts = traits(elementwise, declares_type);
    declare(Op::cast, "cast", {1, 1}, rules::cast, converts, {}, arithmetic);
    declare(Op::bitcast, "bitcast", {1, 1}, rules::bitcast, converts, {}, encoded);
  }

  void declare_structural_ops() {
    using enum Trait;
    const AttributeSpec axis = {"axis", Kind::integer};
    const AttributeSpec combine = {"combine", Kind::op};
    const AttributeSpec strides = {"strides", Kind::integers};
    const AttributeSpec dilations = {"dilations", Kind::integers};
    const AttributeSpec low = {"low", Kind::sizes};
    const AttributeSpec high = {"high", Kind::sizes};

    declare(Op::parameter, "parameter", {0, 0}, rules::declared,
            traits(declares_type, defines_sizes));
    declare(Op::constant, "constant", {0, 0}, rules::constant, traits(), {{"value", Kind::tensor}});
    declare(Op::iota, "iota", {0, 0}, rules::iota, traits(generator, declares_type), {axis});
    declare(Op::sizes, "sizes", {0, 0}, rules::sizes, traits(generator, declares_type),
            {{"values", Kind::sizes}});

    declare(Op::reshape, "reshape", {1, 1}, rules::reshape, traits(view, declares_type));
    declare(Op::transpose, "transpose", {1, 1}, rules::transpose, traits(view),
            {{"permutation", Kind::integers}});
    declare(Op::broadcast, "broadcast", {1, 1}, rules::broadcast, traits(view, declares_type));
    declare(Op::slice, "slice", {1, 1}, rules::slice, traits(view, declares_type),
            {{"starts", Kind::sizes}, {"steps", Kind::integers}});
    declare(Op::pad, "pad", {2, 2}, rules::pad, traits(),
            {low, high, {"interior", Kind::integers}});
    declare(Op::concat, "concat", {1, kAnyCount}, rules::concat, traits(), {axis});
    declare(Op::gather, "gather", {2, kAnyCount}, rules::gather, traits(),
            {axis, optional_integer("wrap")});
    declare(Op::scatter, "scatter", {3, kAnyCount}, rules::scatter, traits(ordered),
            {axis, optional_integer("wrap"), {"combine", Kind::op, true}});

    declare(Op::reduce, "reduce", {1, 1}, rules::reduce, traits(),
            {{"axes", Kind::integers}, combine});
    declare(Op::arg_reduce, "arg_reduce", {1, 1}, rules::arg_reduce, traits(),
            {axis, combine, optional_integer("last")});
    declare(Op::reduce_window, "reduce_window", {1, 1}, rules::reduce_window, traits(),
            {{"window", Kind::integers}, strides, dilations, low, high, combine});
    declare(Op::scan, "scan", {1, 1}, rules::scan, traits(ordered),
            {axis, combine, optional_integer("reverse")});
    declare(Op::dot, "dot", {2, 2}, rules::dot, traits(product, epilogue),
            {optional_integer("copies_panels")}, Domain::numbers);
    declare(Op::conv, "conv", {2, 2}, rules::conv, traits(product, epilogue),
            {strides,
             dilations,
             low,
             high,
             {"groups", Kind::integer},
             optional_integer("skips_padding"),
             optional_integer("copies_panels")},
            Domain::numbers);

    declare(Op::check, "check", {1, kAnyCount}, rules::check, traits(host, effect),
            {{"message", Kind::text}, {"places", Kind::integers, true}, optional_integer("count")});
    declare(Op::bind_size, "bind_size", {1, 1}, rules::bind_size, traits(host, defines_sizes));
    const AttributeSpec length = {"length", Kind::sizes};
    declare(Op::with_room, "with_room", {1, kAnyCount}, rules::with_room,
            traits(host, hands_over, defines_sizes),
            {axis, {"count", Kind::sizes}, length, optional_integer("has_starts")});
    declare(Op::without_room, "without_room", {1, 1}, rules::without_room, traits(host, hands_over),
            {axis, length, {"input", Kind::integer}});
    declare(Op::transfer, "transfer", {1, 1}, rules::same, traits(hands_over));
    declare(Op::copy, "copy", {1, 1}, rules::same);
  }

  void declare_ops_with_regions() {
    using enum Trait;
    const uint32_t controls = traits(host, control_flow, declares_type, defines_sizes);
    declare(Op::branch, "if", {1, 1}, rules::branch, controls);
    declare(Op::loop, "while", {1, kAnyCount}, rules::loop, controls);
    declare(Op::fusion, "fusion", {0, kAnyCount}, rules::closed_region, traits(),
            {{"rows", Kind::integers, true},
             optional_integer("appends"),
             optional_integer("block"),
             {"embeds", Kind::integers, true},
             {"placed", Kind::integers, true},
             {"overwrites", Kind::integers, true}});
    declare(Op::cluster, "cluster", {0, kAnyCount}, rules::closed_region, traits(defines_sizes),
            {optional_integer("once"), optional_integer("updates"), {"because", Kind::text, true}});
    for (const Op op : {Op::branch, Op::loop, Op::fusion, Op::cluster})
      entries_[static_cast<size_t>(op)].info.regions = op == Op::branch ? 2 : 1;
  }

  void declare_opaque_ops() {
    using enum Trait;
    using enum Domain;
    const auto add = [&](Op op, std::string_view name, int operands, Domain domain,
                         rules::Rule* rule, uint32_t more = 0, Specs attributes = {}) {
      declare(op, name, {operands, operands}, rule, traits(host, opaque, more),
              std::move(attributes), domain);
    };
    add(Op::nonzero, "nonzero", 1, arithmetic, rules::nonzero, traits(defines_sizes));
    add(Op::top_k, "top_k", 1, numbers, rules::top_k, traits(),
        {{"axis", Kind::integer}, {"count", Kind::sizes}, optional_integer("smallest")});
    add(Op::unique, "unique", 1, equatable, rules::unique, traits(defines_sizes),
        {optional_integer("sorted")});
    add(Op::non_max_suppression, "non_max_suppression", 5, floats, rules::non_max_suppression,
        traits(defines_sizes));
    add(Op::dft, "dft", 1, floats, rules::dft, traits(), {optional_integer("inverse")});
    add(Op::det, "det", 1, floats, rules::det);
    declare(Op::host_call, "host_call", {1, kAnyCount}, rules::host_call,
            traits(host, opaque, effect, per_run, declares_type, defines_sizes),
            {{"function", Kind::integer}});
    add(Op::image_decode, "image_decode", 1, all, rules::image_decode, traits(defines_sizes),
        {{"frames", Kind::text, true, {"none", "still", "only", "first", "all"}},
         {"samples", Kind::text, true, {"u8", "u16", "f32"}},
         optional_integer("channels"),
         optional_integer("shrink"),
         optional_integer("fast_dct"),
         optional_integer("fast_upsampling"),
         optional_integer("recovers")});
  }

  void declare_string_ops() {
    using enum Trait;
    const auto add = [&](Op op, std::string_view name, int operands, rules::Rule* rule,
                         uint32_t more = 0, Specs attributes = {}) {
      declare(op, name, {operands, operands}, rule, traits(host, opaque, per_run, more),
              std::move(attributes));
    };
    const AttributeSpec lengths = {"lengths", Kind::integers};
    const AttributeSpec pattern = {"pattern", Kind::text};
    add(Op::string_constant, "string_constant", 0, rules::string_constant, traits(declares_type),
        {{"value", Kind::text}, lengths});
    add(Op::string_concat, "string_concat", 2, rules::string_concat);
    add(Op::string_split, "string_split", 1, rules::string_split, traits(defines_sizes),
        {{"delimiter", Kind::text}, {"limit", Kind::integer}});
    add(Op::string_normalize, "string_normalize", 2, rules::string_normalize, traits(defines_sizes),
        {{"letters", Kind::text}, {"exact", Kind::integer}});
    add(Op::string_match, "string_match", 1, rules::string_match, traits(), {pattern});
    add(Op::string_tokenize, "string_tokenize", 1, rules::string_tokenize, traits(defines_sizes),
        {{"patterns", Kind::text},
         lengths,
         {"separates", Kind::integer},
         {"fewest", Kind::integer}});
    add(Op::string_lookup, "string_lookup", 1, rules::string_lookup, traits(),
        {{"value", Kind::text}, {"ends", Kind::integers}});
    add(Op::string_cast, "string_cast", 1, rules::string_cast, traits(declares_type),
        {optional_integer("strict")});
    add(Op::string_bytes, "string_bytes", 1, rules::string_bytes, traits(defines_sizes));
    add(Op::string_from_bytes, "string_from_bytes", 3, rules::string_from_bytes);
    add(Op::string_map, "string_map", 1, rules::string_map, traits(),
        {{"how",
          Kind::text,
          false,
          {"ascii_lower", "ascii_upper", "lower", "upper", "strip", "to_base64", "to_padded_base64",
           "from_base64"}}});
    add(Op::string_replace, "string_replace", 1, rules::string_replace, traits(),
        {pattern, {"rewrite", Kind::text}, optional_integer("every")});
    add(Op::string_hash, "string_hash", 1, rules::string_hash, traits(),
        {{"how", Kind::text, false, {"farm", "sip"}}, {"key", Kind::integers, true}});
    add(Op::string_join, "string_join", 2, rules::string_join, traits(),
        {{"separator", Kind::text}});
    add(Op::string_format, "string_format", 1, rules::string_format, traits(),
        {{"how", Kind::text, false, {"fixed", "scientific", "shortest", "edges", "first"}},
         {"count", Kind::integer},
         optional_integer("width"),
         {"flag", Kind::text, true, {" ", "+", "-", "0", "#"}}});
    add(Op::string_features, "string_features", 1, rules::string_features, traits(defines_sizes),
        {{"names", Kind::text}, lengths, {"kinds", Kind::integers}, optional_integer("has_steps")});
    add(Op::string_print, "string_print", 2, rules::string_print, traits(effect),
        {{"stream", Kind::text, false, {"stdout", "stderr"}}});
  }

  std::array<Entry, kOpCount> entries_;
};

const Entry& entry(Op op) {
  static const Table table;
  return table[op];
}

}  // namespace

const OpInfo& info(Op op) { return entry(op).info; }

std::optional<Op> parse_op(std::string_view name) {
  for (int i = 0; i < kOpCount; ++i) {
    if (to_string(static_cast<Op>(i)) == name) return static_cast<Op>(i);
  }
  return std::nullopt;
}

bool accepts_dtype(Op op, DType dtype) {
  switch (entry(op).domain) {
    case Domain::arithmetic: return !is_storage(dtype);
    case Domain::equatable: return !is_narrow(dtype);
    case Domain::numbers: return is_integer(dtype) || is_float(dtype);
    case Domain::floats: return is_float(dtype);
    case Domain::integers: return is_integer(dtype);
    case Domain::bits: return is_integer(dtype) || dtype == DType::boolean;
    case Domain::encoded: return dtype != DType::boolean && dtype != DType::string;
    default: return true;
  }
}

}  // namespace brz
