// The one table of ops. Its rows for composites are in ir/composites.cpp.
#include "ir/op.h"

#include <array>
#include <limits>

#include "ir/checks/type_rules.h"
#include "ir/composites.h"

namespace brz {
namespace {

constexpr int kAny = std::numeric_limits<int>::max();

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

class Table {
 public:
  Table() {
    declare_scalar_ops();
    declare_structural_ops();
    declare_string_ops();
    for (auto& [op, info] : composite_kinds()) declare(op, std::move(info));
  }

  const Entry& operator[](Op op) const { return entries_[static_cast<size_t>(op)]; }

 private:
  void declare(Op op, OpInfo info, Domain domain = Domain::all) {
    entries_[static_cast<size_t>(op)] = {std::move(info), domain};
  }

  template <class... Traits>
  void scalar(Op op, std::string_view name, int operands, Domain domain, Traits... more) {
    declare(op, {name, operands, operands, 0, traits(Trait::elementwise, more...), {}, rules::same},
            domain);
  }

  template <class... Traits>
  void comparison(Op op, std::string_view name, Domain domain, Traits... more) {
    declare(op, {name, 2, 2, 0, traits(Trait::elementwise, more...), {}, rules::compare}, domain);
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
    declare(Op::select, {"select", 3, 3, 0, traits(elementwise), {}, rules::select});
    declare(Op::cast, {"cast", 1, 1, 0, traits(elementwise, declares_type), {}, rules::cast},
            arithmetic);
    declare(Op::bitcast,
            {"bitcast", 1, 1, 0, traits(elementwise, declares_type), {}, rules::bitcast}, encoded);
  }

