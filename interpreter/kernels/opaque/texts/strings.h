// The kernels that read and make texts, and what they share.
#pragma once

#include "interpreter/kernels/kernels.h"
#include "interpreter/kernels/poller.h"
#include "ir/strings.h"

namespace brz::kernels {

using Texts = std::vector<std::string_view>;

inline constexpr std::string_view kWhiteSpace = " \t\n\v\f\r";

inline std::string_view stripped(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kWhiteSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kWhiteSpace) + 1);
}

/// For a `Poller`. Even an empty text costs a lookup or an allocation.
inline int64_t steps_for(std::string_view text) { return 16 + std::ssize(text); }

/// A tensor whose texts `text_for` gives in row-major order.
template <class TextFor>
Tensor make_texts(RunContext& context, Ints dims, const TextFor& text_for) {
  if (context.strings == nullptr) fail_internal("texts are made outside a run");
  Tensor result = Tensor::allocate(DType::string, std::move(dims));
  Poller poller(context);
  for (int64_t i = 0; i < result.count(); ++i) {
    const auto text = text_for(i);
    poller.count(steps_for(text));
    result.elements<StringPool::Handle>()[i] = context.strings->intern(text);
  }
  return result;
}

/// Likewise, as the node's first result.
template <class TextFor>
Tensor make_texts(const Call& call, const TextFor& text_for) {
  return make_texts(call.context, call.result_dims(), text_for);
}

// strings.cpp
Tensor string_constant(const Call& call);
Tensor string_concat(const Call& call);
Results string_split(const Call& call);
Tensor string_normalize(const Call& call);
Tensor string_lookup(const Call& call);
Results string_bytes(const Call& call);
Tensor string_from_bytes(const Call& call);
Tensor string_join(const Call& call);
/// For each text, how many distinct ones come before it in the order of their bytes, as i64.
Tensor text_ranks(const Tensor& texts, RunContext& context);
/// The results of a node that cuts each text into parts: those on a new last axis, and their
/// number.
Results split_texts(const Call& call, const std::function<Texts(std::string_view)>& parts_of);
/// The texts that lie one after another in this attribute, cut by the attribute `lengths`.
Texts listed_texts(const Node& node, std::string_view name);

// mappings.cpp
Tensor string_map(const Call& call);
/// Letter by letter, by Unicode's simple mappings, whatever the process's locale.
std::string with_case(std::string_view text, bool upper);

// patterns.cpp
Results string_tokenize(const Call& call);
Tensor string_match(const Call& call);
Tensor string_replace(const Call& call);

// formatting.cpp
Tensor string_format(const Call& call);
Tensor string_print(const Call& call);
std::string message_of_check(const Call& call);

// numbers.cpp, hashes.cpp and features.cpp
Tensor string_cast(const Call& call);
Tensor string_hash(const Call& call);
Results string_features(const Call& call);

}  // namespace brz::kernels
