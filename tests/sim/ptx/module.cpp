#include "tests/sim/ptx/module.h"

#include <charconv>
#include <cstring>

#include "tests/sim/ptx/body.h"

namespace sim {
namespace {

constexpr u64 most_constant_bytes = 64 * 1024;

class ModuleReader {
 public:
  ModuleReader(std::string source, const LoadOptions& options)
      : source_(std::make_shared<const std::string>(std::move(source))),
        tokens_(tokenize(*source_)),
        cursor_(tokens_.data()),
        options_(options) {}

  Program read() {
    read_version();
    read_target();
    if (!cursor_.accept(".address_size") || cursor_.take_count() != 64) {
      cursor_.reject({"a 64-bit process needs '.address_size 64'"});
    }
    while (!cursor_.at_end()) read_definition();
    for (auto& [kernel, function] : entries_) {
      decode_body(scope_, function, kernel);
      const std::string name = kernel.name;
      program_.kernels[name] = std::make_shared<const Kernel>(std::move(kernel));
    }
    return std::move(program_);
  }

 private:
  void read_version() {
    if (!cursor_.accept(".version")) violate(invalid_image, {"the image is not PTX: no .version"});
    const std::string_view version = cursor_.take();
    if (version.size() < 3 || version[version.size() - 2] != '.') {
      cursor_.reject({"'", version, "' is not a version"});
    }
    int major = 0;
    std::from_chars(version.data(), version.data() + version.size(), major);
    scope_.target.isa = major * 10 + (version.back() - '0');
    const int highest = highest_isa_of(options_.driver_version);
    if (scope_.target.isa > highest) {
      violate(unsupported_ptx_version,
              {"unsupported .version ", version, ": this driver takes up to ", dotted(highest)});
    }
  }

  void read_target() {
    cursor_.expect(".target");
    const std::string_view name = cursor_.take();
    const char* const end = name.data() + name.size();
    int sm = 0;
    const char* const rest =
        name.starts_with("sm_") ? std::from_chars(name.data() + 3, end, sm).ptr : end;
    const std::string_view suffix(rest, end);
    if (lowest_isa_for(sm) == 0 || !(suffix.empty() || suffix == "a" || suffix == "f")) {
      cursor_.reject({"unknown target '", name, "'"});
    }
    if (scope_.target.isa < lowest_isa_for(sm)) {
      cursor_.reject({".target ", name, " needs .version ", dotted(lowest_isa_for(sm))});
    }
    const int device = options_.device_sm;
    if (sm > device || (suffix == "a" && sm != device) ||
        (suffix == "f" && sm / 10 != device / 10)) {
      violate(no_binary_for_gpu, {".target ", name, " cannot run on a device of sm_", device});
    }
    scope_.target.sm = program_.target_sm = sm;
    while (cursor_.accept(",")) cursor_.take_name();
  }

  void read_definition() {
    if (cursor_.peek() == ".file") return cursor_.skip_line();
    if (cursor_.accept(".pragma")) return cursor_.skip_past(";");
    if (cursor_.accept(".section")) {
      cursor_.take();
      return cursor_.skip_braces();
    }
    const bool is_external = cursor_.accept(".extern");
    if (cursor_.peek() == ".visible" || cursor_.peek() == ".weak" || cursor_.peek() == ".common") {
      cursor_.take();
    }
    if (cursor_.accept(".entry")) return read_entry();
    if (cursor_.accept(".func")) return read_function();
    const auto space = space_named(cursor_.peek());
    if (space != Space::global && space != Space::constant && space != Space::shared) {
      cursor_.reject({"unexpected '", cursor_.peek(), "'"});
    }
    cursor_.take();
    read_variable(*space, is_external);
  }

  void read_variable(Space space, bool is_external) {
    const Variable variable = take_variable(cursor_);
    if (scope_.variables.contains(variable.name)) {
      cursor_.reject({"'", variable.name, "' is defined twice"});
    }
    if (space == Space::shared) {
      scope_.variables[variable.name] = {variable, space, is_external ? dynamic_shared_offset : 0};
      return cursor_.expect(";");
    }
    if (is_external) cursor_.reject({"unresolved external variable '", variable.name, "'"});
    std::vector<std::byte> initial;
    if (cursor_.accept("=")) read_initializer(variable.type, initial);
    const u64 size = variable.size == 0 ? initial.size() : variable.size;
    if (initial.size() > size) cursor_.reject({"'", variable.name, "' has too many values"});
    if (space == Space::constant) constant_bytes_ += size;
    if (constant_bytes_ > most_constant_bytes) cursor_.reject({"constants exceed 64 KiB"});
    cursor_.expect(";");

    const Allocation allocation = options_.allocate(
        size, space == Space::constant ? Origin::module_constant : Origin::module_global);
    initial.resize(size);
    std::copy(initial.begin(), initial.end(), allocation.data);
    scope_.variables[variable.name] = {variable, space, allocation.address};
    program_.variables.emplace(variable.name, allocation);
  }