  void declare_structural_ops() {
    using enum Trait;
    using Kind = AttributeKind;
    const AttributeSpec axis = {"axis", Kind::integer};
    const AttributeSpec wrap = {"wrap", Kind::integer, true};
    const AttributeSpec combine = {"combine", Kind::op};
    const AttributeSpec strides = {"strides", Kind::integers};
    const AttributeSpec dilations = {"dilations", Kind::integers};
    const AttributeSpec low = {"low", Kind::sizes};
    const AttributeSpec high = {"high", Kind::sizes};

    declare(Op::parameter,
            {"parameter", 0, 0, 0, traits(declares_type, defines_sizes), {}, rules::declared});
    declare(Op::constant,
            {"constant", 0, 0, 0, traits(), {{"value", Kind::tensor}}, rules::constant});
    declare(Op::iota, {"iota", 0, 0, 0, traits(generator, declares_type), {axis}, rules::iota});
    declare(Op::sizes, {"sizes",
                        0,
                        0,
                        0,
                        traits(generator, declares_type),
                        {{"values", Kind::sizes}},
                        rules::sizes});

    declare(Op::reshape, {"reshape", 1, 1, 0, traits(view, declares_type), {}, rules::reshape});
    declare(
        Op::transpose,
        {"transpose", 1, 1, 0, traits(view), {{"permutation", Kind::integers}}, rules::transpose});
    declare(Op::broadcast,
            {"broadcast", 1, 1, 0, traits(view, declares_type), {}, rules::broadcast});
    declare(Op::slice, {"slice",
                        1,
                        1,
                        0,
                        traits(view, declares_type),
                        {{"starts", Kind::sizes}, {"steps", Kind::integers}},
                        rules::slice});
    declare(Op::pad,
            {"pad", 2, 2, 0, traits(), {low, high, {"interior", Kind::integers}}, rules::pad});
    declare(Op::concat, {"concat", 1, kAny, 0, traits(), {axis}, rules::concat});
    declare(Op::gather, {"gather", 2, kAny, 0, traits(), {axis, wrap}, rules::gather});
    declare(Op::scatter, {"scatter",
                          3,
                          kAny,
                          0,
                          traits(),
                          {axis, wrap, {"combine", Kind::op, true}},
                          rules::scatter});

    declare(Op::reduce,
            {"reduce", 1, 1, 0, traits(), {{"axes", Kind::integers}, combine}, rules::reduce});
    declare(Op::arg_reduce, {"arg_reduce",
                             1,
                             1,
                             0,
                             traits(),
                             {axis, combine, {"last", Kind::integer, true}},
                             rules::arg_reduce});
    declare(Op::reduce_window,
            {"reduce_window",
             1,
             1,
             0,
             traits(),
             {{"window", Kind::integers}, strides, dilations, low, high, combine},
             rules::reduce_window});
    declare(Op::scan, {"scan",
                       1,
                       1,
                       0,
                       traits(),
                       {axis, combine, {"reverse", Kind::integer, true}},
                       rules::scan});
    declare(Op::dot, {"dot", 2, 2, 0, traits(product, epilogue), {}, rules::dot}, Domain::numbers);
    declare(Op::conv,
            {"conv",
             2,
             2,
             0,
             traits(product, epilogue),
             {strides, dilations, low, high, {"groups", Kind::integer}},
             rules::conv},
            Domain::numbers);

    declare(Op::branch, {"if",
                         1,
                         1,
                         2,
                         traits(host, control_flow, declares_type, defines_sizes),
                         {},
                         rules::branch});
    declare(Op::loop, {"while",
                       1,
                       kAny,
                       1,
                       traits(host, control_flow, declares_type, defines_sizes),
                       {},
                       rules::loop});
    declare(Op::check,
            {"check", 1, kAny, 0, traits(host, effect), {{"message", Kind::text}}, rules::check});
    declare(Op::bind_size,
            {"bind_size", 1, 1, 0, traits(host, defines_sizes), {}, rules::bind_size});
    declare(Op::nonzero,
            {"nonzero", 1, 1, 0, traits(host, opaque, defines_sizes), {}, rules::nonzero},
            Domain::arithmetic);

    declare(Op::top_k,
            {"top_k",
             1,
             1,
             0,
             traits(host, opaque),
             {axis, {"count", Kind::sizes}, {"smallest", Kind::integer, true}},
             rules::top_k},
            Domain::numbers);
    declare(Op::unique,
            {"unique",
             1,
             1,
             0,
             traits(host, opaque, defines_sizes),
             {{"sorted", Kind::integer, true}},
             rules::unique},
            Domain::equatable);
    declare(Op::non_max_suppression,
            {"non_max_suppression",
             5,
             5,
             0,
             traits(host, opaque, defines_sizes),
             {},
             rules::non_max_suppression},
            Domain::floats);
    declare(Op::dft,
            {"dft", 1, 1, 0, traits(host, opaque), {{"inverse", Kind::integer, true}}, rules::dft},
            Domain::floats);
    declare(Op::det, {"det", 1, 1, 0, traits(host, opaque), {}, rules::det}, Domain::floats);

    declare(Op::fusion, {"fusion",
                         0,
                         kAny,
                         1,
                         traits(),
                         {{"rows", Kind::integers, true},
                          {"appends", Kind::integer, true},
                          {"block", Kind::integer, true}},
                         rules::closed_region});
    declare(Op::cluster, {"cluster",
                          0,
                          kAny,
                          1,
                          traits(defines_sizes),
                          {{"once", Kind::integer, true}, {"because", Kind::text, true}},
                          rules::closed_region});
    declare(Op::transfer, {"transfer", 1, 1, 0, traits(), {}, rules::same});
    declare(Op::copy, {"copy", 1, 1, 0, traits(), {}, rules::same});
  }

  void declare_string_ops() {
    using enum Trait;
    using Kind = AttributeKind;
    const auto string_op = [&](Op op, std::string_view name, int operands, uint16_t more,
                               std::vector<AttributeSpec> attributes, rules::Rule* rule) {
      declare(op, {name, operands, operands, 0, traits(host, opaque, per_run, more),
                   std::move(attributes), rule});
    };
    string_op(Op::string_constant, "string_constant", 0, traits(declares_type),
              {{"value", Kind::text}, {"lengths", Kind::integers}}, rules::string_constant);
    string_op(Op::string_concat, "string_concat", 2, traits(), {}, rules::string_concat);
    string_op(Op::string_split, "string_split", 1, traits(defines_sizes),
              {{"delimiter", Kind::text}, {"limit", Kind::integer}}, rules::string_split);
    string_op(Op::string_normalize, "string_normalize", 2, traits(defines_sizes),
              {{"letters", Kind::text}, {"exact", Kind::integer}}, rules::string_normalize);
    string_op(Op::string_match, "string_match", 1, traits(), {{"pattern", Kind::text}},
              rules::string_match);
    string_op(Op::string_cast, "string_cast", 1, traits(declares_type), {}, rules::string_cast);
    declare(
        Op::image_decode,
        {"image_decode", 1, 1, 0, traits(host, opaque, defines_sizes), {}, rules::image_decode});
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
