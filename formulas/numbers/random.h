// Random numbers from a counter-based generator. It is written with ordinary integer ops, so it is
// fused and compiled like anything else, and gives the same bits on every device.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "ir/graph.h"

namespace brz {

/// Tells one run of a node from all others in the same call. It depends on names alone, so a node
/// keeps its numbers whichever outputs are fetched.
struct RandomSite {
  uint64_t names = 0;  // a hash of those of the node, and of the loops and calls around it
  Values trips;        // the number of the trip of each loop around it, as i64 scalars

  RandomSite within(std::string_view name, Value trip = {}) const;
};

/// A u64 scalar that differs by site and call. Without a seed it also differs by session. The first
/// one gives the graph its entropy input.
Value random_key(Graph& graph, const RandomSite& site, std::optional<uint64_t> seed);

/// Threefry-2x32 with 20 rounds (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3").
/// All four words are u32, and are broadcast against each other.
std::array<Value, 2> threefry(const std::array<Value, 2>& key, const std::array<Value, 2>& counter);

/// How many bits of its fraction a float stores. Throws for any other type.
int fraction_bits(DType dtype);

// Each of these draws needs a key of its own.
/// Floats from 0 up to but not including 1, evenly spaced.
Value random_uniform(Value key, const Type& type);
/// Floats of mean 0 and variance 1.
Value random_normal(Value key, const Type& type);
/// `count` classes, as i64, for each row of the matrix of unnormalized log-probabilities.
Value random_classes(Value key, Value logits, const Size& count);

/// The classes that uniform f64 numbers stand for, with a row of them for each row of `logits`.
Value classes_at(Value quantiles, Value logits);

}  // namespace brz
