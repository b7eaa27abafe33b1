// Writes a relocatable ELF file from bytes that are linked already, but for a few addresses.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <elf.h>

namespace brz {

class ElfWriter {
 public:
  enum class Section : uint8_t {
    code,
    constants,
    addresses,  // read-only once the program is loaded
    variables,
  };

  struct Place {
    Section section;
    uint64_t offset;
  };

  /// `machine` is an `EM_` number.
  explicit ElfWriter(uint16_t machine) : machine_(machine) {}

  Place append(Section section, std::span<const std::byte> bytes, uint64_t alignment);
  void name_function(const std::string& name, Place place, uint64_t bytes, bool exported);
  /// Has the linker put the address of `target` at `place`. `type` is an `R_` number.
  void relocate(Place place, uint32_t type, Place target, int64_t addend = 0);

  std::string finish() const;

 private:
  struct Contents {
    std::string bytes;
    uint64_t alignment = 1;
    std::vector<Elf64_Rela> relocations;
  };

  struct Function {
    std::string name;
    Place place;
    uint64_t bytes;
    bool exported;
  };

  uint16_t machine_;
  std::array<Contents, 4> sections_;
  std::vector<Function> functions_;
};

}  // namespace brz
