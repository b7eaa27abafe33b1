// Writes tensors for people to read, in the ways that TensorFlow does.
#include <charconv>
#include <cmath>
#include <cstdio>

#include "interpreter/kernels/opaque/texts/strings.h"
#include "ir/text/names.h"

namespace brz::kernels {
namespace {

/// With the digits that any number of its type has, or else with enough to tell it from all others.
std::string float_text(double value, DType dtype) {
  if (std::isnan(value)) return "nan";
  const bool is_double = dtype == DType::f64;
  const std::string brief = fmt::format("{:.{}g}", value, is_double ? 15 : 6);
  double wide = 0;
  float narrow = 0;
  std::from_chars(brief.data(), brief.data() + brief.size(), wide);
  std::from_chars(brief.data(), brief.data() + brief.size(), narrow);
  return (is_double ? wide : narrow) == value ? brief
                                              : fmt::format("{:.{}g}", value, is_double ? 17 : 9);
}

/// As in C, but the bytes of UTF-8 stay.
std::string escaped(std::string_view text) {
  constexpr std::string_view kNamed = "\n\r\t\"'\\";
  constexpr std::string_view kNames = "nrt\"'\\";
  std::string result;
  for (const char letter : text) {
    const auto byte = static_cast<uint8_t>(letter);
    if (const size_t named = kNamed.find(letter); named != std::string_view::npos) {
      result += {'\\', kNames[named]};
    } else {
      result +=
          byte < 0x20 || byte == 0x7F ? fmt::format("\\{:03o}", byte) : std::string(1, letter);
    }
  }
  return result;
}

std::string element_text(const Tensor& x, int64_t position) {
  if (x.dtype() == DType::string) return escaped(text_at(x, position));
  if (x.dtype() == DType::u64) return std::to_string(x.elements<uint64_t>()[position]);
  return is_float(x.dtype()) ? float_text(x.double_at(position), x.dtype())
                             : std::to_string(x.int_at(position));
}

/// Some of a tensor's elements as one text.
class Summary {
 public:
  Summary(const Tensor& x, int64_t count, RunContext& context)
      : x_(x), count_(count < 0 ? x.count() : std::min(count, x.count())), poller_(context) {}

  /// `[[0 1][2...]...]`, without the outermost brackets.
  std::string first() && {
    int64_t next = 0;
    if (count_ > 0) x_.rank() == 0 ? add_element(next) : add_first(0, next);
    return x_.count() > count_ ? text_ + "..." : text_;
  }

  /// `[0 1 ... 8 9]`, with a line for each row.
  std::string edges() && {
    add_edges(0, 0);
    return text_;
  }

 private:
  void add_element(int64_t position) {
    const std::string element = element_text(x_, position);
    poller_.count(steps_for(element));
    text_ += element;
  }

  void add_first(int64_t axis, int64_t& next) {
    const bool is_last = axis + 1 == x_.rank();
    int64_t i = 0;
    for (; i < x_.dims()[axis] && next < count_; ++i) {
      if (is_last) {
        if (i > 0) text_ += ' ';
        add_element(next++);
      } else {
        text_ += '[';
        add_first(axis + 1, next);
        text_ += ']';
      }
    }
    if (is_last && axis > 0 && i < x_.dims()[axis]) text_ += "...";
  }

  void add_edges(int64_t axis, int64_t row) {
    if (axis == x_.rank()) {
      const std::string_view quote = x_.dtype() == DType::string ? "\"" : "";
      text_ += quote;
      add_element(row);
      text_ += quote;
      return;
    }
    const int64_t size = x_.dims()[axis];
    const int64_t lines = x_.rank() - axis - 1;
    const std::string gap = std::string(lines, '\n') + std::string(lines > 0 ? axis + 1 : 1, ' ');
    text_ += '[';
    for (int64_t i = 0; i < size; ++i) {
      const bool skips = i == count_ && size > 2 * count_;
      if (i > 0 || skips) text_ += gap;
      skips ? void(text_ += "...") : add_edges(axis + 1, row * size + i);
      if (skips) i = size - count_ - 1;
    }
    text_ += ']';
  }

  const Tensor& x_;
  int64_t count_;
  Poller poller_;
  std::string text_;
};

/// Writes elements as printf would in the C locale.
class ElementFormat {
 public:
  explicit ElementFormat(const Node& node)
      : width_(node.integer("width")),
        digits_(node.integer("count") < 0 ? 6 : node.integer("count")),
        flag_(node.text("flag")),
        kind_(node.text("how") == "fixed" ? 'f' : (node.text("how") == "scientific" ? 'e' : 'g')) {}

  std::string operator()(const Tensor& x, int64_t position) const {
    if (x.dtype() == DType::boolean) return x.int_at(position) != 0 ? "true" : "false";
    if (x.dtype() == DType::string) return padded(std::string(text_at(x, position)), false);
    const double value = x.double_at(position);
    std::string text =
        is_float(x.dtype())
            ? fmt::vformat(fmt::format("{{:{}.{}{}}}", flag_ == "#" ? "#" : "", digits_, kind_),
                           fmt::make_format_args(value))
            : element_text(x, position);
    if ((flag_ == "+" || flag_ == " ") && !text.starts_with('-') && !is_unsigned(x.dtype()))
      text.insert(0, flag_);
    return padded(std::move(text), flag_ == "0" && std::isfinite(value));
  }

 private:
  std::string padded(std::string text, bool with_zeros) const {
    const size_t missing = std::max<int64_t>(width_ - std::ssize(text), 0);
    if (with_zeros) return text.insert(text.starts_with('-') ? 1 : 0, missing, '0');
    return text.insert(flag_ == "-" ? text.size() : 0, missing, ' ');
  }

  int64_t width_;
  int64_t digits_;
  std::string flag_;
  char kind_;
};

}  // namespace

Tensor string_format(const Call& call) {
  const Tensor& x = call.operand(0);
  const std::string& how = call.node.text("how");
  if (how == "edges" || how == "first") {
    return make_texts(call, [&](int64_t /*position*/) {
      Summary summary(x, call.node.integer("count"), call.context);
      return how == "edges" ? std::move(summary).edges() : std::move(summary).first();
    });
  }
  const ElementFormat format(call.node);
  return make_texts(call, [&](int64_t i) { return format(x, i); });
}

Tensor string_print(const Call& call) {
  std::FILE* stream = call.node.text("stream") == "stdout" ? stdout : stderr;
  const std::string_view text = text_at(call.operand(1), 0);
  if (!text.empty()) std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
  return call.operand(0);
}

std::string message_of_check(const Call& call) {
  std::string message = call.node.text("message");
  const Ints& places = call.node.integers("places");
  // From the back, so that the places before it stay where they are.
  for (size_t i = 1; i <= places.size(); ++i) {
    const Tensor& shown = call.operand(call.operands.size() - i);
    message.insert(places[places.size() - i],
                   printable(Summary(shown, call.node.integer("count"), call.context).first()));
  }
  return message;
}

}  // namespace brz::kernels
