// Loops that reach a core's limits. limits.py compiles them for the machine that it runs on.

#include <stddef.h>
#include <string.h>

#if defined(__AVX512F__)
enum { lanes = 16 };
#elif defined(__AVX__)
enum { lanes = 8 };
#else
enum { lanes = 4 };
#endif

// Enough independent sums to hide the latency of a multiply-add, and few enough for 16 registers.
enum { chains = 12 };

typedef float Vector __attribute__((vector_size(lanes * sizeof(float)), aligned(sizeof(float))));

static volatile Vector opaque;

// Returns the number of operations.
size_t multiply_add(size_t steps) {
  const Vector factor = opaque;
  const Vector term = opaque;
  Vector sums[chains];
  for (int chain = 0; chain < chains; ++chain) sums[chain] = opaque;
  for (size_t step = 0; step < steps; ++step) {
#pragma GCC unroll 12
    for (int chain = 0; chain < chains; ++chain) sums[chain] = sums[chain] * factor + term;
  }
  for (int chain = 0; chain < chains; ++chain) opaque = sums[chain];
  return steps * chains * lanes * 2;
}

// Each of these returns the number of bytes read and written.
size_t copy_half(char* memory, size_t bytes) {
  memcpy(memory, memory + bytes / 2, bytes / 2);
  return bytes;
}

size_t read_all(const Vector* memory, size_t bytes) {
  const size_t quarter = bytes / sizeof(Vector) / 4;
  Vector sum = opaque;
  for (const Vector* at = memory; at < memory + quarter; ++at) {
    sum += (at[0] + at[quarter]) + (at[2 * quarter] + at[3 * quarter]);
  }
  opaque = sum;
  return bytes;
}
