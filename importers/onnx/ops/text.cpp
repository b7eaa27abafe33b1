// Ops on texts, tokens and image files.
#include <algorithm>
#include <map>

#include "formulas/formulas.h"
#include "formulas/lookup.h"
#include "importers/onnx/rules.h"
#include "ir/string_ops.h"
#include "ir/strings.h"

namespace brz::onnx {
namespace {

Value concatenate(const OnnxNode& node) { return string_concat(node.input(0), node.input(1)); }

Value match(const OnnxNode& node) {
  return string_match(node.input(0), std::string(node.text("pattern", "")));
}

Values split(const OnnxNode& node) {
  return string_split(node.input(0), std::string(node.text("delimiter", "")),
                      node.integer("maxsplit", -1));
}

Value normalize(const OnnxNode& node) {
  const Value x = node.input_of_min_rank(0, 1);
  const Value row = x.rank() == 1 ? x : take(with_shape(x, {1, x.dim(1)}), 0, 0);
  const std::string_view action = node.choice("case_change_action", {"NONE", "LOWER", "UPPER"});
  const char* letters = action == "LOWER" ? "lower" : "upper";
  Value words =
      string_normalize(row, constant(node.graph(), node.listed_tensor("stopwords", DType::string)),
                       action == "NONE" ? "keep" : letters, node.flag("is_case_sensitive"));
  // One empty text stands for no words.
  words = pad(words, 0, {0}, {1 - min(words.dim(0), 1)});
  return x.rank() == 1 ? words : unsqueeze(words, {0});
}

Value tokenize(const OnnxNode& node) {
  const AttributeProto* separators = node.find_attribute("separators");
  const bool separates = separators != nullptr && !separators->strings.empty();
  const Values cut = string_tokenize(node.input_of_min_rank(0, 1),
                                     separates ? separators->strings : Names{node.text("tokenexp")},
                                     separates, node.integer("mincharnum"));
  const auto text = [&](std::string_view letters) {
    return constant(node.graph(), string_tensor({}, {std::string(letters)}));
  };
  const int64_t last = cut[0].rank() - 1;
  // Where no text has a token, there are no marks either.
  const Size marks = node.flag("mark") ? min(cut[0].dim(last), 1) : 0;
  const Value tokens = pad_axis(cut[0], 0, last, marks, marks);
  const Value place = index_along(tokens, last) - size_value(node.graph(), marks);
  const Value count = unsqueeze(cut[1], {last});
  const Value padded = select(place < count, tokens, text(node.text("pad_value")));
  if (marks == 0) return padded;
  // ASCII's signs for the start and the end of a text.
  return select(place < 0, text("\x02"), select(equal(place, count), text("\x03"), padded));
}

/// The n-grams of a pool as a trie. A token goes by its last position in the pool.
class Vocabulary {
 public:
  /// The beginnings of n-grams that have one length.
  struct Level {
    Ints keys;  // see `key_of`
    /// Which n-gram each is, counted from 1, or 0 for none. The last entry is for all other keys.
    Ints ngrams;
  };

  Vocabulary(const OnnxNode& node, Tensor pool) : pool_(std::move(pool)) {
    Ints starts = node.integers("ngram_counts");
    starts.push_back(pool_.count());
    if (starts.front() < 0 || !std::ranges::is_sorted(starts)) {
      fail_invalid("'ngram_counts' must list ascending positions in the pool");
    }
    const Ints tokens = pool_tokens();
    for (int64_t length = 1; length < std::ssize(starts); ++length) {
      for (int64_t at = starts[length - 1]; at < starts[length]; at += length) {
        if (at + length > starts[length])
          fail_invalid("a {}-gram of the pool is cut short", length);
        add(std::span(tokens).subspan(at, length));
      }
    }
    for (Level& level : levels_) level.ngrams.push_back(0);
  }

  int64_t size() const { return size_; }
  int64_t unknown_token() const { return pool_.count(); }
  const std::vector<Level>& levels() const { return levels_; }
  Value tokens_of(Value x) const { return position_among(pool_, x); }

  /// Of a token after the beginning that has the place `before` in the level above.
  template <class Number>
  Number key_of(Number before, Number token) const {
    return (before * (unknown_token() + 1)) + token;
  }

 private:
  Ints pool_tokens() const {
    const auto word_at = [&](int64_t i) {
      return pool_.dtype() == DType::string ? std::pair(text_at(pool_, i), int64_t{0})
                                            : std::pair(std::string_view(), pool_.int_at(i));
    };
    std::map<decltype(word_at(0)), int64_t> last;
    Ints tokens(pool_.count());
    for (int64_t i = pool_.count(); i-- > 0;) tokens[i] = last.emplace(word_at(i), i).first->second;
    return tokens;
  }

