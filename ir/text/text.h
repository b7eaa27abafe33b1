// The text form of graphs (`.bir`), described in docs/ir.md.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"
#include "ir/text/weights.h"

namespace brz {

inline constexpr int kTextFormatVersion = 3;

/// What a line of the text says, for viewers, which then need no parser of their own.
struct TextLine {
  struct Mention {
    std::string name;  // with its `%`
    std::string type;  // where the value is defined
    std::string port;  // of an input or output
    std::string device;
  };

  std::string op;  // or `graph`, `return`, `yield` or `}`; empty in the heading
  std::vector<Mention> results;
  std::vector<Mention> operands;
  std::vector<Mention> parameters;
  bool opens_region = false;
  std::string attributes;
  std::string device;
  std::string notes;  // all else that the line says, but for names
  std::vector<std::string> sources;
  std::string because;
  bool runs_once = false;
};

struct PrintOptions {
  /// Larger constants are left out, and the text cannot be read back.
  int64_t max_constant_bytes = std::numeric_limits<int64_t>::max();
  /// May keep a constant's elements outside the text, at the offset that it gives.
  std::function<std::optional<int64_t>(const Tensor&)> store;
  /// The file beside the text that `store` writes to. It is named if anything was stored.
  std::string weights_file;
  /// May be null, or gets an entry for each line.
  std::vector<TextLine>* lines = nullptr;
};

std::string to_text(const Graph& graph, const PrintOptions& options = {});

struct ParseOptions {
  /// Symbols of the inputs to fix.
  std::map<std::string, int64_t> sizes;
  /// Names of outputs or of values in the graph's body, to return in place of its outputs.
  std::vector<std::string> fetches;
  /// Gives the constants that were stored outside the text.
  std::function<Tensor(int64_t offset, DType dtype, Ints dims)> find_stored;
  /// Opens the file of weights that the text names.
  std::function<Weights(const std::string& name)> open_weights;
};

/// Whether `text` starts like the text form.
bool looks_like_text_graph(std::string_view text);

/// A verified graph. Errors start with `line:column: `.
std::unique_ptr<Graph> parse_graph(std::string_view text, const ParseOptions& options = {});

/// Reads what `to_string` gives of a size.
Size parse_size(std::string_view text);

}  // namespace brz
