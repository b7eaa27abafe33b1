// Ordinary C++ that is compiled for both the host and the GPU, whose results must agree.
#pragma once

#include <cmath>
#include <cstdint>

#ifdef __CUDACC__
#define ON_BOTH __host__ __device__
#define NOT_INLINED __noinline__
#else
#define ON_BOTH
#define NOT_INLINED
#endif

ON_BOTH NOT_INLINED inline int collatz_steps(std::uint64_t n) {
  int steps = 0;
  for (; n > 1; ++steps) n = n % 2 == 0 ? n / 2 : 3 * n + 1;
  return steps;
}

ON_BOTH inline std::uint64_t scalar_mix(std::uint64_t seed) {
  std::uint64_t hash = seed;
  const auto add = [&](auto value) {
    hash = (hash ^ static_cast<std::uint64_t>(value)) * 0x100000001B3 + (hash >> 31);
  };
  std::int16_t table[16];
  for (std::int16_t& entry : table) {
    add(1);
    entry = static_cast<std::int16_t>(hash >> 20);
  }
  for (std::uint64_t round = 0; round < 5 + seed % 7; ++round) {
    const auto word = static_cast<std::int32_t>(hash >> 13);
    const float real = static_cast<float>(word) / 1024;
    switch (hash >> 40 & 7) {
      case 0: add(word / (table[hash % 16] | 3 | 4) / 7); break;
      case 1: add(static_cast<std::int64_t>(hash) % (word | 1)); break;
      case 2: add(static_cast<std::int8_t>(word) * static_cast<std::uint8_t>(hash)); break;
      case 3: add(word >> (hash & 31) ^ hash << (word & 63)); break;
      case 4: add(static_cast<std::int64_t>(std::floor(real) / 3)); break;
      case 5: add(static_cast<std::int64_t>(std::sqrt(static_cast<double>(hash)))); break;
      case 6: add(collatz_steps(hash % 1000)); break;
      default: add(static_cast<std::int32_t>(std::fmin(std::fma(real, 0.3F, 9.0F), 1000.0F)));
    }
    table[round % 16] = static_cast<std::int16_t>(hash);
  }
  return hash;
}