  void read_initializer(Type type, std::vector<std::byte>& bytes) {
    if (cursor_.accept("{")) {
      do {
        read_initializer(type, bytes);
      } while (cursor_.accept(","));
      return cursor_.expect("}");
    }
    const u64 value =
        cursor_.at_literal() ? cursor_.take_literal().at_width(type.bits) : read_address();
    for (int bit = 0; bit < type.bits; bit += 8)
      bytes.push_back(static_cast<std::byte>(value >> bit));
  }

  u64 read_address() {
    const bool is_generic = cursor_.accept("generic");
    if (is_generic) cursor_.expect("(");
    const std::string_view name = cursor_.take_name();
    const auto found = scope_.variables.find(name);
    if (found == scope_.variables.end()) cursor_.reject({"unknown variable '", name, "'"});
    if (is_generic) cursor_.expect(")");
    return found->second.address + (cursor_.accept("+") ? cursor_.take_literal().bits : 0);
  }

  std::vector<Variable> read_parameters() {
    std::vector<Variable> parameters;
    if (!cursor_.accept("(") || cursor_.accept(")")) return parameters;
    do {
      cursor_.expect(".param");
      parameters.push_back(take_variable(cursor_));
    } while (cursor_.accept(","));
    cursor_.expect(")");
    return parameters;
  }

  void read_function() {
    Function function;
    function.results = read_parameters();
    const std::string_view name = cursor_.take_name();
    function.parameters = read_parameters();
    cursor_.accept(".noreturn");
    if (cursor_.accept(";")) return;
    function.body = cursor_;
    cursor_.skip_braces();
    scope_.functions[name] = std::move(function);
  }

  Dimensions read_dimensions() {
    Dimensions sizes = {cursor_.take_count(), 1, 1};
    for (int axis = 1; axis < 3 && cursor_.accept(","); ++axis) sizes[axis] = cursor_.take_count();
    if (volume(sizes) == 0) cursor_.reject({"a block of ", to_string(sizes), " is empty"});
    return sizes;
  }

  void read_entry() {
    Kernel kernel{std::string(cursor_.take_name()), source_};
    if (!program_.kernels.emplace(kernel.name, nullptr).second) {
      cursor_.reject({"'", kernel.name, "' is defined twice"});
    }
    Function function;
    function.parameters = read_parameters();
    while (cursor_.at_directive()) {
      const std::string_view word = cursor_.take();
      if (word == ".maxntid") {
        kernel.max_block = read_dimensions();
      } else if (word == ".reqntid") {
        kernel.required_block = read_dimensions();
      } else if (word == ".maxnreg") {
        kernel.max_registers = cursor_.take_count();
      } else if (word == ".minnctapersm") {
        cursor_.take_count();
      } else if (word == ".pragma") {
        cursor_.skip_past(";");
      } else {
        cursor_.reject({"unknown directive '", word, "'"});
      }
    }
    if (volume(kernel.max_block) != 0 && volume(kernel.required_block) != 0) {
      cursor_.reject({"'", kernel.name, "' has both .maxntid and .reqntid"});
    }
    function.body = cursor_;
    cursor_.skip_braces();
    entries_.emplace_back(std::move(kernel), std::move(function));
  }

  std::shared_ptr<const std::string> source_;
  std::vector<Token> tokens_;
  Cursor cursor_;
  const LoadOptions& options_;
  ModuleScope scope_;
  // Decoded last, since they may call functions that come later.
  std::vector<std::pair<Kernel, Function>> entries_;
  u64 constant_bytes_ = 0;
  Program program_;
};

}  // namespace

Program load_program(std::string source, const LoadOptions& options) {
  return ModuleReader(std::move(source), options).read();
}

}  // namespace sim
