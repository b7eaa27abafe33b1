// Reads TensorFlow's serialized examples. In protobuf's terms:
//
//   Example          1: Features                      Features, FeatureLists   1: entries of a map
//   SequenceExample  1: Features, 2: FeatureLists     FeatureList              1: Feature...
//   Feature          1, 2 or 3: a list of texts, floats or integers, whose field 1 has them
#include <array>
#include <cstring>
#include <map>

#include <protozero/pbf_reader.hpp>

#include "interpreter/kernels/opaque/texts/strings.h"
#include "ir/text/names.h"

namespace brz::kernels {
namespace {

using protozero::pbf_reader;
using enum protozero::pbf_wire_type;

enum Kind : uint8_t { kUnset, kTexts, kFloats, kIntegers };
constexpr std::array kKindNames = {"", "strings", "floats", "integers"};

std::string_view take_payload(pbf_reader& reader) {
  if (reader.wire_type() != length_delimited) throw protozero::unknown_pbf_wire_type_exception();
  const protozero::data_view view = reader.get_view();
  return {view.data(), view.size()};
}

template <class Visit>
void for_each_payload(std::string_view message, uint32_t number, const Visit& visit) {
  for (pbf_reader reader(message.data(), message.size()); reader.next(number);)
    visit(take_payload(reader));
}

std::string_view last_payload(std::string_view message, uint32_t number) {
  std::string_view last;
  for_each_payload(message, number, [&](std::string_view payload) { last = payload; });
  return last;
}

template <class T>
Tensor vector_of(DType dtype, const std::vector<T>& elements) {
  Tensor tensor = Tensor::allocate(dtype, {std::ssize(elements)});
  std::ranges::copy(elements, tensor.elements<T>());
  return tensor;
}

/// What all examples have for one feature.
struct Column {
  /// Appends the values of a `Feature`, and gives their number, or -1 if it has no list.
  int64_t add_feature(std::string_view feature) {
    const int64_t before = size();
    bool has_list = false;
    for (pbf_reader reader(feature.data(), feature.size()); reader.next(); has_list = true) {
      if (reader.tag() > kIntegers) throw protozero::invalid_tag_exception();
      if (reader.tag() != kind) {
        fail_invalid("the feature {} holds {}, but must hold {}", quote(name),
                     kKindNames[reader.tag()], kKindNames[kind]);
      }
      const std::string_view list = take_payload(reader);
      for (pbf_reader items(list.data(), list.size()); items.next(1);) add_items(items);
    }
    return has_list ? size() - before : -1;
  }

  /// Numbers may be packed or not.
  void add_items(pbf_reader& items) {
    if (kind == kFloats && items.wire_type() == fixed32) {
      floats.push_back(items.get_float());
    } else if (kind == kIntegers && items.wire_type() == varint) {
      integers.push_back(items.get_int64());
    } else if (kind == kTexts) {
      texts.push_back(take_payload(items));
    } else {
      add_packed(take_payload(items));
    }
  }

  void add_packed(std::string_view bytes) {
    const char* const end = bytes.data() + bytes.size();
    if (kind == kFloats && bytes.size() % sizeof(float) != 0)
      throw protozero::invalid_length_exception();
    for (const char* next = bytes.data(); next != end;) {
      if (kind == kIntegers) {
        integers.push_back(static_cast<int64_t>(protozero::decode_varint(&next, end)));
      } else {
        std::memcpy(&floats.emplace_back(), std::exchange(next, next + sizeof(float)),
                    sizeof(float));
      }
    }
  }

  /// Likewise for a `FeatureList`, and the number of its steps.
  int64_t add_steps(std::string_view list) {
    const size_t before = step_counts.size();
    for_each_payload(list, 1, [&](std::string_view feature) {
      step_counts.push_back(std::max<int64_t>(add_feature(feature), 0));
    });
    return static_cast<int64_t>(step_counts.size() - before);
  }

  int64_t size() const { return std::ssize(texts) + std::ssize(floats) + std::ssize(integers); }

  Tensor values(RunContext& context) const {
    if (kind == kTexts) return make_texts(context, {size()}, [&](int64_t i) { return texts[i]; });
    return kind == kFloats ? vector_of(DType::f32, floats) : vector_of(DType::i64, integers);
  }

  std::string_view name;
  Kind kind;
  Texts texts;
  std::vector<float> floats;
  Ints integers;
  Ints step_counts;
  Ints counts;
  std::optional<std::string_view> entry;  // in the example being read; of several, the last counts
};

class Columns {
 public:
  explicit Columns(const Node& node) : has_steps_(node.integer("has_steps") != 0) {
    for (const std::string_view name : listed_texts(node, "names")) {
      by_name_.emplace(name, all_.size());
      all_.push_back({name, static_cast<Kind>(node.integers("kinds")[all_.size()])});
    }
  }

  void add_example(std::string_view example) {
    for_each_payload(example, has_steps_ ? 2 : 1, [&](std::string_view features) {
      for_each_payload(features, 1, [&](std::string_view entry) {
        const auto [first, end] = by_name_.equal_range(last_payload(entry, 1));
        for (auto found = first; found != end; ++found)
          all_[found->second].entry = last_payload(entry, 2);
      });
    });
    for (Column& column : all_) {
      int64_t count = -1;
      if (const auto entry = std::exchange(column.entry, {}))
        count = has_steps_ ? column.add_steps(*entry) : column.add_feature(*entry);
      column.counts.push_back(count);
    }
  }

  Results results(const Call& call) const {
    std::vector<Tensor> tensors;
    auto symbol = call.node.defines.begin();
    for (const Column& column : all_) {
      call.sizes.set(*symbol++, column.size());
      tensors.push_back(column.values(call.context));
      if (has_steps_) {
        call.sizes.set(*symbol++, std::ssize(column.step_counts));
        tensors.push_back(vector_of(DType::i64, column.step_counts));
      }
      tensors.push_back(vector_of(DType::i64, column.counts));
    }
    return {tensors.front(), {tensors.begin() + 1, tensors.end()}};
  }

 private:
  bool has_steps_;
  std::vector<Column> all_;
  std::multimap<std::string_view, size_t> by_name_;
};

}  // namespace

Results string_features(const Call& call) {
  const Tensor& examples = call.operand(0);
  Columns columns(call.node);
  Poller poller(call.context);
  for (int64_t i = 0; i < examples.count(); ++i) {
    poller.count(steps_for(text_at(examples, i)) + std::ssize(call.node.types));
    try {
      columns.add_example(text_at(examples, i));
    } catch (const protozero::exception&) {
      fail_invalid("example {} is damaged, or is no serialized tf.train.Example", i);
    } catch (const Error& error) {
      throw error.within(fmt::format("example {}", i));
    }
  }
  return columns.results(call);
}

}  // namespace brz::kernels
