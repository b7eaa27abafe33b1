#include "cli/inputs.h"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "cli/failure.h"
#include "cli/files/npy.h"
#include "cli/files/whole_file.h"
#include "cli/values.h"
#include "cli/watchdog.h"

namespace brz::cli {
namespace {

// A leading axis is mostly a batch. The others must be long enough for a few strided layers.
constexpr int64_t kDefaultLeadingSize = 1;
constexpr int64_t kDefaultSize = 64;

braze::Tensor read_tensor(const std::string& path) {
  const std::string contents = read_whole_file(path);
  if (looks_like_npy(contents)) return parse_npy(contents, fmt::format("'{}'", path));
  if (contents.empty()) fail("'{}' is empty", path);
  if (looks_like_npz(contents)) {
    fail("'{}' is an archive, not one tensor\n  give it with --inputs", path);
  }
  try {
    return braze::tools::read_onnx_tensor(path);
  } catch (const braze::Error& error) {
    if (error.kind() != braze::ErrorKind::invalid) throw;
    fail("'{}' is neither a .npy file nor an ONNX tensor\n  {}", path, error.what());
  }
}

std::vector<NamedTensor> read_archive(const std::string& path) {
  const std::string contents = read_whole_file(path);
  if (looks_like_npz(contents)) return parse_npz(contents, fmt::format("'{}'", path));
  if (contents.empty()) fail("'{}' is empty", path);
  if (looks_like_npy(contents)) {
    fail("'{0}' holds one array without a name\n  give it with --input NAME={0}", path);
  }
  fail("'{}' is not a .npz archive", path);
}

std::vector<NamedTensor> read_archives(const std::vector<std::string>& paths) {
  std::vector<NamedTensor> tensors;
  for (const std::string& path : paths)
    std::ranges::move(read_archive(path), std::back_inserter(tensors));
  return tensors;
}

/// The named sizes that `inputs` settle.
std::map<std::string, int64_t> given_sizes(const std::vector<braze::Port>& ports,
                                           const std::vector<NamedTensor>& inputs) {
  std::map<std::string, int64_t> sizes;
  for (const auto& [name, value] : inputs) {
    const auto port = std::ranges::find(ports, name, &braze::Port::name);
    if (port == ports.end() || !port->shape) continue;
    for (size_t axis = 0; axis < std::min(port->shape->size(), value.shape().size()); ++axis) {
      const std::string& size_name = (*port->shape)[axis].name;
      if (!size_name.empty()) sizes.emplace(size_name, value.shape()[axis]);
    }
  }
  return sizes;
}

}  // namespace

std::vector<NamedTensor> read_inputs(const Arguments& arguments) {
  std::vector<NamedTensor> inputs = read_archives(arguments.input_archives);
  for (const auto& file : arguments.input_files) {
    std::erase_if(inputs, [&](const NamedTensor& input) { return input.name == file.first; });
  }
  for (const auto& [name, path] : arguments.input_files)
    inputs.push_back({name, read_tensor(path)});
  return inputs;
}

std::vector<NamedTensor> read_variables(const Arguments& arguments) {
  return read_archives(arguments.variable_archives);
}

void add_random_inputs(const Arguments& arguments, const std::vector<braze::Port>& ports,
                       std::vector<NamedTensor>& inputs) {
  const Watchdog watchdog(arguments, Watchdog::Step::loading);
  std::map<std::string, int64_t> sizes = given_sizes(ports, inputs);
  std::vector<std::string> chosen;
  uint64_t seed = 0;
  for (const braze::Port& port : ports) {
    ++seed;
    const std::string name = port.is_sequence ? item_name(port.name, 0) : port.name;
    if (port.has_default || std::ranges::count(inputs, name, &NamedTensor::name) > 0) continue;
    if (port.key_dtype) continue;  // no keys that are made up would mean anything
    if (!port.dtype || !port.shape) {
      fail(
          "cannot make up input '{0}', whose {1} the model does not declare\n"
          "  give it with --input {0}=FILE",
          name, port.dtype ? "rank" : "element type");
    }
    std::vector<int64_t> shape;
    for (const braze::Dimension& size : *port.shape) {
      int64_t value = size.value.value_or(shape.empty() ? kDefaultLeadingSize : kDefaultSize);
      if (!size.value && !size.name.empty()) {
        const auto [known, is_new] = sizes.emplace(size.name, value);
        if (is_new) chosen.push_back(fmt::format("--dim {}={}", size.name, value));
        value = known->second;
      }
      shape.push_back(value);
    }
    inputs.push_back({name, braze::tools::random_tensor(*port.dtype, shape, seed)});
  }
  if (!chosen.empty()) {
    fmt::print(stderr, "note: the random inputs are sized as by {}\n", fmt::join(chosen, " "));
  }
}

std::vector<braze::Input> as_feed(const std::vector<NamedTensor>& inputs) {
  std::vector<braze::Input> feed;
  for (const auto& [name, value] : inputs) feed.push_back({name, value});
  return feed;
}

}  // namespace brz::cli
