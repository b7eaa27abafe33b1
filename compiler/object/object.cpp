#include "compiler/object/object.h"

#include <algorithm>
#include <array>
#include <map>

#include <elf.h>

#include "compiler/cpu/entry_function.h"
#include "compiler/llvm/codegen_queue.h"
#include "compiler/object/c_header.h"
#include "compiler/object/callbacks.h"
#include "compiler/object/cpu_check.h"
#include "compiler/object/driver.h"
#include "compiler/object/elf_writer.h"
#include "ir/analysis/queries.h"
#include "runtime/cpu/abi.h"

namespace brz {
namespace {

using Place = ElfWriter::Place;
using Section = ElfWriter::Section;

/// A program's code must reach its data within 2 GiB, and needs some room of its own.
constexpr uint64_t kMaxWeightBytes = uint64_t{1900} << 20U;

void check_ports(const Graph& graph) {
  const auto check = [](const char* kind, const std::string& name, Role role, DType dtype) {
    if (dtype == DType::string) refuse_object(fmt::format("{} '{}' holds strings", kind, name));
    if (is_of_variable(role)) refuse_object(fmt::format("'{}' is a variable", name));
    if (role == Role::tensor || role == Role::entropy) return;
    refuse_object(fmt::format("{} '{}' is not one tensor of a fixed rank", kind, name));
  };
  for (size_t i = 0; i < graph.input_names.size(); ++i)
    check("input", graph.input_names[i], graph.input_roles[i],
          graph.body.parameters[i]->type().dtype);
  for (size_t i = 0; i < graph.output_names.size(); ++i)
    check("output", graph.output_names[i], graph.output_roles[i], graph.body.results[i].dtype());
}

void check_nodes(const Graph& graph) {
  constexpr size_t kMostNames = 8;
  std::vector<std::string> nodes;
  for_each_node(graph.body, [&](const Node& node) {
    if (has_trait(node.op, Trait::opaque) && std::ranges::count(nodes, describe(node)) == 0)
      nodes.push_back(describe(node));
  });
  if (nodes.empty()) return;
  if (nodes.size() > kMostNames) {
    nodes[kMostNames - 1] = fmt::format("and {} more", nodes.size() - kMostNames + 1);
    nodes.resize(kMostNames);
  }
  refuse_object("only the interpreter can run " + join(nodes));
}

class ObjectWriter {
 public:
  ObjectWriter(const Executable& executable, const ObjectOptions& options)
      : executable_(executable),
        options_(options),
        is_x86_(options.target.is_x86()),
        prefix_(c_prefix(options.name)),
        plan_{*executable.graph, CallLayout(*executable.graph)},
        elf_(is_x86_ ? EM_X86_64 : EM_AARCH64) {}

  ObjectFiles write() {
    add_weights();
    if (plan_.cluster != nullptr) add_cluster(*plan_.cluster);
    const std::array<std::byte, sizeof(int64_t)> zero{};
    fill(ObjectSlot::cpu_is_checked, elf_.append(Section::variables, zero, zero.size()));
    if (needs_cpu_check(options_.target))
      fill(ObjectSlot::cpuid, elf_.append(Section::code, cpuid_code(options_.target), kWord));
    if (is_x86_) fill(ObjectSlot::xgetbv, elf_.append(Section::code, xgetbv_code(), 1));
    add_driver();
    return {elf_.finish(), write_c_header(plan_, options_)};
  }

 private:
  void fill(ObjectSlot slot, Place target, size_t index = 0) {
    table_[static_cast<size_t>(slot) + index] = target;
  }

  /// With no opaque op, a graph is constants, the work on them, and one more cluster.
  std::unordered_map<Value, Tensor> evaluate_constants() {
    std::unordered_map<Value, Tensor> tensors;
    for (const auto& node : plan_.graph.body.nodes) {
      if (node->op == Op::constant) {
        tensors[node->result()] = node->tensor();
      } else if (node->op != Op::cluster || plan_.cluster != nullptr) {
        fail_internal("{} is outside the graph's one cluster", describe(*node));
      } else if (node->integer("once") == 0) {
        plan_.cluster = node.get();
      } else {
        std::vector<Tensor> operands;
        for (const Value operand : node->operands) operands.push_back(tensors.at(operand));
        const std::vector<Tensor> results = options_.evaluate(node->regions.front(), operands);
        for (const Value result : node->results()) tensors[result] = results[result.result];
      }
    }
    return tensors;
  }

  void add_weights() {
    const std::unordered_map<Value, Tensor> tensors = evaluate_constants();
    Values used = plan_.graph.body.results;
    if (plan_.cluster != nullptr)
      used.insert(used.end(), plan_.cluster->operands.begin(), plan_.cluster->operands.end());
    // Empty tensors lie on this line, where there is something to read.
    const std::array<std::byte, kCacheLine> line{};
    fill(ObjectSlot::weights, elf_.append(Section::constants, line, kCacheLine));
    uint64_t total = 0;
    for (const Value value : used) {
      if (!tensors.contains(value) || !plan_.weight_offsets.emplace(value, 0).second) continue;
      const auto bytes = std::span(tensors.at(value).data(), tensors.at(value).bytes());
      total += bytes.size();
      if (total > kMaxWeightBytes)
        refuse_object(fmt::format("its weights take more than {} MiB", kMaxWeightBytes >> 20U));
      if (bytes.empty()) continue;
      plan_.weight_offsets[value] =
          static_cast<int64_t>(elf_.append(Section::constants, bytes, kCacheLine).offset);
    }
  }

