// Multiplies once where several dots take one operand through constant weights, as the
// projections of queries, keys and values do. One wide product fills a GPU or many cores better
// than several narrow ones, and is one launch.
//
//   q = dot(x, wq) + bq            all = dot(x, concat(wq, wk)) + concat(bq, bk)
//   k = dot(x, wk) + bk     =>     q, k = slices of all
#pragma once

#include "ir/graph.h"

namespace brz {

bool merge_sibling_products(Graph& graph);

}  // namespace brz
