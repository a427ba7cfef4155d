// The plainest loops that reach a CPU's limits. machine.py compiles and times them.
//
// Each function is one thread's work, and returns how many operations or bytes that was.

#include <stddef.h>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

// CHAINS covers the latency of every FMA unit, and still fits in the registers.
#if defined(__AVX512F__)
enum { VECTOR_BYTES = 64, CHAINS = 24 };
#elif defined(__x86_64__)
enum { VECTOR_BYTES = 32, CHAINS = 12 };
#else
enum { VECTOR_BYTES = 16, CHAINS = 24 };
#endif
enum { LANES = VECTOR_BYTES / sizeof(float), STREAMS = 8 };

typedef float vector __attribute__((vector_size(VECTOR_BYTES)));

// The compiler can neither know what this holds, nor drop what is written to it.
static volatile vector opaque;

#define UNROLLED _Pragma("clang loop unroll(full)")
#define WIDE __attribute__((min_vector_width(8 * VECTOR_BYTES)))

#define DEFINE_PEAK(name, step, products)                                                          \
  WIDE double name(size_t passes) {                                                                \
    vector x = opaque, y = opaque, sums[CHAINS];                                                   \
    UNROLLED for (int i = 0; i < CHAINS; i++) sums[i] = opaque;                                    \
    for (size_t pass = 0; pass < passes; pass++) {                                                 \
      UNROLLED for (int i = 0; i < CHAINS; i++) sums[i] = step(x, y, sums[i]);                     \
    }                                                                                              \
    UNROLLED for (int i = 0; i < CHAINS; i++) opaque = sums[i];                                    \
    return 2.0 * (products) * LANES * CHAINS * passes;                                             \
  }

DEFINE_PEAK(peak_float32, __builtin_elementwise_fma, 1)

#if defined(__AVX512BF16__)
#define DOT_PAIRS(x, y, sum) _mm512_dpbf16_ps(sum, (__m512bh)(x), (__m512bh)(y))
DEFINE_PEAK(peak_bfloat16, DOT_PAIRS, 2)
#endif

// Memory gives more to several streams at once on some machines, and to one on others.
#define DEFINE_READ(name, streams)                                                                 \
  WIDE double name(size_t passes, const vector *data, size_t bytes) {                              \
    size_t run = STREAMS / (streams), length = bytes / sizeof(vector) / STREAMS * run;             \
    vector sums[STREAMS] = {0};                                                                    \
    for (size_t pass = 0; pass < passes; pass++)                                                   \
      for (size_t at = 0; at < length; at += run) {                                                \
        UNROLLED for (size_t i = 0; i < STREAMS; i++) sums[i] +=                                   \
            data[i / run * length + at + i % run];                                                 \
      }                                                                                            \
    UNROLLED for (int i = 0; i < STREAMS; i++) opaque = sums[i];                                   \
    return (double)passes * length * (streams) * sizeof(vector);                                   \
  }

DEFINE_READ(read_1_stream, 1)
DEFINE_READ(read_4_streams, 4)
DEFINE_READ(read_8_streams, 8)

// The last part of the data becomes the sum of the others.
#define DEFINE_WRITE(name, inputs, store)                                                          \
  WIDE double name(size_t passes, vector *data, size_t bytes) {                                    \
    size_t length = bytes / sizeof(vector) / ((inputs) + 1);                                       \
    for (size_t pass = 0; pass < passes; pass++) {                                                 \
      vector start = opaque;                                                                       \
      for (size_t at = 0; at < length; at++) {                                                     \
        vector sum = start;                                                                        \
        UNROLLED for (size_t i = 0; i < (inputs); i++) sum += data[i * length + at];               \
        store(sum, &data[(inputs) * length + at]);                                                 \
      }                                                                                            \
    }                                                                                              \
    return (double)passes * length * ((inputs) + 1) * sizeof(vector);                              \
  }

#define CACHED_STORE(value, place) (*(place) = (value))
DEFINE_WRITE(copy, 1, CACHED_STORE)
DEFINE_WRITE(add, 2, CACHED_STORE)
DEFINE_WRITE(copy_past_caches, 1, __builtin_nontemporal_store)
DEFINE_WRITE(add_past_caches, 2, __builtin_nontemporal_store)
