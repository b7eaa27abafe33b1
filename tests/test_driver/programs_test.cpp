// PTX that nvcc made from programs.cu. The build defines PROGRAMS_PTX where nvcc is installed.
#ifdef PROGRAMS_PTX

#include <algorithm>
#include <bit>
#include <fstream>
#include <numeric>
#include <sstream>

#include "tests/test_driver/harness.h"
#include "tests/test_driver/scalar_mix.h"

namespace {

using Floats = std::vector<float>;

// With a driver that takes whatever version the installed nvcc writes.
void start_new_driver() { start({.driver_version = 20000}); }

template <class... Arguments>
int outcome_of(const char* name, unsigned blocks, unsigned threads, Arguments... arguments) {
  std::ostringstream ptx;
  ptx << std::ifstream(PROGRAMS_PTX).rdbuf();
  void* parameters[] = {&arguments...};
  CUfunction function = function_in(load(ptx.str()), name);
  const unsigned shared_bytes = name == std::string("pipelined_product") ? 48 * 1024 : 128;
  REQUIRE(cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, shared_bytes, nullptr, parameters,
                         nullptr) == 0);
  return cuCtxSynchronize();
}

template <class... Arguments>
void run(const char* name, unsigned blocks, unsigned threads, Arguments... arguments) {
  const int status = outcome_of(name, blocks, threads, arguments...);
  INFO(last_violation());
  REQUIRE(status == 0);
}

// So small that their products and sums are exact in every format.
template <class T = float>
std::vector<T> small_integers(int count, std::uint64_t seed) {
  std::vector<T> values(count);
  for (T& value : values) {
    seed = seed * 6364136223846793005 + 1442695040888963407;
    value = static_cast<T>(static_cast<int>(seed >> 58) - 32);
  }
  return values;
}

Floats plus_product(Floats c, const Floats& a, const Floats& b, std::size_t columns) {
  const std::size_t depth = b.size() / columns;
  for (std::size_t i = 0; i < c.size(); ++i) {
    for (std::size_t k = 0; k < depth; ++k)
      c[i] += a[i / columns * depth + k] * b[k * columns + i % columns];
  }
  return c;
}

float rounded(float value, int digits, int lowest_exponent) {
  const int exponent = std::max(std::ilogb(value), lowest_exponent) - digits + 1;
  return std::ldexp(std::nearbyint(std::ldexp(value, -exponent)), exponent);
}

}  // namespace

TEST_CASE("nvcc: divergent scalar code agrees with the host") {
  start_new_driver();
  std::vector<std::uint64_t> expected(1000);
  for (std::size_t i = 0; i < expected.size(); ++i) expected[i] = scalar_mix(i);
  const CUdeviceptr results = allocate(8000);
  run("mix", 10, 100, results);
  CHECK(download<std::uint64_t>(results, 1000) == expected);
}

TEST_CASE("nvcc: a reduction with shuffles") {
  start_new_driver();
  const int length = GENERATE(1, 77, 1000);
  const Floats rows = small_integers(3 * length, 1);
  Floats expected(3);
  for (int i = 0; i < 3 * length; ++i) expected[i / length] += rows[i];
  const CUdeviceptr sums = allocate(12);
  run("row_sums", 3, 128, upload(rows), sums, length);
  CHECK(download<float>(sums, 3) == expected);
}

TEST_CASE("nvcc: a tiled matrix product") {
  start_new_driver();
  constexpr int n = 101;
  const Floats a = small_integers(n * n, 1);
  const Floats b = small_integers(n * n, 2);
  const CUdeviceptr c = allocate(4 * n * n);
  run("tiled_product", 4, 256, upload(a), upload(b), c, n);
  CHECK(download<float>(c, n * n) == plus_product(Floats(n * n), a, b, n));
}

TEST_CASE("nvcc: atomics") {
  start_new_driver();
  const auto values = small_integers<int>(600, 3);
  std::vector<int> expected(11);
  const CUdeviceptr results = upload(expected);
  for (const int value : values) ++expected[value & 7];
  expected[8] = *std::max_element(values.begin(), values.end());
  expected[9] = std::accumulate(values.begin(), values.end(), 0);
  expected[10] = std::bit_cast<int>(static_cast<float>(expected[9]));
  run("statistics", 3, 200, upload(values), results);
  CHECK(download<int>(results, 11) == expected);
}

