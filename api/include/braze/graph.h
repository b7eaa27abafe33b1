// Builds a model in code, in the notation of NumPy: `relu(matmul(x, w) + b)`.
//
// Operands are broadcast against each other, but never converted. Negative axes count from the end.
// What does not fit throws an `Error` at once, or in the run if it depends on the inputs' sizes.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "braze/export.h"
#include "braze/tensor.h"

namespace braze {

/// A number, a name such as "batch" that an input gives its value in each run, or a formula of
/// those.
class BRAZE_API Size {
 public:
  template <std::integral Integer>
  Size(Integer value) : Size(number(static_cast<int64_t>(value))) {}
  Size(const char* name) : Size(std::string(name)) {}
  Size(std::string name);

  /// Nothing if it depends on a name.
  std::optional<int64_t> value() const;

  friend BRAZE_API Size operator+(const Size& a, const Size& b);
  friend BRAZE_API Size operator-(const Size& a, const Size& b);
  friend BRAZE_API Size operator*(const Size& a, const Size& b);
  /// Rounds down. The divisor must be positive.
  friend BRAZE_API Size operator/(const Size& a, const Size& b);

 private:
  friend struct GraphAccess;
  struct Impl;
  explicit Size(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}
  static Size number(int64_t value);

  std::shared_ptr<const Impl> impl_;
};

using Shape = std::vector<Size>;

/// A tensor that a graph computes. It is cheap to copy.
class BRAZE_API Expr {
 public:
  DType dtype() const;
  Shape shape() const;
  Size size(int64_t axis) const;

 private:
  friend struct GraphAccess;
  struct Impl;
  explicit Expr(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<const Impl> impl_;
};

using Exprs = std::vector<Expr>;

/// An `Expr`, or a number that takes the element type of the `Expr` beside it.
class Operand {
 public:
  Operand(Expr expr) : value_(std::move(expr)) {}
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Operand(Number number) : value_(static_cast<double>(number)) {}

 private:
  friend struct GraphAccess;
  std::variant<double, Expr> value_;
};

/// For one thread at a time, and so are its `Expr`s. A `Session` made from it needs it no longer.
class BRAZE_API Graph {
 public:
  Graph();
  Graph(Graph&& other) noexcept = default;
  Graph& operator=(Graph&& other) noexcept = default;
  ~Graph() = default;

  Expr input(std::string name, DType dtype, const Shape& shape);
  void output(std::string name, const Expr& value);
  /// Copies the elements.
  Expr constant(const Tensor& tensor);
  Expr full(DType dtype, const Shape& shape, double number);
  /// The i64 vector 0, 1, ..., count - 1.
  Expr arange(const Size& count);
  /// The size as an i64 scalar.
  Expr value_of(const Size& size);

  /// Applies to the nodes that are made while it lives.
  class [[nodiscard]] Scope {
   public:
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    friend class Graph;
    struct Impl;
    explicit Scope(std::unique_ptr<Impl> impl);

    std::unique_ptr<Impl> impl_;
  };

  /// They ask for `cpu`, `cuda:N` or any GPU, `cuda`.
  Scope on(std::string_view device);
  /// They share a device with all nodes of this group, and of the groups of the scopes around.
  Scope colocate(std::string group);
  /// Errors and the report give them this name, in place of one such as `matmul_1`.
  Scope named(std::string name);

  /// The graph as text IR, which `braze compile` and the other commands take as a `.bir` file.
  std::string to_text() const;

 private:
  friend struct GraphAccess;
  struct Impl;

  std::shared_ptr<Impl> impl_;
};

BRAZE_API Expr operator+(const Operand& a, const Operand& b);
BRAZE_API Expr operator-(const Operand& a, const Operand& b);
BRAZE_API Expr operator*(const Operand& a, const Operand& b);
/// Integers round toward zero.
BRAZE_API Expr operator/(const Operand& a, const Operand& b);
BRAZE_API Expr operator-(const Expr& x);
BRAZE_API Expr pow(const Operand& a, const Operand& b);
BRAZE_API Expr minimum(const Operand& a, const Operand& b);
BRAZE_API Expr maximum(const Operand& a, const Operand& b);

BRAZE_API Expr operator<(const Operand& a, const Operand& b);
BRAZE_API Expr operator<=(const Operand& a, const Operand& b);
BRAZE_API Expr operator>(const Operand& a, const Operand& b);
BRAZE_API Expr operator>=(const Operand& a, const Operand& b);
BRAZE_API Expr equal(const Operand& a, const Operand& b);
/// These three work on bools, and on the bits of integers.
BRAZE_API Expr operator&(const Operand& a, const Operand& b);
BRAZE_API Expr operator|(const Operand& a, const Operand& b);
BRAZE_API Expr operator~(const Expr& x);
BRAZE_API Expr where(const Expr& condition, const Operand& if_true, const Operand& if_false);
BRAZE_API Expr cast(const Expr& x, DType dtype);

BRAZE_API Expr abs(const Expr& x);
BRAZE_API Expr floor(const Expr& x);
BRAZE_API Expr sqrt(const Expr& x);
BRAZE_API Expr exp(const Expr& x);
BRAZE_API Expr log(const Expr& x);
BRAZE_API Expr sin(const Expr& x);
BRAZE_API Expr cos(const Expr& x);
BRAZE_API Expr tanh(const Expr& x);
BRAZE_API Expr erf(const Expr& x);
BRAZE_API Expr sigmoid(const Expr& x);
BRAZE_API Expr relu(const Expr& x);

BRAZE_API Expr reshape(const Expr& x, const Shape& shape);
BRAZE_API Expr broadcast_to(const Expr& x, const Shape& shape);
BRAZE_API Expr transpose(const Expr& x, const std::vector<int64_t>& permutation);
/// `size` positions of an axis, from `start` on.
BRAZE_API Expr slice(const Expr& x, int64_t axis, const Size& start, const Size& size);
BRAZE_API Expr concat(const Exprs& parts, int64_t axis);
/// NumPy's `take`: the axes of `indices` take the place of `axis`.
BRAZE_API Expr gather(const Expr& x, const Expr& indices, int64_t axis);

/// With `keep_axes`, the reduced axes stay, with size 1.
BRAZE_API Expr reduce_sum(const Expr& x, const std::vector<int64_t>& axes, bool keep_axes = false);
BRAZE_API Expr reduce_mean(const Expr& x, const std::vector<int64_t>& axes, bool keep_axes = false);
BRAZE_API Expr reduce_min(const Expr& x, const std::vector<int64_t>& axes, bool keep_axes = false);
BRAZE_API Expr reduce_max(const Expr& x, const std::vector<int64_t>& axes, bool keep_axes = false);
/// The first position of the maximum, as i64.
BRAZE_API Expr argmax(const Expr& x, int64_t axis);
BRAZE_API Expr softmax(const Expr& x, int64_t axis);
BRAZE_API Expr matmul(const Expr& a, const Expr& b);

// The functions given to these two are called while the graph is built, perhaps more than once.
// They may use any `Expr` from outside; their own can leave only as their results.

/// Each run takes one branch, as the bool of one element says. Results may differ in their sizes.
BRAZE_API Exprs if_else(const Expr& condition, const std::function<Exprs()>& if_true,
                        const std::function<Exprs()>& if_false);
/// `while (condition(state)) state = body(state)`. The state's sizes may change, but not its ranks.
BRAZE_API Exprs while_loop(const Exprs& state, const std::function<Expr(const Exprs&)>& condition,
                           const std::function<Exprs(const Exprs&)>& body);

}  // namespace braze
