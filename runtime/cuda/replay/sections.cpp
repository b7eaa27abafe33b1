#include "runtime/cuda/replay/sections.h"

#include <algorithm>
#include <limits>
#include <map>
#include <ranges>
#include <set>

#include "interpreter/invariance.h"
#include "ir/analysis/queries.h"

namespace brz::cuda {
namespace {

using interpreter::Place;
using interpreter::Step;

enum class Kind : uint8_t {
  kept,    // it runs once, at load
  host,    // it must run in each call, outside of the sections
  either,  // a host cluster that reads no value from outside of a section
  device,
  download,
};

/// Phases alternate: the even ones are the host's, and the odd ones are sections.
struct Entry {
  Kind kind = Kind::host;
  int phase = 0;
  int first_use = std::numeric_limits<int>::max();  // the earliest phase that needs it
  std::vector<const Node*> needs;
};

bool is_section(int phase) { return phase % 2 == 1; }
bool is_download(const Node& node) { return node.op == Op::transfer && !device_of(node).is_gpu(); }

void add_gpus(const Node& node, std::set<int>& gpus) {
  if (device_of(node).is_gpu()) gpus.insert(device_of(node).index);
  if (!has_trait(node.op, Trait::control_flow)) return;
  for (const Region& region : node.regions) {
    for (const auto& inner : region.nodes) add_gpus(*inner, gpus);
  }
}

/// Whether an `if` or `while` does the same for the same sizes and values on the host.
bool is_predictable(const Node& node) {
  bool downloads = false;
  for (const Region& region : node.regions)
    for_each_node(region, [&](const Node& inner) { downloads = downloads || is_download(inner); });
  return !downloads && !contains_trait(node, Trait::opaque);
}

class Phases {
 public:
  explicit Phases(const Region& body) {
    interpreter::find_invariant_nodes(body, kept_);
    for (const auto& parameter : body.parameters) entries_[parameter.get()] = {};
    for (const auto& node : body.nodes) place_early(*node);
    for (const auto& node : std::views::reverse(body.nodes)) move_to_users(*node);
  }

  const Entry& operator[](const Node* node) const { return entries_.at(node); }

 private:
  Kind kind_of(const Node& node) const {
    if (kept_.contains(&node)) return Kind::kept;
    if (is_download(node)) return Kind::download;
    if (has_trait(node.op, Trait::control_flow))
      return is_predictable(node) ? Kind::device : Kind::host;
    if (device_of(node).is_gpu()) return Kind::device;
    const bool reads_live_value = std::ranges::any_of(node.operands, [&](Value operand) {
      const Kind kind = entries_.at(operand.node).kind;
      return kind == Kind::host || kind == Kind::download;
    });
    return node.op != Op::cluster || reads_live_value ? Kind::host : Kind::either;
  }

  void place_early(const Node& node) {
    Entry entry{.kind = kind_of(node)};
    for (const Value value : used_values(node)) entry.needs.push_back(value.node);
    for (const std::string& symbol : used_symbols(node)) {
      if (const auto found = definers_.find(symbol); found != definers_.end())
        entry.needs.push_back(found->second);
    }
    for (const Node* needed : entry.needs) {
      const Entry& earlier = entries_.at(needed);
      entry.phase = std::max(entry.phase, earlier.phase + (earlier.kind == Kind::download ? 1 : 0));
    }
    const bool needs_section = entry.kind == Kind::device || entry.kind == Kind::download;
    if (needs_section ? !is_section(entry.phase)
                      : entry.kind == Kind::host && is_section(entry.phase))
      ++entry.phase;
    if (entry.kind == Kind::kept) entry.phase = 0;
    if (needs_section) last_section_ = std::max(last_section_, entry.phase);
    for (const std::string& symbol : node.defines) definers_[symbol] = &node;
    entries_[&node] = std::move(entry);
  }

  /// Moves uploads and host clusters into a later section, if their users allow. There a host
  /// cluster runs only when it is recorded, and an upload needs no memory that outlives the
  /// section.
  void move_to_users(const Node& node) {
    Entry& entry = entries_.at(&node);
    const bool is_upload = entry.kind == Kind::device && node.op == Op::transfer;
    if (is_upload && entry.first_use <= last_section_ && is_section(entry.first_use))
      entry.phase = entry.first_use;
    if (entry.kind == Kind::either && !is_section(entry.phase) &&
        entry.phase < std::min(entry.first_use, last_section_)) {
      ++entry.phase;
    }
    for (const Node* needed : entry.needs) {
      int& first_use = entries_.at(needed).first_use;
      first_use = std::min(first_use, entry.phase);
    }
  }

