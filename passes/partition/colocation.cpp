#include <algorithm>
#include <deque>
#include <map>

#include "ir/analysis/queries.h"
#include "passes/partition/placement.h"

namespace brz {
namespace {

/// Union-find over the names of groups. It keeps the edges too, to explain a conflict.
class Groups {
 public:
  explicit Groups(const Graph& graph) {
    for (const auto& [a, b] : graph.colocations) {
      neighbours_[a].push_back(b);
      neighbours_[b].push_back(a);
      const std::string first = leader(a);
      const std::string second = leader(b);
      if (first != second) parents_[std::max(first, second)] = std::min(first, second);
    }
  }

  std::string leader(const std::string& group) {
    std::string top = group;
    while (parents_.contains(top)) top = parents_[top];
    for (std::string link = group; link != top;) link = std::exchange(parents_[link], top);
    return top;
  }

  /// The shortest chain of groups from one to the other.
  std::vector<std::string> chain(const std::string& from, const std::string& to) {
    std::map<std::string, std::string> next = {{to, to}};
    for (std::deque<std::string> queue = {to}; !next.contains(from); queue.pop_front()) {
      for (const std::string& neighbour : neighbours_[queue.front()]) {
        if (next.emplace(neighbour, queue.front()).second) queue.push_back(neighbour);
      }
    }
    std::vector<std::string> groups = {from};
    while (groups.back() != to) groups.push_back(next[groups.back()]);
    return groups;
  }

 private:
  std::map<std::string, std::string> parents_;
  std::map<std::string, std::vector<std::string>> neighbours_;
};

/// Which of two requests in one group wins: the CPU, then the lowest-numbered GPU, then any GPU.
std::pair<int, int> precedence(Device device) {
  if (device.kind == Device::Kind::cpu) return {0, 0};
  if (!device.is_gpu()) return {3, 0};
  return {device.index >= 0 ? 1 : 2, device.index};
}

bool satisfies(Device device, Device request) {
  return request == Device{} || request == device ||
         (request == Device::cuda(-1) && device.is_gpu());
}

class Colocator {
 public:
  Colocator(Graph& graph, const PlacementOptions& options)
      : graph_(graph), options_(options), groups_(graph) {}

  bool run() {
    collect(graph_.body, {});
    if (options_.home.kind == Device::Kind::cpu) {
      for (const std::vector<Node*>& members : sets_) {
        for (const Node* member : members) {
          if (options_.why_there)
            options_.why_there(*member, "--device cpu overrides all requests");
        }
        assign(members, Device::cpu());
      }
      return changed_;
    }
    if (is_missing(options_.home))
      report_missing(fmt::format("{} was asked for", options_.home), options_.home);
    for (const std::vector<Node*>& members : sets_) settle(members);
    if (problem_count_ > 1)
      first_problem_ += fmt::format(" (and {} more requests could not be met)", problem_count_ - 1);
    if (problem_count_ > 0 && options_.warn) options_.warn(first_problem_);
    return changed_;
  }

 private:
  /// Sorts the nodes into sets that share a device. A request covers the nodes in a node's regions.
  void collect(Region& region, Device outer_request) {
    for (auto* list : {&region.parameters, &region.nodes}) {
      for (const auto& node : *list) {
        Origin& origin = node->origin;
        if (origin.device == Device{}) origin.device = outer_request;
        if (!origin.group.empty()) {
          const auto [set, is_new] =
              set_numbers_.try_emplace(groups_.leader(origin.group), sets_.size());
          if (is_new) sets_.emplace_back();
          sets_[set->second].push_back(node.get());
        } else if (origin.device != Device{}) {
          sets_.push_back({node.get()});
        }
        for (Region& inner : node->regions) collect(inner, origin.device);
      }
    }
  }

  void assign(const std::vector<Node*>& members, Device device) {
    for (Node* member : members) {
      member->origin.device = device;
      if (!member->origin.group.empty())
        member->origin.group = groups_.leader(member->origin.group);
      changed_ = true;
    }
  }

  std::string name_of(const Node& node) const {
    const auto& inputs = graph_.body.parameters;
    const auto input = std::ranges::find(inputs, &node, &std::unique_ptr<Node>::get);
    return input != inputs.end()
               ? fmt::format("input '{}'", graph_.input_names[input - inputs.begin()])
               : describe(node);
  }

