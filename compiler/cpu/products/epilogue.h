// The part of a product's kernel that follows the sums.
#pragma once

#include "compiler/cpu/products/product_tile.h"
#include "compiler/kernel/elements.h"

namespace brz {

class Epilogue {
 public:
  /// `index` is that of the product's element, in terms of the loop `variables`.
  Epilogue(const Node& fusion, const Node& product, const Index& index, const Index& variables);

  /// Computes and stores all that follows from the product's element at `site`.
  void emit(Site& site, kir::Value element);

  /// The same for each row of a panel. `for_rows` calls its argument with a site in each row, and
  /// the address of the row's sums. The panel starts where `column` is `first`.
  struct RowVisitor {
    std::function<void(const Site&, kir::Value)> visit;
    int rows_at_once;  // how many are best interleaved
    void operator()(const Site& row, kir::Value sums) const { visit(row, sums); }
  };
  void emit_panel(const Site& site, const Tile& tile, const Size& column, const Size& first,
                  const std::function<void(const RowVisitor&)>& for_rows);

  /// Fetches what a row of a panel reads and writes into the cache.
  void prefetch(const Site& site, const Tile& tile, const Size& row, const Size& column,
                const Size& first) const;

  /// Whether that many neighbours on `column` lie side by side in each result.
  bool stores_along(const Size& column, int lanes) const;

  /// How many operations, loads and stores one element takes.
  int64_t operations() const { return survey_.operations + std::ssize(survey_.accesses); }

 private:
  const Region& region_;
  const Node& product_;
  Survey survey_;

  Elements elements_;
};

}  // namespace brz
