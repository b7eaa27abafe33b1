// Regular expressions. RE2 takes time linear in the text's length, and does not recurse on it.
// Its library is opened at the first use, so that programs without such a node do not need it.
#include <array>
#include <memory>

#include <dlfcn.h>
#include <re2/re2.h>

#include "interpreter/kernels/opaque/strings.h"
#include "ir/strings.h"
#include "ir/text/names.h"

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
  using Match = decltype(RE2::FullMatchN);

  void* handle = dlopen(BRAZE_RE2_FILE, RTLD_NOW);
  Construct* construct = find<Construct>(BRAZE_RE2_CONSTRUCT);
  Destroy* destroy = find<Destroy>(BRAZE_RE2_DESTROY);
  Match* match = find<Match>(BRAZE_RE2_MATCH);
};

}  // namespace

Tensor string_match(const Call& call) {
  static const Library library;
  RE2::Options options;
  options.set_log_errors(false);
  alignas(RE2) std::array<std::byte, sizeof(RE2)> storage{};
  auto* place = reinterpret_cast<RE2*>(storage.data());
  library.construct(place, call.node.text("pattern"), options);
  const std::unique_ptr<RE2, Library::Destroy*> pattern(place, library.destroy);
  if (!pattern->ok()) {
    fail_invalid("{} is not a regular expression in RE2's syntax: {}", quote(pattern->pattern()),
                 pattern->error());
  }
  Tensor matches = call.allocate_result();
  for (int64_t i = 0; i < matches.count(); ++i) {
    call.context.poll();
    const std::string_view text = text_at(call.operand(0), i);
    matches.elements<bool>()[i] = library.match({text.data(), text.size()}, *pattern, nullptr, 0);
  }
  return matches;
}

}  // namespace brz::kernels