  void settle(const std::vector<Node*>& members) {
    const auto need_of = [](const Node* node) {
      return has_trait(node->op, Trait::opaque) ? Device::cpu() : node->origin.device;
    };
    const Node& winner = **std::ranges::min_element(
        members, {}, [&](const Node* node) { return precedence(need_of(node)); });
    const Device device = need_of(&winner);
    // The one that is named is best the very node that the winner is tied to.
    const Node& loser = **std::ranges::min_element(members, {}, [&](const Node* node) {
      const Origin& origin = node->origin;
      return std::tuple(satisfies(device, origin.device), origin.group != winner.origin.group,
                        std::ranges::count(origin.sources, origin.group) == 0);
    });
    if (!satisfies(device, loser.origin.device)) report_conflict(loser, winner, device);
    if (is_missing(device))
      report_missing(fmt::format("{} asks for {}", name_of(winner), device), device);
    if (options_.why_there && device != Device{}) {
      for (const Node* member : members)
        options_.why_there(*member, reason(*member, winner, device));
    }
    assign(members, available_device(device, options_.gpu_count));
  }

  std::string reason(const Node& member, const Node& winner, Device device) const {
    const Device request = member.origin.device;
    std::string text =
        request == Device{} ? "it asks for no device" : fmt::format("it asks for {}", request);
    if (has_trait(member.op, Trait::opaque) && request.is_gpu())
      return text + ", but has no GPU form";
    if (request != device) {
      text += fmt::format(", but is colocated with {}, which {}", name_of(winner),
                          has_trait(winner.op, Trait::opaque) ? "has no GPU form"
                                                              : fmt::format("asks for {}", device));
    }
    return is_missing(device) ? fmt::format("{}; {} is not there", text, device) : text;
  }

  bool is_missing(Device device) const {
    return available_device(device, options_.gpu_count) != device;
  }

  void report_missing(const std::string& request, Device device) {
    if (std::ranges::count(reported_, device) != 0) return;
    reported_.push_back(device);
    std::string reason = options_.why_no_gpu.empty() ? "there is no GPU" : options_.why_no_gpu;
    if (options_.gpu_count > 0) {
      reason = options_.gpu_count == 1 ? "there is only one GPU"
                                       : fmt::format("there are only {} GPUs", options_.gpu_count);
    }
    report(fmt::format("{}, but {}", request, reason), available_device(device, options_.gpu_count),
           "");
  }

  void report_conflict(const Node& loser, const Node& winner, Device device) {
    const std::string request = fmt::format("{} asks for {}", name_of(loser), loser.origin.device);
    if (&loser == &winner) {
      report(request + ", but has no GPU form", device, "");
      return;
    }
    const std::string need = has_trait(winner.op, Trait::opaque)
                                 ? "has no GPU form"
                                 : fmt::format("asks for {}", device);
    std::string chain = fmt::format("\n  {} is in group '{}'", name_of(loser), loser.origin.group);
    if (options_.strict) {
      const std::vector<std::string> groups =
          groups_.chain(loser.origin.group, winner.origin.group);
      for (size_t i = 1; i < groups.size(); ++i)
        chain += fmt::format("\n  which is colocated with group '{}'", groups[i]);
    }
    chain += fmt::format("\n  which holds {}", name_of(winner));
    report(fmt::format("{}, but is colocated with {}, which {}", request, name_of(winner), need),
           device, chain);
  }

  void report(const std::string& problem, Device instead, const std::string& detail) {
    if (options_.strict) fail_invalid("{}, and placement is strict{}", problem, detail);
    if (problem_count_++ == 0)
      first_problem_ = fmt::format("{}; running on {}", problem,
                                   instead.is_gpu() ? to_string(instead) : "the CPU");
  }

  Graph& graph_;
  const PlacementOptions& options_;
  Groups groups_;
  std::map<std::string, size_t> set_numbers_;
  std::vector<std::vector<Node*>> sets_;
  std::vector<Device> reported_;
  std::string first_problem_;
  int problem_count_ = 0;
  bool changed_ = false;
};

}  // namespace

Device available_device(Device wanted, int gpu_count) {
  if (!wanted.is_gpu()) return wanted;
  if (gpu_count == 0) return Device::cpu();
  return wanted.index < 0 ? wanted : Device::cuda(wanted.index % gpu_count);
}

bool colocate(Graph& graph, const PlacementOptions& options) {
  return Colocator(graph, options).run();
}

}  // namespace brz
