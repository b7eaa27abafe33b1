#include "support/build_id.h"

#include <algorithm>
#include <cstring>
#include <span>

#include <link.h>

namespace brz {
namespace {

using Segment = ElfW(Phdr);
using Note = ElfW(Nhdr);

std::string_view find_among(std::string_view notes, size_t alignment) {
  const auto round_up = [&](size_t n) { return (n + alignment - 1) / alignment * alignment; };
  while (notes.size() >= sizeof(Note)) {
    Note note;
    std::memcpy(&note, notes.data(), sizeof note);
    const size_t start = round_up(sizeof note + note.n_namesz);
    if (start + note.n_descsz > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && notes.substr(sizeof note).starts_with("GNU")) {
      return notes.substr(start, note.n_descsz);
    }
    notes.remove_prefix(std::min(round_up(start + note.n_descsz), notes.size()));
  }
  return {};
}

int visit_module(dl_phdr_info* module, size_t /*size*/, void* result) {
  const std::span<const Segment> segments(module->dlpi_phdr, module->dlpi_phnum);
  const auto holds_this_code = [&](const Segment& segment) {
    const auto here = reinterpret_cast<uintptr_t>(&visit_module);
    return segment.p_type == PT_LOAD &&
           here - (module->dlpi_addr + segment.p_vaddr) < segment.p_memsz;
  };
  if (std::ranges::none_of(segments, holds_this_code)) return 0;
  std::string_view& id = *static_cast<std::string_view*>(result);
  for (const Segment& segment : segments) {
    if (segment.p_type != PT_NOTE || !id.empty()) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const auto* start = reinterpret_cast<const char*>(module->dlpi_addr + segment.p_vaddr);
    id = find_among({start, segment.p_memsz}, std::max<size_t>(segment.p_align, 4));
  }
  return 1;
}

}  // namespace

std::string_view build_id() {
  static const std::string_view id = [] {
    std::string_view found;
    dl_iterate_phdr(visit_module, &found);
    return found;
  }();
  return id;
}

}  // namespace brz
