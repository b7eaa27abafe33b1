// The two functions that a C program calls, written in the loop IR. Each takes the call's structure
// and the object's table of addresses.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "compiler/kernel/loop_ir.h"
#include "compiler/object/call.h"
#include "compiler/object/object.h"

namespace brz {

/// The words of the table. The kernels come last, by their numbers.
enum class ObjectSlot : uint8_t {
  weights,
  cpu_is_checked,  // a variable, since a virtual machine takes microseconds over each `cpuid`
  cpuid,
  xgetbv,
  entry,
  parallel_for,
  task,
  reserve,
  allocate_result,
  poll,
  kernels,
};

struct ObjectPlan {
  const Graph& graph;
  CallLayout layout;
  /// All of the work that depends on the inputs. Null if there is none.
  const Node* cluster = nullptr;
  const ClusterEntry* entry = nullptr;
  std::unordered_map<Value, int64_t> weight_offsets;
  /// The pieces of memory that a run may take. Each is as large as the largest of its byte counts.
  std::vector<Shape> buffers;
  Shape thread_scratch;  // the bytes that each kernel needs

  bool sizes_depend_on_data() const;
};

kir::Function write_measure(const ObjectPlan& plan);
kir::Function write_run(const ObjectPlan& plan, const ObjectOptions& options);

}  // namespace brz
