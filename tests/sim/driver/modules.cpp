// Loading modules, and finding things in them.
#include <cstring>

#include "tests/sim/driver/driver.h"

using namespace sim;

namespace {

// A buffer among the JIT's options. The option after it is its size, held in the slot itself.
struct Log {
  char* buffer = nullptr;
  void** size = nullptr;

  void write(std::string_view message) const {
    if (buffer == nullptr || size == nullptr || *size == nullptr) return;
    const std::size_t length = std::min(message.size(), reinterpret_cast<std::size_t>(*size) - 1);
    std::memcpy(buffer, message.data(), length);
    buffer[length] = '\0';
    *size = reinterpret_cast<void*>(length);
  }
};

Log find_log(int buffer_option, unsigned count, const int* options, void** values) {
  Log log;
  for (unsigned i = 0; i < count; ++i) {
    if (options[i] == buffer_option) log.buffer = static_cast<char*>(values[i]);
    if (options[i] == buffer_option + 1) log.size = &values[i];
  }
  return log;
}

int load(const char* function, CUmodule* module, const void* image, unsigned count, int* options,
         void** values) {
  return call(function, Call::work, [&](Driver& driver) {
    CUmodule& handle = required(module);
    const char* const source = &required(static_cast<const char*>(image));
    const Device& device = driver.current_device();
    driver.captures.check_unsafe_call();
    if (count != 0 && (options == nullptr || values == nullptr))
      violate(invalid_value, {"the options are null"});
    const Log errors = find_log(5, count, options, values);
    find_log(3, count, options, values).write("");

    std::vector<u64> variables;
    const auto allocate = [&](u64 size, Origin origin) {
      const Allocation allocation = driver.allocate(device.index, size, origin);
      variables.push_back(allocation.address);
      return allocation;
    };
    try {
      Program program = load_program(source, {device.sm, driver.config.driver_version, allocate});
      handle = new_handle<CUmodule>();
      driver.modules[handle] = {device.index, std::move(program)};
    } catch (const Error& error) {
      for (const u64 address : variables) driver.memory.free(address);
      errors.write(error.violation);
      throw;
    }
    errors.write("");
    ++driver.totals.modules_loaded;
  });
}

Module& current_module(Driver& driver, CUmodule handle) {
  Module& module = look_up(driver.modules, handle, "module");
  driver.require_current(module.device, "module");
  return module;
}

}  // namespace

int cuModuleLoadData(CUmodule* module, const void* image) {
  return load(__func__, module, image, 0, nullptr, nullptr);
}

int cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned option_count, int* options,
                       void** values) {
  return load(__func__, module, image, option_count, options, values);
}

int cuModuleUnload(CUmodule module) {
  return call(__func__, Call::release, [&](Driver& driver) {
    current_module(driver, module);
    driver.release_unused(reinterpret_cast<u64>(module), "module", [&] { driver.unload(module); });
  });
}

int cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return call(__func__, Call::work, [&](Driver& driver) {
    Module& loaded = current_module(driver, module);
    const auto kernel = loaded.program.kernels.find(&required(name));
    if (kernel == loaded.program.kernels.end())
      violate(not_found, {"the module has no kernel '", name, "'"});
    CUfunction& handle = loaded.functions[name];
    if (handle == nullptr) {
      handle = new_handle<CUfunction>();
      driver.functions[handle] = {module, kernel->second, 48 * 1024 - kernel->second->shared_bytes};
    }
    required(function) = handle;
  });
}

int cuModuleGetGlobal_v2(CUdeviceptr* address, std::size_t* size, CUmodule module,
                         const char* name) {
  return call(__func__, Call::work, [&](Driver& driver) {
    const auto& variables = current_module(driver, module).program.variables;
    const auto variable = variables.find(&required(name));
    if (variable == variables.end())
      violate(not_found, {"the module has no variable '", name, "'"});
    if (address != nullptr) *address = variable->second.address;
    if (size != nullptr) *size = variable->second.size;
  });
}
