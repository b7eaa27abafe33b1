#include "interpreter/kernels/opaque/strings.h"

#include <algorithm>
#include <charconv>
#include <clocale>
#include <cmath>
#include <cstring>
#include <cwctype>
#include <unordered_map>

#include "interpreter/kernels/poller.h"
#include "ir/strings.h"
#include "ir/text/names.h"
#include "support/utf8.h"

namespace brz::kernels {
namespace {

constexpr std::string_view kWhiteSpace = " \t\n\v\f\r";

/// For a `Poller`. Even an empty text costs a lookup or an allocation.
int64_t steps_for(std::string_view text) { return 16 + std::ssize(text); }

/// The node's first result, whose texts `text_for` gives in row-major order.
template <class TextFor>
Tensor make_texts(const Call& call, const TextFor& text_for) {
  StringPool* pool = call.context.strings;
  if (pool == nullptr) fail_internal("texts are made outside a run");
  Tensor result = call.allocate_result();
  Poller poller(call.context);
  for (int64_t i = 0; i < result.count(); ++i) {
    const auto text = text_for(i);
    poller.count(steps_for(text));
    result.elements<StringPool::Handle>()[i] = pool->intern(text);
  }
  return result;
}

std::string_view without_leading_space(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(kWhiteSpace), text.size()));
}

Texts split_at_space(std::string_view text, int64_t limit) {
  Texts parts;
  while (!(text = without_leading_space(text)).empty()) {
    const bool is_last = std::ssize(parts) == limit;
    parts.push_back(is_last ? text : text.substr(0, text.find_first_of(kWhiteSpace)));
    text.remove_prefix(parts.back().size());
  }
  return parts;
}

Texts split_at(std::string_view text, std::string_view delimiter, int64_t limit) {
  Texts parts;
  for (size_t end = text.find(delimiter);
       end != std::string_view::npos && std::ssize(parts) != limit; end = text.find(delimiter)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + delimiter.size());
  }
  parts.push_back(text);
  return parts;
}

/// Letter by letter, by Unicode's simple mappings, whatever the process's locale.
std::string with_case(std::string_view text, bool upper) {
  if (std::ranges::all_of(text, [](char letter) { return isascii(letter) != 0; })) {
    std::string result(text);
    const char first = upper ? 'a' : 'A';
    for (char& letter : result) letter ^= letter >= first && letter < first + 26 ? 'a' ^ 'A' : 0;
    return result;
  }
  static const locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (unicode == nullptr) fail_unsupported("changing case needs the system's C.UTF-8 locale");
  std::u32string letters = from_utf8(text);
  for (char32_t& letter : letters) {
    letter = upper ? towupper_l(letter, unicode) : towlower_l(letter, unicode);
  }
  return to_utf8(letters);
}

/// A float has the fewest digits that tell it from its neighbours.
std::string number_text(const Tensor& x, int64_t position) {
  if (x.dtype() == DType::u64) return std::to_string(x.elements<uint64_t>()[position]);
  if (!is_float(x.dtype())) return std::to_string(x.int_at(position));
  const double value = x.double_at(position);
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "INF" : "-INF";
  return x.dtype() == DType::f64 ? fmt::format("{}", value)
                                 : fmt::format("{}", static_cast<float>(value));
}

/// Nothing unless all of `text` is one number in the type's range.
template <class Number>
std::optional<Number> parse(std::string_view text) {
  Number value{};
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || stop != text.data() + text.size()) return std::nullopt;
  return value;
}

Tensor read_number(std::string_view given, DType dtype) {
  std::string_view text = without_leading_space(given);
  text = text.substr(0, text.find_last_not_of(kWhiteSpace) + 1);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  // By way of a double, these would round twice.
  if (is_integer(dtype)) {
    if (const auto whole = parse<int64_t>(text)) return Tensor::from_ints(dtype, {}, {*whole});
    if (const auto whole = parse<uint64_t>(text); whole && dtype == DType::u64) {
      return Tensor::from_ints(dtype, {}, {static_cast<int64_t>(*whole)});
    }
  } else if (dtype == DType::f32) {
    if (const auto real = parse<float>(text)) return Tensor::from_doubles(dtype, {}, {*real});
  }
  if (const auto real = parse<double>(text)) return Tensor::from_doubles(dtype, {}, {*real});
  const auto extreme = parse<long double>(text);
  if (!extreme) fail_invalid("{} is not a number", quote(given));
  return Tensor::from_doubles(dtype, {}, {static_cast<double>(*extreme)});
}

}  // namespace

Tensor string_constant(const Call& call) {
  std::string_view rest = call.node.text("value");
  const Ints& lengths = call.node.integers("lengths");
  return make_texts(call, [&](int64_t i) {
    return std::exchange(rest, rest.substr(lengths[i])).substr(0, lengths[i]);
  });
}

Tensor string_concat(const Call& call) {
  return make_texts(call, [&](int64_t i) {
    return std::string(text_at(call.operand(0), i)) += text_at(call.operand(1), i);
  });
}

