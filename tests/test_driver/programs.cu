// Kernels for programs_test.cpp. nvcc turns them into PTX.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_pipeline_primitives.h>

#include "tests/test_driver/scalar_mix.h"

namespace {

__device__ unsigned thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

template <class Pair>
__device__ unsigned pack(float low, float high) {
  const Pair pair(low, high);
  return *reinterpret_cast<const unsigned*>(&pair);
}

}  // namespace

extern "C" __global__ void mix(std::uint64_t* results) {
  results[thread_index()] = scalar_mix(thread_index());
}

extern "C" __global__ void row_sums(const float* rows, float* sums, int length) {
  extern __shared__ float of_warps[];
  float sum = 0;
  for (int i = threadIdx.x; i < length; i += blockDim.x) sum += rows[blockIdx.x * length + i];
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(~0U, sum, distance);
  if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (int warp = 1; warp < blockDim.x / 32; ++warp) sum += of_warps[warp];
  sums[blockIdx.x] = sum;
}

// Square matrices of any size, in tiles of 64 by 64 for blocks of 256 threads.
extern "C" __global__ void __launch_bounds__(256)
    tiled_product(const float* __restrict__ a, const float* __restrict__ b, float* c, int n) {
  __shared__ __align__(16) float left[16][68];
  __shared__ __align__(16) float right[16][64];
  const int tiles = (n + 63) / 64;
  const int top = blockIdx.x / tiles * 64;
  const int side = blockIdx.x % tiles * 64;
  const int y = threadIdx.x / 16 * 4;
  const int x = threadIdx.x % 16 * 4;
  const auto at = [n](const float* m, int i, int j) { return i < n && j < n ? m[i * n + j] : 0; };
  float sums[4][4] = {};
  for (int start = 0; start < n; start += 16) {
    for (int i = threadIdx.x; i < 1024; i += 256) {
      left[i % 16][i / 16] = at(a, top + i / 16, start + i % 16);
      right[i / 64][i % 64] = at(b, start + i / 64, side + i % 64);
    }
    __syncthreads();
    for (int k = 0; k < 16; ++k) {
      for (int i = 0; i < 16; ++i) sums[i / 4][i % 4] += left[k][y + i / 4] * right[k][x + i % 4];
    }
    __syncthreads();
  }
  for (int i = 0; i < 16; ++i) {
    const int row = top + y + i / 4;
    const int column = side + x + i % 4;
    if (row < n && column < n) c[row * n + column] = sums[i / 4][i % 4];
  }
}

// Counts the values modulo 8, then finds their maximum, and their sum as an int and a float.
extern "C" __global__ void statistics(const int* values, int* results) {
  __shared__ int counts[8];
  if (threadIdx.x < 8) counts[threadIdx.x] = 0;
  __syncthreads();
  const int value = values[thread_index()];
  atomicAdd(&counts[value & 7], 1);
  atomicMax(&results[8], value);
  for (int seen = 0, held; (held = atomicCAS(&results[9], seen, seen + value)) != seen;)
    seen = held;
  atomicAdd(reinterpret_cast<float*>(&results[10]), value);
  __syncthreads();
  if (threadIdx.x < 8) atomicAdd(&results[threadIdx.x], counts[threadIdx.x]);
}

extern "C" __global__ void round_to_halves(const float* values, float2* rounded) {
  const float value = values[thread_index()];
  rounded[thread_index()] = {__half2float(__float2half(value)),
                             __bfloat162float(__float2bfloat16(value))};
}

extern "C" __global__ void library_math(const float* values, float4* results) {
  const float x = values[thread_index()];
  results[thread_index()] = {expf(x / 8), sinf(x * 4096), erff(x / 16),
                             static_cast<float>(pow(fabs(x), 0.3))};
}

#define MMA(shape_and_types)                                                                       \
  asm("mma.sync.aligned." shape_and_types " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])                                             \
      : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y[0]), "r"(y[1]))

// c += a b, for row-major a of 16 by 16 and b of 16 by 8: in f16, bf16, tf32, or f16 by ldmatrix.
extern "C" __global__ void tensor_product(const float* a, const float* b, float* c, int kind) {
  const int g = threadIdx.x / 4;
  const int t = threadIdx.x % 4;
  float d[4];
  unsigned x[4];
  unsigned y[2];
  for (int i = 0; i < 4; ++i) d[i] = c[(g + i / 2 * 8) * 8 + 2 * t + i % 2];
  if (kind < 2) {
    const auto pair = [kind](const float* first, int stride) {
      return kind == 0 ? pack<__half2>(*first, first[stride])
                       : pack<__nv_bfloat162>(*first, first[stride]);
    };
    for (int i = 0; i < 4; ++i) x[i] = pair(&a[(g + i % 2 * 8) * 16 + 2 * t + i / 2 * 8], 1);
    for (int i = 0; i < 2; ++i) y[i] = pair(&b[(2 * t + i * 8) * 8 + g], 8);
    if (kind == 0) MMA("m16n8k16.row.col.f32.f16.f16.f32");
    if (kind == 1) MMA("m16n8k16.row.col.f32.bf16.bf16.f32");
  } else if (kind == 2) {
    for (int k = 0; k < 16; k += 8) {
      for (int i = 0; i < 4; ++i)
        x[i] = __float_as_uint(a[(g + i % 2 * 8) * 16 + k + t + i / 2 * 4]);
      for (int i = 0; i < 2; ++i) y[i] = __float_as_uint(b[(k + t + i * 4) * 8 + g]);
      MMA("m16n8k8.row.col.f32.tf32.tf32.f32");
    }
  } else {
    __shared__ __align__(16) __half staged[16 * 24];
    for (int i = threadIdx.x; i < 16 * 24; i += 32) staged[i] = i < 256 ? a[i] : b[i - 256];
    __syncwarp();
    const int row = threadIdx.x % 16;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
                 : "l"(&staged[row * 16 + threadIdx.x / 16 * 8])
                 : "memory");
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.b16 {%0,%1}, [%2];"
                 : "=r"(y[0]), "=r"(y[1])
                 : "l"(&staged[256 + row * 8])
                 : "memory");
    MMA("m16n8k16.row.col.f32.f16.f16.f32");
  }
  for (int i = 0; i < 4; ++i) c[(g + i / 2 * 8) * 8 + 2 * t + i % 2] = d[i];
}