  interpreter::NodeSet kept_;
  std::unordered_map<const Node*, Entry> entries_;
  std::unordered_map<std::string, const Node*> definers_;
  int last_section_ = 0;
};

void find_inputs(Section& section) {
  std::set<int> known = {-1};
  const std::function<void(const Step&)> note_definitions = [&](const Step& step) {
    for (const Place place : step.results) known.insert(place.slot);
    for (const auto& block : step.blocks) {
      for (const Place place : block->parameters) known.insert(place.slot);
      std::ranges::for_each(block->steps, note_definitions);
    }
  };
  for (const Step& step : section.uploads) section.inputs.push_back(step.results.front());
  std::ranges::for_each(section.uploads, note_definitions);
  std::ranges::for_each(section.work, note_definitions);
  std::vector<int> reads;
  for (const Step& step : section.work) list_reads(step, reads);
  for (const int slot : reads) {
    if (known.insert(slot).second) section.inputs.push_back({.slot = slot});
  }
}

void find_outputs(Section& section) {
  std::set<int> alive;
  for (const Steps steps : {section.uploads, section.work}) {
    for (const Step& step : steps) {
      for (const Place place : step.results) alive.insert(place.slot);
      for (const int slot : step.dying) alive.erase(slot);
    }
  }
  for (const Step& step : section.downloads) {
    const int slot = step.operands.front().slot;
    if (alive.erase(slot) > 0) section.outputs.push_back({{.slot = slot}});
    const auto output =
        std::ranges::find(section.outputs, slot, [](const auto& each) { return each.place.slot; });
    if (output == section.outputs.end()) continue;
    output->downloads.push_back(step.node->result());
    output->is_used_later = std::ranges::count(step.dying, slot) == 0;
  }
  for (const int slot : alive) section.outputs.push_back({{.slot = slot}, {}, true});
}

void find_symbols_and_gpu(Section& section) {
  std::set<std::string> used;
  std::set<int> gpus;
  for (const Steps steps : {section.uploads, section.work}) {
    for (const Step& step : steps) {
      std::ranges::copy(used_symbols(*step.node), std::inserter(used, used.end()));
      std::ranges::copy(step.node->defines, std::back_inserter(section.defined_symbols));
      add_gpus(*step.node, gpus);
    }
  }
  for (const std::string& symbol : section.defined_symbols) used.erase(symbol);
  section.used_symbols.assign(used.begin(), used.end());
  if (gpus.size() == 1) section.gpu = *gpus.begin();
}

}  // namespace

Sections::Sections(const Graph& graph) {
  const Phases phases(graph.body);
  std::multimap<Position, const Node*> sorted;  // equals keep their order
  for (const auto& node : graph.body.nodes) {
    const Entry& entry = phases[node.get()];
    const auto is_earlier = [&](const Node* needed) { return phases[needed].phase < entry.phase; };
    Part part = is_section(entry.phase) ? Part::work : Part::before;
    if (entry.kind == Kind::download) {
      part = Part::downloads;
    } else if (part == Part::work && node->op == Op::transfer &&
               std::ranges::all_of(entry.needs, is_earlier)) {
      part = Part::uploads;
    }
    positions_[node.get()] = {entry.phase / 2, part};
    sorted.emplace(positions_[node.get()], node.get());
  }
  for (const auto& [position, node] : sorted) order_.push_back(node);
}

std::vector<Section> Sections::describe(const interpreter::Block& body) const {
  Steps rest = body.steps;
  std::vector<Section> sections;
  const auto take = [&](Part part) {
    const Position wanted{static_cast<int>(sections.size()), part};
    const auto end = std::ranges::find_if(
        rest, [&](const Step& step) { return positions_.at(step.node) != wanted; });
    const Steps taken(rest.begin(), end);
    rest = rest.subspan(taken.size());
    return taken;
  };
  while (!rest.empty()) {
    Section section{take(Part::before), take(Part::uploads), take(Part::work),
                    take(Part::downloads)};
    find_inputs(section);
    find_outputs(section);
    find_symbols_and_gpu(section);
    sections.push_back(std::move(section));
  }
  return sections;
}

}  // namespace brz::cuda
