#include "compiler/object/elf_writer.h"

#include <algorithm>
#include <cstring>

namespace brz {
namespace {

struct SectionKind {
  const char* name;
  uint64_t flags;
};

/// In the order of ElfWriter::Section.
constexpr std::array<SectionKind, 4> kKinds = {{{".text", SHF_ALLOC | SHF_EXECINSTR},
                                                {".rodata", SHF_ALLOC},
                                                {".data.rel.ro", SHF_ALLOC | SHF_WRITE},
                                                {".data", SHF_ALLOC | SHF_WRITE}}};

/// Sections and their symbols have the same numbers, which start at 1.
constexpr uint16_t number_of(ElfWriter::Section section) {
  return static_cast<uint16_t>(section) + 1;
}
constexpr uint32_t kSymbolSection = kKinds.size() + 1;
constexpr uint32_t kNameSection = kSymbolSection + 1;

void align(std::string& bytes, uint64_t alignment) {
  bytes.resize((bytes.size() + alignment - 1) / alignment * alignment);
}

template <class Record>
std::string_view bytes_of(const std::vector<Record>& records) {
  return {reinterpret_cast<const char*>(records.data()), records.size() * sizeof(Record)};
}

}  // namespace

ElfWriter::Place ElfWriter::append(Section section, std::span<const std::byte> bytes,
                                   uint64_t alignment) {
  Contents& contents = sections_[static_cast<size_t>(section)];
  contents.alignment = std::max(contents.alignment, alignment);
  align(contents.bytes, alignment);
  const Place place{section, contents.bytes.size()};
  contents.bytes.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return place;
}

void ElfWriter::name_function(const std::string& name, Place place, uint64_t bytes, bool exported) {
  functions_.push_back({name, place, bytes, exported});
}

void ElfWriter::relocate(Place place, uint32_t type, Place target, int64_t addend) {
  sections_[static_cast<size_t>(place.section)].relocations.push_back(
      {place.offset, ELF64_R_INFO(number_of(target.section), type),
       static_cast<int64_t>(target.offset) + addend});
}

std::string ElfWriter::finish() const {
  std::string names(1, '\0');  // of both symbols and sections
  const auto add_name = [&](const std::string& name) {
    const auto position = static_cast<uint32_t>(names.size());
    names.append(name).push_back('\0');
    return position;
  };

  std::vector<Elf64_Sym> symbols(1);
  for (size_t i = 1; i <= kKinds.size(); ++i) {
    symbols.push_back(
        {.st_info = ELF64_ST_INFO(STB_LOCAL, STT_SECTION), .st_shndx = static_cast<uint16_t>(i)});
  }
  const auto add_functions = [&](uint8_t binding) {
    for (const Function& function : functions_) {
      if (function.exported != (binding == STB_GLOBAL)) continue;
      symbols.push_back({.st_name = add_name(function.name),
                         .st_info = static_cast<uint8_t>(ELF64_ST_INFO(binding, STT_FUNC)),
                         .st_shndx = number_of(function.place.section),
                         .st_value = function.place.offset,
                         .st_size = function.bytes});
    }
  };
  add_functions(STB_LOCAL);
  const auto first_global = static_cast<uint32_t>(symbols.size());
  add_functions(STB_GLOBAL);

  std::string file(sizeof(Elf64_Ehdr), '\0');
  std::vector<Elf64_Shdr> headers(1);
  const auto put = [&](Elf64_Shdr& header, std::string_view bytes) {
    align(file, header.sh_addralign);
    header.sh_offset = file.size();
    header.sh_size = bytes.size();
    file += bytes;
  };
  const auto add_section = [&](const std::string& name, Elf64_Shdr header, std::string_view bytes) {
    header.sh_name = add_name(name);
    put(header, bytes);
    headers.push_back(header);
  };
  // The weights are large, and growing the file would hold one more copy of them.
  size_t total = size_t{1} << 20U;
  for (const Contents& contents : sections_) total += contents.bytes.size();
  file.reserve(total);
  for (size_t i = 0; i < kKinds.size(); ++i) {
    add_section(kKinds[i].name,
                {.sh_type = SHT_PROGBITS,
                 .sh_flags = kKinds[i].flags,
                 .sh_addralign = sections_[i].alignment},
                sections_[i].bytes);
  }
  add_section(".symtab",
              {.sh_type = SHT_SYMTAB,
               .sh_link = kNameSection,
               .sh_info = first_global,
               .sh_addralign = alignof(Elf64_Sym),
               .sh_entsize = sizeof(Elf64_Sym)},
              bytes_of(symbols));
  add_section(".strtab", {.sh_type = SHT_STRTAB, .sh_addralign = 1}, {});
  // Without this section, linkers make the whole program's stack executable.
  add_section(".note.GNU-stack", {.sh_type = SHT_PROGBITS, .sh_addralign = 1}, {});
  for (size_t i = 0; i < kKinds.size(); ++i) {
    if (sections_[i].relocations.empty()) continue;
    add_section(std::string(".rela") + kKinds[i].name,
                {.sh_type = SHT_RELA,
                 .sh_flags = SHF_INFO_LINK,
                 .sh_link = kSymbolSection,
                 .sh_info = static_cast<uint32_t>(i + 1),
                 .sh_addralign = alignof(Elf64_Rela),
                 .sh_entsize = sizeof(Elf64_Rela)},
                bytes_of(sections_[i].relocations));
  }
  put(headers[kNameSection], names);

  align(file, alignof(Elf64_Shdr));
  const Elf64_Ehdr start{
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      .e_type = ET_REL,
      .e_machine = machine_,
      .e_version = EV_CURRENT,
      .e_shoff = file.size(),
      .e_ehsize = sizeof(Elf64_Ehdr),
      .e_shentsize = sizeof(Elf64_Shdr),
      .e_shnum = static_cast<uint16_t>(headers.size()),
      .e_shstrndx = kNameSection};
  std::memcpy(file.data(), &start, sizeof start);
  file += bytes_of(headers);
  return file;
}

}  // namespace brz