Results string_split(const Call& call) {
  const std::string& delimiter = call.node.text("delimiter");
  const int64_t limit = call.node.integer("limit");
  return split_texts(call, [&](std::string_view text) {
    return delimiter.empty() ? split_at_space(text, limit) : split_at(text, delimiter, limit);
  });
}

Results split_texts(const Call& call, const std::function<Texts(std::string_view)>& parts_of) {
  const Tensor& x = call.operand(0);
  const Tensor counts = Tensor::allocate(DType::i64, x.dims());
  std::vector<Texts> parts(x.count());
  constexpr int64_t kCyclesPerText = 4000;
  parallel_items(call.context, x.count(), kCyclesPerText, [&](int64_t i, Poller& poller) {
    poller.count(steps_for(text_at(x, i)));
    parts[i] = parts_of(text_at(x, i));
  });
  int64_t most = 0;
  for (int64_t i = 0; i < x.count(); ++i) {
    counts.elements<int64_t>()[i] = std::ssize(parts[i]);
    most = std::max(most, std::ssize(parts[i]));
  }
  call.sizes.set(call.node.defines.front(), most);
  const auto padded = [&](int64_t i) {
    const Texts& row = parts[i / most];
    return i % most < std::ssize(row) ? row[i % most] : std::string_view();
  };
  return {make_texts(call, padded), {counts}};
}

Tensor string_normalize(const Call& call) {
  const bool exact = call.node.integer("exact") != 0;
  Poller poller(call.context);
  const auto key_of = [&](std::string_view text) {
    poller.count(steps_for(text));
    return exact ? std::string(text) : with_case(text, /*upper=*/false);
  };
  std::unordered_set<std::string> stop_words;
  for (int64_t i = 0; i < call.operand(1).count(); ++i) {
    stop_words.insert(key_of(text_at(call.operand(1), i)));
  }
  Texts kept;
  for (int64_t i = 0; i < call.operand(0).count(); ++i) {
    const std::string_view text = text_at(call.operand(0), i);
    if (stop_words.empty() || !stop_words.contains(key_of(text))) kept.push_back(text);
  }
  call.sizes.set(call.node.defines.front(), std::ssize(kept));
  const std::string& letters = call.node.text("letters");
  return make_texts(call, [&](int64_t i) {
    return letters == "keep" ? std::string(kept[i]) : with_case(kept[i], letters == "upper");
  });
}

Tensor string_lookup(const Call& call) {
  const std::string_view keys = call.node.text("value");
  const Ints& ends = call.node.integers("ends");
  const auto key_ending = [&](const int64_t& end) {
    const int64_t start = &end == ends.data() ? 0 : (&end)[-1];
    return keys.substr(start, end - start);
  };
  const Tensor& x = call.operand(0);
  Tensor positions = call.allocate_result();
  std::unordered_map<const char*, int64_t> known;  // equal texts have one address
  Poller poller(call.context);
  for (int64_t i = 0; i < x.count(); ++i) {
    const std::string_view text = text_at(x, i);
    poller.count(steps_for(text));
    const auto [entry, is_new] = known.try_emplace(text.data(), std::ssize(ends));
    if (is_new) {
      const auto found = std::ranges::lower_bound(ends, text, {}, key_ending);
      if (found != ends.end() && key_ending(*found) == text) entry->second = found - ends.begin();
    }
    positions.elements<int64_t>()[i] = entry->second;
  }
  return positions;
}

Tensor string_cast(const Call& call) {
  const Tensor& x = call.operand(0);
  if (x.dtype() != DType::string) {
    return make_texts(call, [&](int64_t i) { return number_text(x, i); });
  }
  Tensor result = call.allocate_result();
  const int64_t width = byte_width(result.dtype());
  Poller poller(call.context);
  for (int64_t i = 0; i < x.count(); ++i) {
    poller.count(steps_for(text_at(x, i)));
    std::memcpy(result.data() + i * width, read_number(text_at(x, i), result.dtype()).data(),
                width);
  }
  return result;
}

Tensor text_ranks(const Tensor& texts, RunContext& context) {
  Poller poller(context);
  const auto is_less = [&](std::string_view a, std::string_view b) {
    poller.count(steps_for(a));
    return a < b;
  };
  Texts sorted;
  poller.for_each(0, texts.count(), [&](int64_t i) { sorted.push_back(text_at(texts, i)); });
  std::ranges::sort(sorted, is_less);
  sorted.erase(std::ranges::unique(sorted, poller.counting(std::equal_to())).begin(), sorted.end());
  Tensor ranks = Tensor::allocate(DType::i64, texts.dims());
  for (int64_t i = 0; i < texts.count(); ++i) {
    ranks.elements<int64_t>()[i] =
        std::ranges::lower_bound(sorted, text_at(texts, i), is_less) - sorted.begin();
  }
  return ranks;
}

}  // namespace brz::kernels
