// Regular expressions. RE2 takes time linear in the text's length, and does not recurse on it.
// Its library is opened at the first use, so that programs without such a node do not need it.
#include <algorithm>
#include <array>
#include <map>
#include <memory>

#include <dlfcn.h>
#include <re2/re2.h>

#include "interpreter/kernels/opaque/texts/strings.h"
#include "ir/text/names.h"
#include "support/utf8.h"

namespace brz::kernels {
namespace {

/// How RE2 takes a text, which differs between its releases.
template <class Text, class... Others>
Text first_parameter(bool (*)(Text, Others...));
using Text = decltype(first_parameter(&RE2::FullMatchN));

struct Library {
  template <class Function>
  Function* find(const char* name) const {
    // Where a package has bundled RE2 under another name, it is loaded already.
    void* address = dlsym(handle != nullptr ? handle : RTLD_DEFAULT, name);
    if (address != nullptr) return reinterpret_cast<Function*>(address);
    fail_unsupported("a regular expression needs {}\n  install RE2", BRAZE_RE2_FILE);
  }

  using Construct = void(RE2*, Text, const RE2::Options&);
  using Destroy = void(RE2*);
  using Match = bool(const RE2*, Text, size_t, size_t, RE2::Anchor, std::decay_t<Text>*, int);

  void* handle = dlopen(BRAZE_RE2_FILE, RTLD_NOW);
  Construct* construct = find<Construct>(BRAZE_RE2_CONSTRUCT);
  Destroy* destroy = find<Destroy>(BRAZE_RE2_DESTROY);
  Match* match = find<Match>(BRAZE_RE2_MATCH);
};

class Pattern {
 public:
  Pattern(std::string_view source, bool is_longest) {
    RE2::Options options;
    options.set_log_errors(false);
    options.set_longest_match(is_longest);
    auto* place = reinterpret_cast<RE2*>(storage_.data());
    library().construct(place, {source.data(), source.size()}, options);
    compiled_ = {place, library().destroy};
    if (!compiled_->ok())
      fail_invalid("{} is not a regular expression in RE2's syntax: {}", quote(source),
                   compiled_->error());
  }
  Pattern(const Pattern&) = delete;
  Pattern& operator=(const Pattern&) = delete;

  bool matches(std::string_view text) const {
    return library().match(compiled_.get(), {text.data(), text.size()}, 0, text.size(),
                           RE2::ANCHOR_BOTH, nullptr, 0);
  }

  /// The matches that are not empty and do not overlap, from left to right.
  Texts find_all(std::string_view text, Poller& poller) const {
    Texts found;
    std::decay_t<Text> match;
    size_t start = 0;
    while (start < text.size() && library().match(compiled_.get(), {text.data(), text.size()},
                                                  start, text.size(), RE2::UNANCHORED, &match, 1)) {
      const size_t end = match.data() + match.size() - text.data();
      poller.count(kStepsPerSearch + static_cast<int64_t>(end - start));
      if (!match.empty()) found.emplace_back(match.data(), match.size());
      start = match.empty() ? end + 1 : end;
    }
    return found;
  }

  /// Throws unless each backslash comes before another, or before the number of a group.
  void check_rewrite(std::string_view rewrite) const {
    for (size_t at = rewrite.find('\\'); at != std::string_view::npos;
         at = rewrite.find('\\', at + 2)) {
      const char next = at + 1 < rewrite.size() ? rewrite[at + 1] : ' ';
      if (next != '\\' && (next < '0' || next >= '0' + group_count()))
        fail_invalid("a backslash in {} names no group of the pattern", quote(rewrite));
    }
  }

  /// An empty match right behind another match does not count.
  std::string replace(std::string_view text, std::string_view rewrite, bool every,
                      Poller& poller) const {
    // RE2 is faster if it need not find the groups.
    const int wanted = rewrite.find('\\') == std::string_view::npos ? 1 : group_count();
    Groups groups;
    std::string result;
    size_t copied = 0;
    bool has_matched = false;
    for (size_t start = 0; start <= text.size() && (every || !has_matched) &&
                           library().match(compiled_.get(), {text.data(), text.size()}, start,
                                           text.size(), RE2::UNANCHORED, groups.data(), wanted);) {
      const size_t begin = groups[0].data() - text.data();
      poller.count(kStepsPerSearch + static_cast<int64_t>(begin + groups[0].size() - start));
      if (has_matched && groups[0].empty() && begin == copied) {
        start += std::max<size_t>(to_utf8(from_utf8(text.substr(start, 4)).substr(0, 1)).size(), 1);
        continue;
      }
      result += text.substr(copied, begin - copied);
      append_rewrite(rewrite, groups, result);
      start = copied = begin + groups[0].size();
      has_matched = true;
    }
    return result += text.substr(copied);
  }