  Place add_image(const HostImage& image) {
    if (!image.failure.empty())
      fail_internal("'{}' failed to compile: {}", image.name, image.failure);
    Place place = elf_.append(Section::code, image.bytes, is_x86_ ? kCacheLine : kImageAlignment);
    place.offset += image.entry_offset;
    elf_.name_function(prefix_ + '.' + image.name, place, image.bytes.size() - image.entry_offset,
                       false);
    return place;
  }

  void add_cluster(const Node& cluster) {
    std::vector<bool> is_added(executable_.kernels.size());
    for_each_kernel(cluster.regions.front(), [&](const Node& fusion) {
      for (const KernelCall* call : executable_.calls.at(&fusion).candidates()) {
        const HostImage& image = executable_.kernels[call->kernel];
        if (!image.failure.empty())
          refuse_object(fmt::format("{} failed to compile: {}", describe(fusion), image.failure));
        plan_.thread_scratch.push_back(call->scratch_bytes);
        if (!is_added[call->kernel]) fill(ObjectSlot::kernels, add_image(image), call->kernel);
        is_added[call->kernel] = true;
      }
    });
    plan_.entry = &executable_.entries.at(&cluster);
    fill(ObjectSlot::entry, add_image(plan_.entry->image));
    plan_.buffers = write_entry_function(cluster, executable_.calls).reserved;
    for (const Type& type : cluster.types) plan_.buffers.push_back({type.bytes()});
  }

  void add_driver() {
    // The driver must run on a CPU that the kernels cannot.
    CodegenQueue queue(baseline_of(options_.target), 1);
    const int64_t results = plan_.cluster != nullptr ? std::ssize(plan_.cluster->types) : 0;
    const size_t measure = queue.submit({"measure", write_measure(plan_)});
    const size_t run = queue.submit({"run", write_run(plan_, options_)});
    const std::map<ObjectSlot, size_t> callbacks = {
        {ObjectSlot::parallel_for, queue.submit({"parallel_for", write_parallel_for()})},
        {ObjectSlot::task, queue.submit({"task", write_task()})},
        {ObjectSlot::reserve,
         queue.submit({"reserve", write_reserve(results, plan_.sizes_depend_on_data())})},
        {ObjectSlot::allocate_result, queue.submit({"allocate_result", write_reserve(0, false)})},
        {ObjectSlot::poll, queue.submit({"poll", write_poll()})}};
    const std::vector<CodegenResult> compiled = queue.finish();
    for (const auto& [slot, job] : callbacks) fill(slot, add_image(compiled[job].image));
    const Place table = add_table();
    export_function("measure", add_image(compiled[measure].image), table);
    export_function("run", add_image(compiled[run].image), table);
  }

  Place add_table() {
    const std::vector<std::byte> zeros((table_.rbegin()->first + 1) * kWord);
    const Place table = elf_.append(Section::addresses, zeros, kWord);
    for (const auto& [index, target] : table_) {
      elf_.relocate({table.section, table.offset + (index * kWord)},
                    is_x86_ ? R_X86_64_64 : R_AARCH64_ABS64, target);
    }
    return table;
  }

  /// A stub that gives `function` the table as its second argument.
  void export_function(const std::string& name, Place function, Place table) {
    static constexpr auto kX86 = std::to_array<uint8_t>({
        0x48, 0x8d, 0x35, 0, 0, 0, 0,  // lea rsi, [rip + table]
        0xe9, 0, 0, 0, 0               // jmp function
    });
    static constexpr auto kAArch64 = std::to_array<uint32_t>({
        0x9000'0001,  // adrp x1, table
        0x9100'0021,  // add x1, x1, :lo12:table
        0x1400'0000,  // b function
    });
    static_assert(sizeof kX86 == sizeof kAArch64);
    const Place stub = elf_.append(
        Section::code,
        is_x86_ ? std::as_bytes(std::span(kX86)) : std::as_bytes(std::span(kAArch64)), 16);
    const auto at = [&](uint64_t bytes) { return Place{Section::code, stub.offset + bytes}; };
    if (is_x86_) {
      elf_.relocate(at(3), R_X86_64_PC32, table, -4);
      elf_.relocate(at(8), R_X86_64_PC32, function, -4);
    } else {
      elf_.relocate(at(0), R_AARCH64_ADR_PREL_PG_HI21, table);
      elf_.relocate(at(4), R_AARCH64_ADD_ABS_LO12_NC, table);
      elf_.relocate(at(8), R_AARCH64_JUMP26, function);
    }
    elf_.name_function(prefix_ + '_' + name, stub, sizeof kX86, true);
  }

  const Executable& executable_;
  const ObjectOptions& options_;
  bool is_x86_;
  std::string prefix_;
  ObjectPlan plan_;
  ElfWriter elf_;
  std::map<size_t, Place> table_;
};

}  // namespace

ObjectFiles write_object(const Executable& executable, const ObjectOptions& options) {
  if (!executable.failure.empty()) refuse_object(executable.failure);
  check_nodes(*executable.graph);
  check_ports(*executable.graph);
  return ObjectWriter(executable, options).write();
}

void refuse_object(const std::string& reason) {
  fail_unsupported(
      "the model cannot be an object file: {}\n  compile it to an artifact instead, and run that "
      "with libbraze_rt",
      reason);
}

}  // namespace brz