// c = a b in f16, for sizes that are multiples of 128 but any depth that is one of 8. Eight warps
// take 64 by 32 results each, from three stages of swizzled tiles in dynamic shared memory.
extern "C" __global__ void __launch_bounds__(256)
    pipelined_product(const float4* a, const float4* b, float* c, int n, int depth) {
  extern __shared__ float4 stages[][2][512];  // in chunks of 8 halves: a's 128 by 4, b's 32 by 16
  const auto in_a = [](int row, int chunk) { return row * 4 + (chunk ^ row / 2 % 4); };
  const auto in_b = [](int row, int chunk) { return row * 16 + (chunk ^ row % 8); };
  const auto shared = [](const float4& chunk) {
    return unsigned(__cvta_generic_to_shared(&chunk));
  };
  const auto copy = [&](float4& to, const float4* from, bool exists) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared(to)), "l"(from),
                 "r"(exists ? 16 : 0));
  };
  const int top = blockIdx.x / (n / 128) * 128;
  const int side = blockIdx.x % (n / 128) * 128;
  const auto fetch = [&](int step) {
    for (int i = threadIdx.x; i < 512; i += 256) {
      copy(stages[step % 3][0][in_a(i / 4, i % 4)],
           &a[(top + i / 4) * (depth / 8) + step * 4 + i % 4], step * 32 + i % 4 * 8 < depth);
      copy(stages[step % 3][1][in_b(i / 16, i % 16)],
           &b[((step * 32 + i / 16) * n + side) / 8 + i % 16], step * 32 + i / 16 < depth);
    }
    __pipeline_commit();
  };
  const int lane = threadIdx.x % 32;
  const int warp_top = threadIdx.x / 128 * 64;
  const int warp_side = threadIdx.x / 32 % 4 * 32;
  float sums[4][4][4] = {};
  fetch(0);
  fetch(1);
  for (int step = 0; step * 32 < depth; ++step) {
    __pipeline_wait_prior(1);
    __syncthreads();
    fetch(step + 2);
#pragma unroll
    for (int k = 0; k < 2; ++k) {
      unsigned right[4][2];
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        asm volatile(
            "ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0,%1}, [%2];"
            : "=r"(right[j][0]), "=r"(right[j][1])
            : "r"(shared(stages[step % 3][1][in_b(k * 16 + lane % 16, warp_side / 8 + j)])));
      }
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        unsigned x[4];
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                     : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
                     : "r"(shared(stages[step % 3][0][in_a(warp_top + i * 16 + lane % 16,
                                                           k * 2 + lane / 16)])));
#pragma unroll
        for (int j = 0; j < 4; ++j) {
          float* const d = sums[i][j];
          const unsigned* const y = right[j];
          MMA("m16n8k16.row.col.f32.f16.f16.f32");
        }
      }
    }
  }
#pragma unroll
  for (int i = 0; i < 32; ++i) {
    const int row = top + warp_top + i / 8 * 16 + i % 2 * 8 + lane / 4;
    const int column = side + warp_side + i / 2 % 4 * 8 + lane % 4 * 2;
    const float* const pair = &sums[i / 8][i / 2 % 4][i % 2 * 2];
    *reinterpret_cast<float2*>(&c[row * n + column]) = {pair[0], pair[1]};
  }
}

// Each warp stores its sum. The block that arrives last adds those up, and resets the counter.
extern "C" __global__ void sum_over_blocks(const float* values, float* sums, unsigned* arrivals,
                                           bool has_fences) {
  float sum = values[thread_index()];
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0U, sum, distance);
  if (threadIdx.x % 32 == 0) sums[1 + thread_index() / 32] = sum;
  if (has_fences) __threadfence();
  __syncthreads();
  if (threadIdx.x != 0 || atomicInc(arrivals, gridDim.x - 1) != gridDim.x - 1) return;
  if (has_fences) __threadfence();
  sum = 0;
  for (unsigned warp = 0; warp < gridDim.x * blockDim.x / 32; ++warp)
    sum += __ldcg(&sums[1 + warp]);
  sums[0] = sum;
}

extern "C" __global__ void equal_lanes(const int* values, unsigned* masks) {
  masks[thread_index()] = __match_any_sync(~0U, values[thread_index()] & 7);
}

// max(x y + x, x - y) and the same for y and x, in pairs of f16 and of bf16.
extern "C" __global__ void paired_arithmetic(const float2* values, float4* results) {
  const auto formula = [](auto v) {
    const auto swapped = __lowhigh2highlow(v);
    return __hmax2_nan(__hfma2(v, swapped, v), __hsub2(v, swapped));
  };
  const float2 half = __half22float2(formula(__float22half2_rn(values[thread_index()])));
  const float2 brain = __bfloat1622float2(formula(__float22bfloat162_rn(values[thread_index()])));
  results[thread_index()] = {half.x, half.y, brain.x, brain.y};
}
