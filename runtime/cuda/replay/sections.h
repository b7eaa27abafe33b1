// Divides a graph's body into sections of GPU work, and the host's work between them:
//
//     host: what the GPU needs of the inputs' values
//     section: uploads, work, downloads, and one wait
//     host: what needs those downloads
//     section ...
//
// Nothing in a section reads what a GPU has computed. So its launches follow from the sizes and the
// host's values that it is given, and can be recorded. Most networks are one section.
#pragma once

#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "interpreter/planned_region.h"

namespace brz::cuda {

using Steps = std::span<const interpreter::Step>;

struct Section {
  /// A value that the work or the uploads define, and that outlives the work.
  struct Output {
    interpreter::Place place;
    std::vector<Value> downloads;  // the section's transfers of it to the host
    bool is_used_later = false;    // by anything but those transfers
  };

  Steps before;   // the host's steps since the section before
  Steps uploads;  // transfers to a GPU of values from outside
  /// Clusters on GPUs, the `if`s and `while`s around such, and host clusters that need only sizes.
  Steps work;
  Steps downloads;

  int gpu = -1;  // -1 unless the section uses exactly one GPU
  /// The uploads' results, and then whatever else the work reads from outside, weights aside.
  std::vector<interpreter::Place> inputs;
  std::vector<Output> outputs;  // those that are downloaded come first, in that order
  std::vector<std::string> used_symbols;
  std::vector<std::string> defined_symbols;
};

class Sections {
 public:
  explicit Sections(const Graph& graph);

  /// The body's nodes, section by section: the order in which the interpreter must plan them.
  std::span<const Node* const> order() const { return order_; }
  /// `body` was planned in that order. The last section may have nothing but its `before`.
  std::vector<Section> describe(const interpreter::Block& body) const;

 private:
  enum class Part : uint8_t { before, uploads, work, downloads };
  struct Position {
    int section;
    Part part;
    friend auto operator<=>(const Position&, const Position&) = default;
  };

  std::unordered_map<const Node*, Position> positions_;
  std::vector<const Node*> order_;
};

}  // namespace brz::cuda
