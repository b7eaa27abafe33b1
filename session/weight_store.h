// A session's copies of its model's files.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "support/files/file_bytes.h"

namespace brz {

/// Most weights are read once, to be packed. Keeping them as well would double a session's memory,
/// so the store keeps only those that a claim covers. For any number of threads.
class WeightStore {
 public:
  /// The weights that a claim covers stay readable while it lives. It may outlive the store.
  using Claim = std::shared_ptr<const void>;

  /// Until `finish_loading`, all is claimed. If the store `may_defer` its copying until then, no
  /// other thread may read the weights meanwhile.
  explicit WeightStore(bool may_defer);

  FileBytes open(const std::string& path);
  /// From here on, the files may change. Throws if one has done so already.
  void finish_loading();
  /// From here on, no more weights are dropped, and nothing may be claimed.
  void close();

  /// Says which parts of the files are weights. The rest, such as names, is always readable.
  void note_constants(const Graph& graph);

  /// Reads the dropped weights again, as an import needs all. Throws if their file has changed.
  Claim claim_all();
  /// Claims the elements of these tensors. The caller must hold the result of `claim_all`.
  Claim claim(const std::vector<Tensor>& tensors);

 private:
  struct State;
  std::shared_ptr<State> state_;
  bool may_defer_;
};

}  // namespace brz
