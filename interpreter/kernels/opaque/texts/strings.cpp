#include "interpreter/kernels/opaque/texts/strings.h"

#include <algorithm>
#include <unordered_map>

namespace brz::kernels {
namespace {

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

}  // namespace

Texts listed_texts(const Node& node, std::string_view name) {
  Texts texts;
  std::string_view rest = node.text(name);
  for (const int64_t length : node.integers("lengths"))
    texts.push_back(std::exchange(rest, rest.substr(length)).substr(0, length));
  return texts;
}

Tensor string_constant(const Call& call) {
  const Texts texts = listed_texts(call.node, "value");
  return make_texts(call, [&](int64_t i) { return texts[i]; });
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

Results string_bytes(const Call& call) {
  const Tensor& x = call.operand(0);
  const Tensor lengths = Tensor::allocate(DType::i64, x.dims());
  Poller poller(call.context);
  int64_t total = 0;
  poller.for_each(0, x.count(), [&](int64_t i) {
    total += lengths.elements<int64_t>()[i] = std::ssize(text_at(x, i));
  });
  call.sizes.set(call.node.defines.front(), total);
  const Tensor bytes = call.allocate_result();
  char* next = bytes.elements<char>();
  for (int64_t i = 0; i < x.count(); ++i) {
    poller.count(steps_for(text_at(x, i)));
    next = std::ranges::copy(text_at(x, i), next).out;
  }
  return {bytes, {lengths}};
}

Tensor string_from_bytes(const Call& call) {
  const Tensor& bytes = call.operand(0);
  return make_texts(call, [&](int64_t i) {
    const int64_t start = call.operand(1).elements<int64_t>()[i];
    const int64_t length = call.operand(2).elements<int64_t>()[i];
    if (start < 0 || length < 0 || length > bytes.count() - start)
      fail_invalid("{} bytes from {} on are not among the {}", length, start, bytes.count());
    return std::string_view(bytes.elements<char>() + start, length);
  });
}

Tensor string_join(const Call& call) {
  const Tensor& x = call.operand(0);
  const std::string& separator = call.node.text("separator");
  Poller poller(call.context);
  int64_t next = 0;
  return make_texts(call, [&](int64_t i) {
    const int64_t count = call.operand(1).elements<int64_t>()[i];
    if (count < 0 || count > x.count() - next)
      fail_invalid("a count is {}, but {} texts are left", count, x.count() - next);
    std::string joined;
    poller.for_each(0, count, [&](int64_t part) {
      if (part > 0) joined += separator;
      joined += text_at(x, next++);
    });
    return joined;
  });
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
