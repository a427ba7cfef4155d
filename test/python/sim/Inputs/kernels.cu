// Kernels for nvcc to compile: PTX that neither Ferrule nor the simulator's author wrote.
#include <cassert>
#include <cstdio>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#define KERNEL extern "C" __global__ void

template <class T, int threads, cub::BlockReduceAlgorithm algorithm>
__device__ void reduce(const T *in, T *out, int valid) {
  using Reduce = cub::BlockReduce<T, threads, algorithm>;
  __shared__ typename Reduce::TempStorage storage;
  T sum = Reduce(storage).Sum(in[blockIdx.x * threads + threadIdx.x], valid);
  if (threadIdx.x == 0)
    out[blockIdx.x] = sum;
}

KERNEL reduce_f4(const float *in, float *out, int valid) {
  reduce<float, 200, cub::BLOCK_REDUCE_WARP_REDUCTIONS>(in, out, valid);
}
KERNEL reduce_i4(const int *in, int *out, int valid) {
  reduce<int, 200, cub::BLOCK_REDUCE_WARP_REDUCTIONS>(in, out, valid);
}
KERNEL reduce_f8(const double *in, double *out, int valid) {
  reduce<double, 200, cub::BLOCK_REDUCE_RAKING>(in, out, valid);
}

template <class T, cub::BlockScanAlgorithm algorithm> __device__ void scan(T *data) {
  using Scan = cub::BlockScan<T, 128, algorithm>;
  __shared__ typename Scan::TempStorage storage;
  T(&items)[4] = reinterpret_cast<T(*)[4]>(data)[blockIdx.x * 128 + threadIdx.x];
  Scan(storage).InclusiveSum(items, items);
}

KERNEL scan_f4(float *data) { scan<float, cub::BLOCK_SCAN_RAKING>(data); }
KERNEL scan_i8(long long *data) { scan<long long, cub::BLOCK_SCAN_WARP_SCANS>(data); }

KERNEL sort(float *data) {
  using Sort = cub::BlockRadixSort<float, 64, 2>;
  __shared__ Sort::TempStorage storage;
  Sort(storage).Sort(reinterpret_cast<float(*)[2]>(data)[threadIdx.x]);
}

KERNEL transpose(const float *in, float *out, int rows, int columns) {
  __shared__ float tile[16][17];
  int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
  if (x < columns && y < rows)
    tile[threadIdx.y][threadIdx.x] = in[y * columns + x];
  __syncthreads();
  x = blockIdx.y * 16 + threadIdx.x, y = blockIdx.x * 16 + threadIdx.y;
  if (x < rows && y < columns)
    out[y * rows + x] = tile[threadIdx.x][threadIdx.y];
}

// The library's functions are long runs of bit tricks, tables and rounding modes.
template <class T> __device__ void library(const T *in, T *out) {
  T x = in[threadIdx.x];
  T results[] = {sin(x * x * x), tanh(x), erf(x), log(fabs(x)), pow(fabs(x), T(1.5)), fmod(x, T(0.7))};
  for (int i = 0; i < 6; i++)
    out[i * blockDim.x + threadIdx.x] = results[i];
}

KERNEL library_f4(const float *in, float *out) { library(in, out); }
KERNEL library_f8(const double *in, double *out) { library(in, out); }

KERNEL halves(__half2 *a, __nv_bfloat162 *b) {
  __half2 x = a[threadIdx.x];
  __nv_bfloat162 y = b[threadIdx.x];
  a[threadIdx.x] = __hadd2(__hmax2(x, __lowhigh2highlow(x)), __hgt2(x, __float2half2_rn(0)));
  b[threadIdx.x] = __hmul2(__habs2(y), __float22bfloat162_rn(__half22float2(x)));
}

KERNEL warps(const int *in, int *out) {
  int x = in[threadIdx.x];
  int results[] = {__shfl_up_sync(~0u, x, 3, 8),       __shfl_down_sync(~0u, x, 2, 16),
                   __shfl_sync(~0u, x, x, 4),          (int)__ballot_sync(~0u, x & 1),
                   (int)__match_any_sync(~0u, x),      __reduce_min_sync(~0u, x),
                   __syncthreads_count(x > 0),         __syncthreads_and(x > -9) + 2 * __syncthreads_or(x > 9),
                   __dp4a(x * 0x01020304, 0x01ff02fe, 5)};
  for (int i = 0; i < 9; i++)
    out[i * blockDim.x + threadIdx.x] = results[i];
}

KERNEL atomics(const int *in, int *bins, int *extremes, float *sum) {
  __shared__ int local[8];
  if (threadIdx.x < 8)
    local[threadIdx.x] = 0;
  __syncthreads();
  int x = in[blockIdx.x * blockDim.x + threadIdx.x];
  atomicAdd(&local[x & 7], 1);
  atomicMin(&extremes[0], x);
  atomicMax((unsigned *)&extremes[1], x);
  atomicInc((unsigned *)&extremes[2], 99);
  atomicXor(&extremes[3], x);
  atomicAdd(sum, x);
  __syncthreads();
  if (threadIdx.x < 8)
    atomicAdd(&bins[threadIdx.x], local[threadIdx.x]);
}

// Lanes of one warp contend for the lock, and the first warp waits for the last.
KERNEL locked(int *lock, volatile int *count) {
  if (threadIdx.x == 0)
    while (*count < blockDim.x - 1)
      ;
  while (atomicCAS(lock, 0, 1))
    ;
  *count = *count + 1;
  __threadfence();
  atomicExch(lock, 0);
}

struct Pair {
  short small;
  double large;
};
__constant__ int weights[4] = {2, 3, 5, 7};
__device__ int primes[] = {11, 13, 17};
__device__ int *second_prime = &primes[1];

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ __noinline__ int negate(int n) { return -n; }
__device__ int (*functions[])(int) = {fibonacci, negate};
__device__ __noinline__ Pair swap(Pair pair, int *through) {
  *through += 1;
  __syncthreads();
  return {(short)pair.large, (double)pair.small};
}

KERNEL calls(Pair pair, int *out) {
  int t = threadIdx.x, own[8];
  for (int i = 0; i < 8; i++)
    own[i] = i * t;
  pair = swap(pair, &own[t % 8]);
  out[t] = functions[t % 2](t % 13) + own[t % 8] + weights[t % 4] * *second_prime + pair.small * (int)pair.large;
}

KERNEL say(int limit) {
  printf("%2u|%-4s|%.2f|%lld|%c%%|%#x\n", threadIdx.x, "ab", 1.5f, -1ll << 40, 'z', 255);
  assert(threadIdx.x < limit);
}
