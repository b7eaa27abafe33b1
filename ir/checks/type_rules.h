// The type rule of each op, for the table of ops: see OpInfo::type_rule.
#pragma once

#include <vector>

#include "ir/op.h"

namespace brz::rules {

using Requirements = std::vector<Requirement>;
using Types = std::vector<Type>;
using Rule = Types(const Node& node, Requirements& needs);

/// The node's attribute `axis`, which must be below `rank`.
int64_t axis_of(const Node& node, int64_t rank);

Rule same, compare, select, cast, bitcast;
Rule declared, constant, iota, sizes;
Rule reshape, transpose, broadcast, slice, pad, concat, gather, scatter;
Rule reduce, arg_reduce, reduce_window, scan, dot, conv;
Rule branch, loop, check, bind_size, closed_region;
Rule with_room, without_room;
Rule nonzero, top_k, unique, non_max_suppression, dft, det;
Rule string_constant, string_concat, string_split, string_normalize, string_match, string_cast;
Rule string_tokenize, string_lookup, host_call;
Rule string_bytes, string_from_bytes, string_map, string_replace, string_hash, string_join;
Rule string_format, string_features, string_print;
Rule image_decode;

}  // namespace brz::rules
