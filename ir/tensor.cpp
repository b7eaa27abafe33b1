#include "ir/tensor.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <optional>

#include <sys/mman.h>

#include "ir/narrow.h"
#include "support/machine/cache_line.h"
#include "support/machine/machine_memory.h"
#include "support/machine/memory_limit.h"

namespace brz {
namespace {

constexpr int64_t kSmallBlock = 960;
constexpr int64_t kHugePage = int64_t{2} << 20;

/// Kernels read offset 0 of a tensor in place of an address that is out of range.
alignas(kCacheLine) constexpr std::array<std::byte, kCacheLine> kNoElements{};

std::byte* no_elements() { return const_cast<std::byte*>(kNoElements.data()); }  // NOLINT

template <class T>
T read(const std::byte* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

template <class T>
void write(std::byte* address, T value) {
  std::memcpy(address, &value, sizeof value);
}

void write_int(std::byte* address, DType dtype, int64_t value) {
  if (dtype == DType::boolean) value = value != 0 ? 1 : 0;
  if (dtype == DType::string && value != 0) fail_invalid("a string cannot be the number {}", value);
  if (is_narrow(dtype)) value &= (1 << significant_bits(dtype)) - 1;
  std::memcpy(address, &value, byte_width(dtype));  // all targets are little-endian
}

/// The bits of the nearest integer of the type, toward zero.
int64_t saturate(double value, DType dtype) {
  if (dtype == DType::boolean) return value != 0 ? 1 : 0;
  if (std::isnan(value)) return 0;
  const int bits = static_cast<int>(byte_width(dtype) * 8) - (is_signed(dtype) ? 1 : 0);
  const uint64_t highest = std::numeric_limits<uint64_t>::max() >> (64 - bits);
  if (value >= std::ldexp(1, bits)) return static_cast<int64_t>(highest);
  if (value >= 0) return static_cast<int64_t>(static_cast<uint64_t>(value));
  return is_signed(dtype) ? static_cast<int64_t>(std::max(value, -std::ldexp(1, bits))) : 0;
}

void write_double(std::byte* address, DType dtype, double value) {
  if (is_narrow(dtype)) return write(address, narrow_code(dtype, value));
  switch (dtype) {
    case DType::f64: write(address, value); break;
    case DType::f32: write(address, static_cast<float>(value)); break;
    case DType::f16:
    case DType::bf16: write(address, to_float16_bits(dtype, value)); break;
    default: write_int(address, dtype, saturate(value, dtype));
  }
}

template <class Number, class Write>
Tensor fill(DType dtype, Ints dims, const std::vector<Number>& values, const Write& write_one) {
  Tensor tensor = Tensor::allocate(dtype, std::move(dims));
  if (values.size() != 1 && std::ssize(values) != tensor.count()) {
    fail_invalid("{} has {} elements, not {}", tensor.type(), tensor.count(), values.size());
  }
  for (int64_t i = 0; i < tensor.count(); ++i) {
    write_one(tensor.data() + (i * byte_width(dtype)), dtype, values[values.size() == 1 ? 0 : i]);
  }
  return tensor;
}

/// A block for `std::free`, with room for `bytes` from its `first_cache_line` on.
void* allocate_block(int64_t bytes) {
  const int64_t size = std::max(bytes, kCacheLine);
  const int64_t alignment = bytes >= 2 * kHugePage ? kHugePage : kCacheLine;
  void* block = nullptr;
  // The C library's fast path for small blocks is only for those that it need not align.
  if (bytes >= 0 && bytes <= kSmallBlock) block = std::malloc(size + kCacheLine);
  if (block == nullptr && (bytes < 0 || posix_memalign(&block, alignment, size) != 0)) {
    fail_invalid("out of memory: cannot allocate {} bytes", bytes);
  }
#ifdef MADV_HUGEPAGE
  if (alignment == kHugePage) madvise(block, bytes - (bytes % kHugePage), MADV_HUGEPAGE);
#endif
  return block;
}

std::byte* first_cache_line(void* block) {
  return static_cast<std::byte*>(block) + (-reinterpret_cast<uintptr_t>(block) % kCacheLine);
}

/// A block that counts against a session's memory limit, the machine's memory, or both.
struct CountedBlock {
  ~CountedBlock() {
    std::free(block);
    if (limit) limit->refund(bytes);
  }

  void* block = nullptr;
  int64_t bytes = 0;
  std::shared_ptr<MemoryLimit> limit;
  std::optional<MachineShare> share;
};

}  // namespace

std::shared_ptr<std::byte> allocate_bytes(int64_t bytes) {
  MemoryLimit* limit = MemoryLimit::current();
  if (limit == nullptr && bytes < MachineShare::kSmallest) {
    void* block = allocate_block(bytes);
    return {first_cache_line(block), [block](std::byte*) { std::free(block); }};
  }
  const auto counted = std::make_shared<CountedBlock>();
  if (limit != nullptr) {
    limit->charge(bytes);
    counted->limit = limit->shared_from_this();
    counted->bytes = bytes;
  }
  if (bytes >= MachineShare::kSmallest) counted->share.emplace(bytes);
  counted->block = allocate_block(bytes);
  return {counted, first_cache_line(counted->block)};
}

std::shared_ptr<std::byte> reserve_address_space(int64_t bytes) {
  if (MemoryLimit::current() != nullptr) return nullptr;
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return nullptr;
  madvise(start, bytes, MADV_NOHUGEPAGE);
  return {static_cast<std::byte*>(start), [bytes](std::byte* block) { munmap(block, bytes); }};
}

Tensor::Tensor(DType dtype, Ints dims)
    : dtype_(dtype), dims_(std::move(dims)), count_(1), data_(no_elements()) {
  if (std::ranges::any_of(dims_, [](int64_t size) { return size < 0; })) {
    fail_invalid("{} has a negative size", type());
  }
  if (std::ranges::find(dims_, 0) != dims_.end()) count_ = 0;
  for (const int64_t size : dims_) count_ = checked_mul(count_, size);
  checked_mul(count_, byte_width(dtype));
}

Tensor Tensor::allocate(DType dtype, Ints dims) {
  Tensor tensor(dtype, std::move(dims));
  if (tensor.count_ == 0) return tensor;
  std::shared_ptr<std::byte> memory = allocate_bytes(tensor.bytes());
  tensor.data_ = memory.get();
  tensor.owner_ = std::move(memory);
  return tensor;
}

Tensor Tensor::borrow(DType dtype, Ints dims, const void* data, std::shared_ptr<const void> owner) {
  Tensor tensor(dtype, std::move(dims));
  if (tensor.count_ == 0) return tensor;
  tensor.data_ = static_cast<std::byte*>(const_cast<void*>(data));  // NOLINT
  tensor.owner_ = std::move(owner);
  return tensor;
}

Tensor Tensor::from_doubles(DType dtype, Ints dims, const std::vector<double>& values) {
  return fill(dtype, std::move(dims), values, write_double);
}

Tensor Tensor::from_ints(DType dtype, Ints dims, const Ints& values) {
  if (is_float(dtype) || is_narrow_float(dtype))
    return from_doubles(dtype, std::move(dims), {values.begin(), values.end()});
  return fill(dtype, std::move(dims), values, write_int);
}

double Tensor::double_at(int64_t position) const {
  const std::byte* address = data_ + (position * byte_width(dtype_));
  if (is_narrow(dtype_)) return narrow_value(dtype_, read<uint8_t>(address));
  switch (dtype_) {
    case DType::f64: return read<double>(address);
    case DType::f32: return read<float>(address);
    case DType::f16:
    case DType::bf16: return from_float16_bits(dtype_, read<uint16_t>(address));
    case DType::u64: return static_cast<double>(read<uint64_t>(address));
    default: return static_cast<double>(int_at(position));
  }
}

int64_t Tensor::int_at(int64_t position) const {
  if (is_float(dtype_) || is_narrow(dtype_)) return saturate(double_at(position), DType::i64);
  const int64_t width = byte_width(dtype_);
  uint64_t bits = 0;
  std::memcpy(&bits, data_ + (position * width), width);
  const int64_t spare = is_signed(dtype_) ? 64 - (8 * width) : 0;
  return static_cast<int64_t>(bits << spare) >> spare;
}

Ints Tensor::to_ints() const {
  Ints values(count_);
  for (int64_t i = 0; i < count_; ++i) values[i] = int_at(i);
  return values;
}

Tensor Tensor::reshaped(Ints dims) const {
  Tensor result = borrow(dtype_, std::move(dims), data_, owner_);
  if (result.count_ != count_) fail_invalid("cannot reshape {} to {}", type(), result.type());
  return result;
}

Tensor Tensor::clone() const {
  Tensor copy = allocate(dtype_, dims_);
  if (count_ > 0) std::memcpy(copy.data_, data_, bytes());
  return copy;
}

Tensor Tensor::aligned() const {
  return reinterpret_cast<uintptr_t>(data_) % byte_width(dtype_) == 0 ? *this : clone();
}

bool operator==(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.dims() == b.dims() && a.count() == b.count() &&
         (a.data() == b.data() || std::memcmp(a.data(), b.data(), a.bytes()) == 0);
}

}  // namespace brz
