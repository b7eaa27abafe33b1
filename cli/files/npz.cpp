#include "cli/files/npz.h"

#include <array>
#include <memory>

#include <fmt/core.h>
#include <zip.h>

#include "braze/error.h"
#include "cli/files/npy.h"

namespace brz {
namespace {

constexpr std::string_view kSuffix = ".npy";
constexpr std::string_view kEndRecord = "PK\x05\x06";
constexpr size_t kEndRecordBytes = 22;

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;
using Entry = std::unique_ptr<zip_file_t, decltype(&zip_fclose)>;
using Source = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;

[[noreturn]] void fail(std::string_view what, std::string_view cause) {
  throw braze::Error(braze::ErrorKind::invalid, fmt::format("{}: {}", what, cause));
}

Source memory_source(std::string_view contents) {
  Source source(zip_source_buffer_create(contents.data(), contents.size(), 0, nullptr),
                zip_source_free);
  if (!source) throw std::bad_alloc();
  return source;
}

Archive open_archive(const Source& source, int flags, std::string_view failure) {
  zip_error_t error;
  zip_error_init(&error);
  Archive archive(zip_open_from_source(source.get(), flags, &error), zip_discard);
  const std::string cause = zip_error_strerror(&error);
  zip_error_fini(&error);
  if (!archive) fail(failure, cause);
  zip_source_keep(source.get());  // the archive took over one reference
  return archive;
}

/// Appends what `read` gives until its end, and says whether that was reached. The length that an
/// archive states for an entry is not trusted.
template <class Stream, class Read>
bool read_all(Stream* stream, const Read& read, std::string& contents) {
  std::array<char, 1U << 16U> chunk;
  while (true) {
    const zip_int64_t count = read(stream, chunk.data(), chunk.size());
    if (count <= 0) return count == 0;
    contents.append(chunk.data(), count);
  }
}

void add_entry(zip_t* archive, const NamedTensor& tensor, NpyFile& file) {
  const std::array<zip_buffer_fragment_t, 2> parts = {{
      {reinterpret_cast<zip_uint8_t*>(file.header.data()), file.header.size()},
      {static_cast<zip_uint8_t*>(file.elements.data()),
       static_cast<zip_uint64_t>(file.elements.byte_count())},
  }};
  zip_source_t* source = zip_source_buffer_fragment(archive, parts.data(), parts.size(), 0);
  if (source == nullptr) throw std::bad_alloc();
  const std::string name = tensor.name + std::string(kSuffix);
  const zip_int64_t index = zip_file_add(archive, name.c_str(), source, ZIP_FL_ENC_GUESS);
  if (index < 0) {
    zip_source_free(source);
    fail(fmt::format("cannot store '{}' in a .npz archive", tensor.name), zip_strerror(archive));
  }
  zip_set_file_compression(archive, index, ZIP_CM_STORE, 0);
}

}  // namespace

bool looks_like_npz(std::string_view contents) {
  return contents.starts_with("PK\x03\x04") || contents.starts_with(kEndRecord);
}

std::vector<NamedTensor> parse_npz(std::string_view contents, std::string_view source) {
  const std::string failure = fmt::format("{} is a cut or damaged .npz archive", source);
  const Archive archive = open_archive(memory_source(contents), ZIP_RDONLY, failure);
  std::vector<NamedTensor> tensors;
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    const char* file_name = zip_get_name(archive.get(), index, ZIP_FL_ENC_GUESS);
    const Entry entry(zip_fopen_index(archive.get(), index, 0), zip_fclose);
    if (file_name == nullptr || !entry) fail(failure, zip_strerror(archive.get()));
    std::string array;
    if (!read_all(entry.get(), zip_fread, array)) fail(failure, zip_file_strerror(entry.get()));
    std::string name = file_name;
    if (name.ends_with(kSuffix)) name.resize(name.size() - kSuffix.size());
    tensors.push_back({name, parse_npy(array, fmt::format("'{}' in {}", name, source))});
  }
  return tensors;
}

std::string format_npz(const std::vector<NamedTensor>& tensors) {
  // libzip writes nothing at all for an archive without entries.
  if (tensors.empty()) return std::string(kEndRecord).append(kEndRecordBytes - 4, '\0');

  constexpr std::string_view kFailure = "cannot make the .npz archive";
  const Source memory = memory_source({});
  std::vector<NpyFile> files;  // read when the archive is closed
  files.reserve(tensors.size());
  Archive archive = open_archive(memory, ZIP_TRUNCATE, kFailure);
  for (const NamedTensor& tensor : tensors) {
    add_entry(archive.get(), tensor, files.emplace_back(format_npy(tensor.value)));
  }
  if (zip_close(archive.get()) != 0) fail(kFailure, zip_strerror(archive.get()));
  std::ignore = archive.release();  // closing freed it

  std::string contents;
  if (zip_source_open(memory.get()) != 0 || !read_all(memory.get(), zip_source_read, contents)) {
    fail(kFailure, zip_error_strerror(zip_source_error(memory.get())));
  }
  return contents;
}

}  // namespace brz