 private:
  static constexpr int64_t kStepsPerSearch = 256;
  static constexpr int kMostGroups = 10;
  using Groups = std::array<std::decay_t<Text>, kMostGroups>;

  /// Of those that a rewrite can name, with the whole match.
  int group_count() const {
    return std::min(compiled_->NumberOfCapturingGroups() + 1, kMostGroups);
  }

  static void append_rewrite(std::string_view rewrite, const Groups& groups, std::string& result) {
    for (size_t i = 0; i < rewrite.size(); ++i) {
      const bool is_escaped = rewrite[i] == '\\';
      if (is_escaped) ++i;
      if (!is_escaped || rewrite[i] == '\\') {
        result += rewrite[i];
      } else {
        result.append(groups[rewrite[i] - '0'].begin(), groups[rewrite[i] - '0'].end());
      }
    }
  }

  static const Library& library() {
    static const Library opened;
    return opened;
  }

  alignas(RE2) std::array<std::byte, sizeof(RE2)> storage_{};
  std::unique_ptr<RE2, Library::Destroy*> compiled_{nullptr, nullptr};
};

/// Compiling a pattern takes longer than a short text does, so each thread keeps its latest ones.
std::shared_ptr<const Pattern> compiled(std::string_view source, bool is_longest) {
  constexpr size_t kMostKept = 16;
  thread_local std::map<std::pair<std::string, bool>, std::shared_ptr<const Pattern>> kept;
  if (kept.size() > kMostKept) kept.clear();
  std::shared_ptr<const Pattern>& pattern = kept[{std::string(source), is_longest}];
  if (!pattern) pattern = std::make_shared<Pattern>(source, is_longest);
  return pattern;
}

bool starts_letter(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U; }

/// The pieces between the pattern's matches; for an empty pattern, the letters.
void append_pieces(std::string_view text, const Pattern* separator, Poller& poller, Texts& pieces) {
  const char* start = text.data();
  const auto cut = [&](const char* end, size_t skipped) {
    pieces.emplace_back(std::exchange(start, end + skipped), end);
  };
  if (separator != nullptr) {
    for (const std::string_view match : separator->find_all(text, poller))
      cut(match.data(), match.size());
  } else {
    for (const char& byte : text) {
      if (starts_letter(byte)) cut(&byte, 0);
    }
  }
  cut(text.data() + text.size(), 0);
}

}  // namespace

Tensor string_match(const Call& call) {
  const std::shared_ptr<const Pattern> pattern = compiled(call.node.text("pattern"), false);
  Tensor matches = call.allocate_result();
  for (int64_t i = 0; i < matches.count(); ++i) {
    call.context.poll();
    matches.elements<bool>()[i] = pattern->matches(text_at(call.operand(0), i));
  }
  return matches;
}

Tensor string_replace(const Call& call) {
  const std::shared_ptr<const Pattern> pattern = compiled(call.node.text("pattern"), false);
  const std::string& rewrite = call.node.text("rewrite");
  pattern->check_rewrite(rewrite);
  const bool every = call.node.integer("every") != 0;
  Poller poller(call.context);
  return make_texts(call, [&](int64_t i) {
    return pattern->replace(text_at(call.operand(0), i), rewrite, every, poller);
  });
}

Results string_tokenize(const Call& call) {
  const bool separates = call.node.integer("separates") != 0;
  const int64_t fewest = std::max<int64_t>(call.node.integer("fewest"), 1);
  const Texts sources = listed_texts(call.node, "patterns");
  return split_texts(call, [&](std::string_view text) {
    // Each thread has its own compiled patterns, since RE2 takes a lock for each search.
    Poller poller(call.context);
    Texts tokens =
        separates ? Texts{text} : compiled(sources.front(), true)->find_all(text, poller);
    for (size_t i = 0; separates && i < sources.size(); ++i) {
      const std::shared_ptr<const Pattern> separator =
          sources[i].empty() ? nullptr : compiled(sources[i], true);
      for (const std::string_view piece : std::exchange(tokens, {}))
        append_pieces(piece, separator.get(), poller, tokens);
    }
    std::erase_if(tokens, [&](std::string_view token) {
      return std::ranges::count_if(token, starts_letter) < fewest;
    });
    return tokens;
  });
}

}  // namespace brz::kernels
