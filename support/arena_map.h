// Hash tables for walks over a whole graph. Their entries lie together and are freed at once; a
// million single ones would fragment the heap, and slow down every allocation after them.
#pragma once

#include <memory_resource>
#include <unordered_map>
#include <unordered_set>

namespace brz {

template <class Table>
class InArena : private std::pmr::monotonic_buffer_resource, public Table {
 public:
  InArena() : Table(static_cast<std::pmr::memory_resource*>(this)) {}
};

template <class Key, class Mapped>
using ArenaMap = InArena<std::pmr::unordered_map<Key, Mapped>>;
template <class Key>
using ArenaSet = InArena<std::pmr::unordered_set<Key>>;

}  // namespace brz
