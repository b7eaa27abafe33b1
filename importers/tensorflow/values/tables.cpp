#include "importers/tensorflow/values/tables.h"

#include <algorithm>
#include <cstring>
#include <set>
#include <unordered_map>

#include "importers/tensorflow/flow/body.h"
#include "ir/strings.h"
#include "ir/text/names.h"

namespace brz::tf {
namespace {

/// Sets the names of tables apart from those of other resources.
constexpr char kTableMark = '&';

/// The nodes of the top level that have such an op, or call a function that leads to one.
std::vector<const NodeDef*> nodes_leading_to(const GraphDef& graph,
                                             bool (*is_wanted)(std::string_view op)) {
  std::set<std::string_view> functions;
  const auto leads_there = [&](const NodeDef& node) {
    for (const AttrDef& attribute : node.attributes) {
      for (const FunctionRef& callee : attribute.functions) {
        if (functions.contains(callee.name)) return true;
      }
    }
    return is_wanted(node.op) || functions.contains(node.op);
  };
  for (size_t known = SIZE_MAX; std::exchange(known, functions.size()) != functions.size();) {
    for (const FunctionDef& function : graph.functions) {
      if (std::ranges::any_of(function.nodes, leads_there)) functions.insert(function.name);
    }
  }
  std::vector<const NodeDef*> nodes;
  for (const NodeDef& node : graph.nodes) {
    if (leads_there(node)) nodes.push_back(&node);
  }
  return nodes;
}

bool edits_table(std::string_view op) {
  return op.starts_with("LookupTableInsert") || op.starts_with("LookupTableRemove");
}

/// The text, or the bytes of the number.
std::string_view element_at(const Tensor& x, int64_t position) {
  if (x.dtype() == DType::string) return text_at(x, position);
  const int64_t width = byte_width(x.dtype());
  return {x.elements<char>() + position * width, static_cast<size_t>(width)};
}

Tensor elements_at(const Tensor& x, const Ints& positions) {
  const int64_t width = byte_width(x.dtype());
  const Tensor picked = Tensor::allocate(x.dtype(), {std::ssize(positions)});
  for (int64_t i = 0; i < picked.count(); ++i)
    std::memcpy(picked.data() + i * width, x.data() + positions[i] * width, width);
  return deep_copy(picked);
}

/// In a mutable table the last value of a key counts. In another, its values must agree.
TableContents without_repeats(const Table& table, const TableContents& given) {
  const auto& [keys, values] = given;
  if (keys.dtype() != table.key_dtype || values.dtype() != table.value_dtype ||
      keys.count() != values.count()) {
    fail_invalid("it maps {} to {}, and cannot be filled with {} and {}", table.key_dtype,
                 table.value_dtype, keys.type(), values.type());
  }
  std::unordered_map<std::string_view, size_t> places(keys.count());
  Ints kept;
  for (int64_t i = 0; i < keys.count(); ++i) {
    const auto [place, is_new] = places.try_emplace(element_at(keys, i), kept.size());
    if (is_new) kept.push_back(i);
    const int64_t earlier = std::exchange(kept[place->second], i);
    if (!table.is_mutable && element_at(values, earlier) != element_at(values, i)) {
      fail_invalid("the key {} has two values", keys.dtype() == DType::string
                                                    ? quote(text_at(keys, i))
                                                    : std::to_string(keys.int_at(i)));
    }
  }
  return {elements_at(keys, kept), elements_at(values, kept)};
}

}  // namespace

Datum Tables::declare(Table table) {
  if (table.is_mutable && !nodes_leading_to(graph_, edits_table).empty())
    fail_unsupported("tables that the graph changes are not supported");
  const std::string name = kTableMark + table.name;
  const Table& known = entries_.try_emplace(name, Entry{table}).first->second.table;
  if (known.key_dtype != table.key_dtype || known.value_dtype != table.value_dtype)
    fail_invalid("the table '{}' is declared twice, with different types", table.name);
  return Datum::handle(name);
}

const Table* Tables::find(const Datum& handle) const {
  const auto found = entries_.find(handle.resource);
  return found != entries_.end() ? &found->second.table : nullptr;
}

void Tables::fill(const Table& table, const std::function<TableContents()>& read) {
  // Where the fetches themselves lead to an initializer, it has nothing left to do.
  if (stage_ != Stage::reading) return;
  Entry& entry = entries_.at(kTableMark + table.name);
  try {
    TableContents contents = without_repeats(table, read());
    const auto is_same = [](const Tensor& a, const Tensor& b) {
      return a.count() == b.count() && std::ranges::all_of(all_axes(a.count()), [&](int64_t i) {
               return element_at(a, i) == element_at(b, i);
             });
    };
    if (entry.contents && !(is_same(entry.contents->keys, contents.keys) &&
                            is_same(entry.contents->values, contents.values)))
      fail_unsupported("its initializers give it different contents");
    entry.contents = std::move(contents);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::interrupted) throw;
    entry.failure = error;
  }
}

void Tables::read_initializers() {
  stage_ = Stage::reading;
  for (const NodeDef* node : nodes_leading_to(graph_, fills_table)) {
    try {
      import_apart_(*node, *this);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::interrupted) throw;
      stray_failure_ = error.within(describe(*node));
    }
  }
  stage_ = Stage::read;
}

const TableContents& Tables::contents(const Table& table) {
  if (stage_ == Stage::unread) read_initializers();
  const Entry& entry = entries_.at(kTableMark + table.name);
  if (entry.failure) throw entry.failure->within(fmt::format("the table '{}'", table.name));
  if (stray_failure_ && (table.is_mutable || !entry.contents)) {
    fail_unsupported(
        "the table '{}' may get its contents from an initializer that cannot run at import: {}",
        table.name, stray_failure_->what());
  }
  if (!entry.contents) {
    fail_invalid(
        "the table '{}' has no initializer in the graph\n  keep the initializer when you freeze "
        "the "
        "graph, as by naming init_all_tables among its outputs",
        table.name);
  }
  return *entry.contents;
}

}  // namespace brz::tf
