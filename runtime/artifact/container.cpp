#include "runtime/artifact/container.h"

#include <array>
#include <bit>
#include <cstring>

#include "support/digest.h"
#include "support/error.h"

namespace brz {
namespace {

static_assert(std::endian::native == std::endian::little);

/// As in PNG, a transfer that changes line ends or drops the eighth bit breaks it.
constexpr std::string_view kMagic = "\211BRZ\r\n\032\n";

struct Header {
  std::array<char, kMagic.size()> magic;
  uint32_t version;
  uint32_t section_count;
  uint64_t file_bytes;
  uint64_t checksum;  // of all that follows, seeded with the count of sections
};

struct TableRow {
  uint64_t kind;
  uint64_t offset;
  uint64_t bytes;
};

template <class Record>
std::string_view bytes_of(const Record& record) {
  return {reinterpret_cast<const char*>(&record), sizeof record};
}

template <class Record>
Record record_at(std::string_view bytes, size_t offset) {
  Record record;
  std::memcpy(&record, bytes.data() + offset, sizeof record);
  return record;
}

Header checked_header(std::string_view bytes) {
  if (!looks_like_container(bytes)) fail_invalid("is no artifact");
  if (bytes.size() < sizeof(Header)) {
    fail_invalid("is cut short: it has only {} bytes of an artifact's header", bytes.size());
  }
  const auto header = record_at<Header>(bytes, 0);
  if (header.version > kArtifactVersion) {
    fail_unsupported(
        "has version {} of the artifact format, which is newer than this Braze reads (up to {})\n"
        "  upgrade Braze, or compile the model again",
        header.version, kArtifactVersion);
  }
  if (bytes.size() < header.file_bytes) {
    fail_invalid("is cut short: it has {} of its {} bytes", bytes.size(), header.file_bytes);
  }
  if (bytes.size() > header.file_bytes) {
    fail_invalid("is damaged: it has {} bytes, not {}", bytes.size(), header.file_bytes);
  }
  const std::array body = {bytes.substr(sizeof header)};
  if (header.version == 0 || checksum_of(body, header.section_count) != header.checksum) {
    fail_invalid("is damaged: its checksum does not match its contents");
  }
  return header;
}

}  // namespace

std::string_view padding_after(size_t offset) {
  static constexpr std::array<char, kSectionAlignment> kZeros{};
  return {kZeros.data(), (kSectionAlignment - (offset % kSectionAlignment)) % kSectionAlignment};
}

void ContainerWriter::add(SectionKind kind, std::string bytes) {
  add(kind, Pieces{owned_.emplace_back(std::move(bytes))});
}

void ContainerWriter::add(SectionKind kind, Pieces pieces) {
  sections_.emplace_back(kind, std::move(pieces));
}

Pieces ContainerWriter::finish() {
  std::string& table = owned_.emplace_back();
  Pieces file(1);
  size_t end = sizeof(Header) + (sections_.size() * sizeof(TableRow));
  for (const auto& [kind, pieces] : sections_) {
    end += file.emplace_back(padding_after(end)).size();
    const size_t start = end;
    for (const std::string_view piece : pieces) end += file.emplace_back(piece).size();
    table += bytes_of(TableRow{static_cast<uint64_t>(kind), start, end - start});
  }
  file.front() = table;
  Header header{{}, kArtifactVersion, static_cast<uint32_t>(sections_.size()), end};
  kMagic.copy(header.magic.data(), header.magic.size());
  header.checksum = checksum_of(file, header.section_count);
  file.insert(file.begin(), owned_.emplace_back(bytes_of(header)));
  return file;
}

bool looks_like_container(std::string_view bytes) {
  return !bytes.empty() && kMagic.starts_with(bytes.substr(0, kMagic.size()));
}

Container::Container(std::string_view bytes) {
  const Header header = checked_header(bytes);
  if (header.section_count > (bytes.size() - sizeof header) / sizeof(TableRow)) {
    fail_invalid("is damaged: its table of sections lies outside it");
  }
  for (size_t i = 0; i < header.section_count; ++i) {
    const auto row = record_at<TableRow>(bytes, sizeof header + (i * sizeof(TableRow)));
    if (row.offset > bytes.size() || row.bytes > bytes.size() - row.offset) {
      fail_invalid("is damaged: section {} lies outside it", i);
    }
    sections_.emplace_back(row.kind, bytes.substr(row.offset, row.bytes));
  }
}

std::vector<std::string_view> Container::all(SectionKind kind) const {
  std::vector<std::string_view> found;
  for (const auto& [number, bytes] : sections_) {
    if (number == static_cast<uint64_t>(kind)) found.push_back(bytes);
  }
  return found;
}

std::string_view Container::only(SectionKind kind) const {
  const std::vector<std::string_view> found = all(kind);
  if (found.size() != 1) {
    fail_invalid("it has {} sections of kind {}, not one", found.size(), static_cast<int>(kind));
  }
  return found.front();
}

}  // namespace brz