  void add(std::span<const int64_t> tokens) {
    levels_.resize(tokens.size());
    int64_t place = 0;
    for (size_t depth = 0; depth < tokens.size(); ++depth) {
      Level& level = levels_[depth];
      const int64_t key = key_of(place, tokens[depth]);
      place = places_.try_emplace({depth, key}, level.keys.size()).first->second;
      if (place < std::ssize(level.keys)) continue;
      level.keys.push_back(key);
      level.ngrams.push_back(0);
    }
    levels_.back().ngrams[place] = ++size_;
  }

  Tensor pool_;
  int64_t size_ = 0;
  std::vector<Level> levels_;
  std::map<std::pair<size_t, int64_t>, int64_t> places_;  // by depth and key
};

/// Walks down the trie from every position of x[rows, n], with every stride at once. `columns` says
/// where each n-gram is counted.
Value count_ngrams(const OnnxNode& node, const Vocabulary& vocabulary, Value x,
                   const Ints& columns) {
  Graph& graph = node.graph();
  const int64_t skips = std::clamp<int64_t>(node.integer("max_skip_count"), 0, kMaxSymbolValue);
  const int64_t longest =
      std::min(node.integer("max_gram_length"), std::ssize(vocabulary.levels()));
  const Value tokens = pad_axis(vocabulary.tokens_of(x), vocabulary.unknown_token(), 1, 0, 1);
  const Value strides = iota(graph, {DType::i64, {min(x.dim(1), skips + 1), 1}}, 0) + 1;
  Value positions = iota(graph, {DType::i64, {1, x.dim(1)}}, 1);
  Value places = scalar(graph, DType::i64, 0);
  Value counts = full(graph, {DType::f32, {x.dim(0), Size(std::ranges::max(columns)) + 1}}, 0);
  for (int64_t length = 1; length <= longest; ++length) {
    const auto& [keys, ngrams] = vocabulary.levels()[length - 1];
    const Value next = gather(tokens, {minimum(positions, size_value(graph, x.dim(1)))}, 1, false);
    places = position_among(Tensor::from_ints(DType::i64, {std::ssize(keys)}, keys),
                            vocabulary.key_of(places, next));
    if (length >= node.integer("min_gram_length")) {
      Ints targets;
      for (const int64_t ngram : ngrams) targets.push_back(ngram == 0 ? -1 : columns[ngram - 1]);
      const Value target = look_up(targets, places);
      counts = scatter(counts, cast(target >= 0, DType::f32),
                       {index_along(places, 0), maximum(target, 0)}, 0, false, Op::add);
    }
    positions = positions + strides;
  }
  return counts;
}

Value vectorize(const OnnxNode& node) {
  const Value x = node.input(0);
  if (x.rank() > 2) fail_invalid("its input is {}, but must have at most rank 2", x.type());
  const Vocabulary vocabulary(node, x.dtype() == DType::string
                                        ? node.listed_tensor("pool_strings", DType::string)
                                        : node.listed_tensor("pool_int64s", DType::i64));
  const Ints columns = node.integers("ngram_indexes");
  if (columns.empty() || std::ssize(columns) != vocabulary.size() ||
      std::ranges::min(columns) < 0) {
    fail_invalid("'ngram_indexes' must give a position for each of the pool's {} n-grams",
                 vocabulary.size());
  }
  Value y = count_ngrams(node, vocabulary,
                         x.rank() == 2 ? x : reshape(x, {1, element_count(x.shape())}), columns);
  const std::string_view mode = node.choice("mode", {"TF", "IDF", "TFIDF"});
  if (mode == "IDF") y = minimum(y, 1);
  const Tensor weights = node.listed_tensor("weights", DType::f32);
  if (mode != "TF" && weights.count() > 0) {
    y = y * scatter(full(node.graph(), {DType::f32, {y.dim(1)}}, 0),
                    with_shape(constant(node.graph(), weights), {vocabulary.size()}),
                    {constant_vector(node.graph(), DType::i64, columns)}, 0, false);
  }
  return x.rank() == 2 ? y : squeeze(y, {0});
}

Value decode_image(const OnnxNode& node) {
  const Value image = image_decode(node.input(0));
  const std::string_view format = node.choice("pixel_format", {"RGB", "BGR", "Grayscale"});
  if (format != "Grayscale") return format == "RGB" ? image : reverse(image, 2);
  // The luma of ITU-R BT.601, in 65536ths.
  const Value shares = constant_vector(node.graph(), DType::i32, {19595, 38470, 7471});
  const Value luma = reduce(cast(image, DType::i32) * shares, Op::add, {2}, true);
  return cast(shift_right(luma + 0x8000, 16), DType::u8);
}

}  // namespace

Rules text_rules() {
  return {
      {"ImageDecoder", decode_image},
      {"RegexFullMatch", match},
      {"StringConcat", concatenate},
      {"StringNormalizer", normalize},
      {"StringSplit", split},
      {"TfIdfVectorizer", vectorize},
      {"com.microsoft.Tokenizer", tokenize},
  };
}

}  // namespace brz::onnx