TEST_CASE("nvcc: conversions to f16 and bf16") {
  start_new_driver();
  Floats values;
  Floats expected;
  for (int i = 0; i < 4096; ++i) {
    const float value =
        std::ldexp(static_cast<float>(i % 2 == 0 ? 4096 + i : -4096 - i), i % 43 - 41);
    values.push_back(value);
    expected.insert(expected.end(), {rounded(value, 11, -14), rounded(value, 8, -126)});
  }
  const CUdeviceptr results = allocate(8 * 4096);
  run("round_to_halves", 16, 256, upload(values), results);
  CHECK(download<float>(results, 2 * 4096) == expected);
}

TEST_CASE("nvcc: the toolkit's math library") {
  start_new_driver();
  const Floats values = small_integers(128, 4);
  const CUdeviceptr address = allocate(16 * 128);
  run("library_math", 1, 128, upload(values), address);
  const Floats results = download<float>(address, 4 * 128);
  for (std::size_t i = 0; i < results.size(); ++i) {
    const double x = values[i / 4];
    const double expected[] = {std::exp(x / 8), std::sin(x * 4096), std::erf(x / 16),
                               std::pow(std::fabs(x), 0.3)};
    REQUIRE(std::fabs(results[i] - expected[i % 4]) <= 1e-6 * std::fabs(expected[i % 4]));
  }
}

TEST_CASE("nvcc: products on tensor cores") {
  start_new_driver();
  const Floats a = small_integers(16 * 16, 1);
  const Floats b = small_integers(16 * 8, 2);
  const Floats c = small_integers(16 * 8, 3);
  const CUdeviceptr sums = upload(c);
  run("tensor_product", 1, 32, upload(a), upload(b), sums, GENERATE(0, 1, 2, 3));
  CHECK(download<float>(sums, c.size()) == plus_product(c, a, b, 8));
}

TEST_CASE("nvcc: a pipelined product, and what it costs") {
  start_new_driver();
  sim_cuda_start_measuring();
  constexpr int n = 256;
  constexpr int depth = 144;
  const Floats a = small_integers(n * depth, 1);
  const Floats b = small_integers(depth * n, 2);
  const CUdeviceptr c = allocate(4 * n * n);
  run("pipelined_product", 4, 256, upload(small_integers<_Float16>(n * depth, 1)),
      upload(small_integers<_Float16>(depth * n, 2)), c, n, depth);
  CHECK(download<float>(c, n * n) == plus_product(Floats(n * n), a, b, n));

  SimCudaLaunch record;
  REQUIRE(sim_cuda_measured_launch(0, &record));
  constexpr int operand_bytes = 2 * n * depth * 2;
  CHECK(record.distinct_global_bytes == operand_bytes + 4 * n * n);
  CHECK(record.global_bytes == 2 * operand_bytes + 4 * n * n);
  CHECK(record.bank_conflicts == 0);
  CHECK(record.mma_instructions == n / 16 * (n / 8) * (160 / 16));
}

TEST_CASE("nvcc: a sum over blocks needs its fences") {
  start_new_driver();
  const Floats values = small_integers(5 * 96, 5);
  const CUdeviceptr sums = allocate(4 * 16);
  const CUdeviceptr arrivals = upload(Words{0});
  run("sum_over_blocks", 5, 96, upload(values), sums, arrivals, true);
  CHECK(download<float>(sums, 1)[0] == std::accumulate(values.begin(), values.end(), 0.0F));
  CHECK(download(arrivals, 1) == Words{0});
  CHECK(outcome_of("sum_over_blocks", 5, 96, upload(values), sums, arrivals, false) == 719);
  CHECK_THAT(last_violation(), mentions("global-memory race"));
}

TEST_CASE("nvcc: lanes find their equals") {
  start_new_driver();
  const auto values = small_integers<int>(32, 6);
  Words expected(32);
  for (int i = 0; i < 32 * 32; ++i) {
    if (((values[i / 32] ^ values[i % 32]) & 7) == 0) expected[i / 32] |= 1U << i % 32;
  }
  const CUdeviceptr masks = allocate(4 * 32);
  run("equal_lanes", 1, 32, upload(values), masks);
  CHECK(download(masks, 32) == expected);
}

TEST_CASE("nvcc: arithmetic on pairs of halves") {
  start_new_driver();
  const Floats values = small_integers(256, 7);
  Floats expected;
  for (int i = 0; i < 512; ++i) {
    const float x = values[i / 4 * 2 + i % 2];
    const float y = values[i / 4 * 2 + 1 - i % 2];
    expected.push_back(rounded(std::max(x * y + x, x - y), i % 4 < 2 ? 11 : 8, -14));
  }
  const CUdeviceptr results = allocate(4 * 512);
  run("paired_arithmetic", 1, 128, upload(values), results);
  CHECK(download<float>(results, 512) == expected);
}

#endif
