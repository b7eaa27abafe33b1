#include "support/files/file_copy.h"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/digest.h"
#include "support/error.h"
#include "support/machine/machine_memory.h"

namespace brz {
namespace {

constexpr size_t kSmallestBlock = size_t{16} << 10U;
constexpr size_t kSmallestOnHugePages = size_t{4} << 20U;
/// Reading a range that was given back should crash, and not give zeros. But each protected range
/// uses up two of the 65,530 mappings that a process may have.
constexpr size_t kSmallestProtected = size_t{1} << 20U;

[[noreturn]] void fail_to_read(const std::string& path) {
  const int cause = errno;
  fail_invalid("cannot read '{}': {}", path, std::generic_category().message(cause));
}

/// The system would grant the memory, and end the process when that is filled.
void require_memory(size_t bytes, const std::string& path) {
  try {
    const MachineShare share(static_cast<int64_t>(bytes));
  } catch (const Error& error) {
    fail_invalid("cannot copy '{}': {}\n  read it in place with --map-weights", path, error.what());
  }
}

bool is_same_version(const struct stat& a, const struct stat& b) {
  return a.st_size == b.st_size && a.st_mtim.tv_sec == b.st_mtim.tv_sec &&
         a.st_mtim.tv_nsec == b.st_mtim.tv_nsec;
}

}  // namespace

FileCopy::Descriptor::Descriptor(const std::string& path)
    : number_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {}

FileCopy::Descriptor::~Descriptor() {
  admit_writers();
  if (number_ >= 0) close(number_);
}

bool FileCopy::Descriptor::try_to_delay_writers() {
  // The holder of a lease is sent SIGIO when a writer comes, which would end the process. So the
  // signal is first made one that is ignored, and then it is sent to nobody.
  delays_writers_ =
      fcntl(number_, F_SETSIG, SIGURG) == 0 && fcntl(number_, F_SETLEASE, F_RDLCK) == 0;
  fcntl(number_, F_SETOWN, 0);
  return delays_writers_;
}

void FileCopy::Descriptor::admit_writers() {
  // Closing would not do, since a forked child may share the descriptor.
  if (std::exchange(delays_writers_, false)) fcntl(number_, F_SETLEASE, F_UNLCK);
}

FileCopy::FileCopy(const std::string& path, Options options)
    : path_(std::filesystem::absolute(path)),
      file_(std::make_unique<Descriptor>(path)),
      block_bytes_(std::max<size_t>(kSmallestBlock, getpagesize())) {
  if (file_->number() < 0) fail_to_read(path);
  is_deferred_ = options.may_defer && options.keeps_open && file_->try_to_delay_writers();
  if (fstat(file_->number(), &status_) != 0) fail_to_read(path);
  size_ = status_.st_size;
  blocks_.resize((size_ + block_bytes_ - 1) / block_bytes_);
  if (is_deferred_) {
    map(MAP_PRIVATE, file_->number());
  } else {
    copy_present_blocks();
  }
  if (!options.keeps_open) file_.reset();
}

void FileCopy::map(int flags, int descriptor) {
  const int access = descriptor < 0 ? PROT_READ | PROT_WRITE : PROT_READ;
  void* start =
      mmap(memory_.get(), size_, access, memory_ ? flags | MAP_FIXED : flags, descriptor, 0);
  if (start == MAP_FAILED) fail_to_read(path_);
  if (memory_) return;
  memory_.reset(static_cast<char*>(start), [size = size_](char* old) { munmap(old, size); });
}

bool FileCopy::read(const Descriptor& file, Range range) {
  while (range.begin < range.end) {
    const ssize_t count = pread(file.number(), memory_.get() + range.begin, range.end - range.begin,
                                static_cast<off_t>(range.begin));
    if (count == 0) return false;
    if (count < 0 && errno != EINTR) fail_to_read(path_);
    if (count > 0) range.begin += count;
  }
  return true;
}

template <class Predicate>
std::vector<FileCopy::Range> FileCopy::ranges_of_blocks(const Predicate& holds) const {
  std::vector<Range> ranges;
  for (size_t block = 0; block < blocks_.size(); ++block) {
    if (!holds(block)) continue;
    const size_t begin = block * block_bytes_;
    if (ranges.empty() || ranges.back().end != begin) ranges.push_back({begin});
    ranges.back().end = std::min(begin + block_bytes_, size_);
  }
  return ranges;
}

void FileCopy::copy_present_blocks() {
  require_memory(std::ranges::count_if(blocks_, &Block::is_present) * block_bytes_, path_);
  map(MAP_PRIVATE | MAP_ANONYMOUS, -1);
  // A huge page would fill the gaps around a small range.
  madvise(memory_.get(), size_, MADV_NOHUGEPAGE);
  bool is_whole = true;
  for (const Range range : ranges_of_blocks([&](size_t i) { return blocks_[i].is_present; })) {
    if (range.end - range.begin >= kSmallestOnHugePages)
      madvise(memory_.get() + range.begin, range.end - range.begin, MADV_HUGEPAGE);
    is_whole = is_whole && read(*file_, range);
  }
  struct stat now{};
  if (!is_whole || fstat(file_->number(), &now) != 0 || !is_same_version(now, status_)) {
    fail_invalid("'{}' has changed while it was being loaded\n  load it again", path_);
  }
  file_->admit_writers();
}

FileCopy::Range FileCopy::overlap(std::string_view bytes) const {
  const auto start = reinterpret_cast<uintptr_t>(memory_.get());
  const auto offset_of = [&](const char* address) {
    return std::clamp(reinterpret_cast<uintptr_t>(address), start, start + size_) - start;
  };
  return {offset_of(bytes.data()), offset_of(bytes.data() + bytes.size())};
}

uint64_t FileCopy::checksum(size_t block) const {
  return digest_of(bytes().substr(block * block_bytes_, block_bytes_))[0];
}

void FileCopy::mark_optional(std::string_view range) {
  const auto [begin, end] = overlap(range);
  for (size_t block = (begin + block_bytes_ - 1) / block_bytes_; block < end / block_bytes_;
       ++block)
    blocks_[block].is_optional = true;
}

void FileCopy::trim(std::span<const std::string_view> in_use) {
  std::vector<bool> is_used(blocks_.size());
  for (const std::string_view range : in_use) {
    const auto [begin, end] = overlap(range);
    for (size_t block = begin / block_bytes_; begin < end && block * block_bytes_ < end; ++block)
      is_used[block] = true;
  }
  for (size_t i = 0; i < blocks_.size(); ++i) {
    Block& block = blocks_[i];
    if (!block.is_present || !block.is_optional || is_used[i]) continue;
    block.checksum = checksum(i);
    block.is_present = false;
  }
  if (std::exchange(is_deferred_, false)) copy_present_blocks();
  for (const auto [begin, end] :
       ranges_of_blocks([&](size_t i) { return !blocks_[i].is_present; })) {
    madvise(memory_.get() + begin, end - begin, MADV_DONTNEED);
    if (end - begin >= kSmallestProtected) mprotect(memory_.get() + begin, end - begin, PROT_NONE);
  }
  // Or the system would in time fill the gaps, to make huge pages.
  madvise(memory_.get(), size_, MADV_NOHUGEPAGE);
}

void FileCopy::restore() {
  const auto missing = ranges_of_blocks([&](size_t i) { return !blocks_[i].is_present; });
  if (missing.empty()) return;
  if (mprotect(memory_.get(), size_, PROT_READ | PROT_WRITE) != 0) fail_to_read(path_);
  const auto reopened = file_ ? nullptr : std::make_unique<Descriptor>(path_);
  const Descriptor& file = file_ ? *file_ : *reopened;
  for (const Range range : missing) {
    bool is_same = file.number() >= 0 && read(file, range);
    for (size_t i = range.begin / block_bytes_; is_same && i * block_bytes_ < range.end; ++i)
      is_same = blocks_[i].is_present = checksum(i) == blocks_[i].checksum;
    if (is_same) continue;
    fail_invalid(
        "the file '{}' has changed since the session loaded it, and this needs the weights that it "
        "held\n  make a new session; the calls that this one has served go on working",
        path_);
  }
}

bool is_copyable(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
}

FileBytes read_file(const std::string& path) {
  if (!is_copyable(path)) return map_file(path);
  const auto copy = std::make_shared<const FileCopy>(path, FileCopy::Options{});
  return {copy->bytes(), copy};
}

}  // namespace brz
