// Measures the expanded maths functions against the C library's, computed in a wider type.
//
//   accuracy emit LANES            prints a scalar and a vector kernel for each function and type
//   accuracy check LANES LIBRARY [SAMPLES]
//   accuracy sweep LANES LIBRARY FUNCTION     tries every f32
#include <dlfcn.h>
#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(LDBL_MANT_DIG >= 64, "the reference for f64 needs a wider type");

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum { MAX_LANES = 64 };

static double rsqrt_(double x) { return 1 / sqrt(x); }
static long double rsqrt_l(long double x) { return 1 / sqrtl(x); }

typedef struct function {
  const char *op;
  double bounds[2]; // in ulp, for f32 and f64: those of docs/numerics.md
  double span;      // most of the interest lies within this of zero
  double (*unary)(double);
  long double (*unary_long)(long double);
  double (*binary)(double, double);
  long double (*binary_long)(long double, long double);
} function;

#define UNARY(name) .unary = (name), .unary_long = name##l
#define BINARY(name) .binary = (name), .binary_long = name##l

static const function functions[] = {
    {"math.exp", {2, 1.5}, 750, UNARY(exp)},      {"math.exp2", {2.5, 1.5}, 1080, UNARY(exp2)},
    {"math.expm1", {2, 2.5}, 750, UNARY(expm1)},  {"math.log", {1.5, 1.5}, 8, UNARY(log)},
    {"math.log2", {1.5, 1.5}, 8, UNARY(log2)},    {"math.log10", {1.5, 1.5}, 8, UNARY(log10)},
    {"math.log1p", {1.5, 1.5}, 8, UNARY(log1p)},  {"math.erf", {4, 4.5}, 8, UNARY(erf)},
    {"math.sin", {2, 2}, 1e6, UNARY(sin)},        {"math.cos", {2, 2}, 1e6, UNARY(cos)},
    {"math.tan", {4, 4}, 1e6, UNARY(tan)},        {"math.asin", {2.5, 2.5}, 1, UNARY(asin)},
    {"math.acos", {1.5, 1.5}, 1, UNARY(acos)},    {"math.atan", {2, 2}, 8, UNARY(atan)},
    {"math.sinh", {2, 2}, 750, UNARY(sinh)},      {"math.cosh", {1.5, 1.5}, 750, UNARY(cosh)},
    {"math.tanh", {3, 3.5}, 24, UNARY(tanh)},     {"math.asinh", {2.5, 2.5}, 8, UNARY(asinh)},
    {"math.acosh", {2.5, 2.5}, 8, UNARY(acosh)},  {"math.atanh", {2.5, 2.5}, 1, UNARY(atanh)},
    {"math.rsqrt", {1.5, 1.5}, 8, UNARY(rsqrt_)}, {"math.atan2", {2, 2}, 8, BINARY(atan2)},
    {"math.powf", {1, 1}, 40, BINARY(pow)},       {"arith.remf", {0, 0}, 1e6, BINARY(fmod)},
};

typedef struct format {
  const char *name;
  int precision, min_exponent, max_exponent; // as in <float.h>
} format;

static const format formats[] = {{"f32", FLT_MANT_DIG, FLT_MIN_EXP, FLT_MAX_EXP},
                                 {"f64", DBL_MANT_DIG, DBL_MIN_EXP, DBL_MAX_EXP}};

static const int integer_widths[] = {8, 16, 32, 64};

// Kernels.

static void emit_kernel(const char *op, bool binary, const char *element, int lanes) {
  char type[32];
  if (lanes == 1)
    snprintf(type, sizeof type, "%s", element);
  else
    snprintf(type, sizeof type, "vector<%dx%s>", lanes, element);
  printf("func.func @%s.%s.%d(%%in0: !llvm.ptr, %%in1: !llvm.ptr, %%out: !llvm.ptr) {\n", op,
         element, lanes);
  for (int i = 0; i < 2; i++)
    printf("  %%x%d = llvm.load %%in%d {alignment = 1} : !llvm.ptr -> %s\n", i, i, type);
  printf("  %%y = %s %%x0%s : %s\n", op, binary ? ", %x1" : "", type);
  printf("  llvm.store %%y, %%out {alignment = 1} : %s, !llvm.ptr\n  return\n}\n", type);
}

static void emit_kernels(int lanes) {
  for (size_t i = 0; i < COUNT(functions); i++) {
    for (size_t k = 0; k < COUNT(formats); k++)
      emit_kernel(functions[i].op, functions[i].binary != NULL, formats[k].name, lanes);
  }
  for (size_t k = 0; k < COUNT(integer_widths); k++) {
    char element[8];
    snprintf(element, sizeof element, "i%d", integer_widths[k]);
    emit_kernel("math.ipowi", true, element, lanes);
  }
}

typedef void kernel(const void *x, const void *y, void *out);

typedef struct library {
  void *handle;
  int lanes;
} library;

static kernel *find_kernel(const library *lib, const char *op, const char *element, int lanes) {
  char name[64];
  snprintf(name, sizeof name, "%s.%s.%d", op, element, lanes);
  kernel *found = (kernel *)dlsym(lib->handle, name);
  if (!found) {
    fprintf(stderr, "%s\n", dlerror());
    exit(1);
  }
  return found;
}

// Judging.

// One function in one format. Arguments queue up until they fill a vector.
typedef struct trial {
  const function *function;
  const format *format;
  kernel *scalar, *vector;
  int lanes, queued;
  double x[MAX_LANES], y[MAX_LANES];
  bool special; // whether a result that the format can hold has to be exact
  double worst, worst_x, worst_y;
} trial;

static bool is_single(const trial *t) { return t->format->precision == FLT_MANT_DIG; }

static double narrow(const trial *t, long double x) { return is_single(t) ? (float)x : (double)x; }

static long double reference(const trial *t, double x, double y) {
  const function *f = t->function;
  if (is_single(t))
    return f->unary ? f->unary(x) : f->binary(x, y);
  return f->unary ? f->unary_long(x) : f->binary_long(x, y);
}

static bool identical(double x, double y) {
  return isnan(x) ? isnan(y) : x == y && !signbit(x) == !signbit(y);
}

// In ulp. A wrong sign or special value is infinitely wrong.
static double error_of(const trial *t, double got, long double want) {
  double rounded = narrow(t, want);
  if (!isfinite(rounded) || want == 0 || (t->special && rounded == want))
    return identical(got, rounded) ? 0 : INFINITY;
  if (isnan(got) || !signbit(got) != !signbit(rounded))
    return INFINITY;
  int exponent = t->format->min_exponent;
  if (rounded != 0 && ilogb(rounded) >= exponent)
    exponent = ilogb(rounded) + (ldexp(1, ilogb(rounded)) <= fabsl(want));
  return (double)(fabsl(got - want) / ldexp(1, exponent - t->format->precision));
}

static void call(const trial *t, kernel *run, int first, int count, double *out) {
  if (!is_single(t)) {
    run(t->x + first, t->y + first, out);
    return;
  }
  float x[MAX_LANES], y[MAX_LANES], result[MAX_LANES];
  for (int i = 0; i < count; i++) {
    x[i] = (float)t->x[first + i];
    y[i] = (float)t->y[first + i];
  }
  run(x, y, result);
  for (int i = 0; i < count; i++)
    out[i] = result[i];
}

static void flush(trial *t) {
  double got[MAX_LANES] = {0};
  call(t, t->vector, 0, t->lanes, got);
  for (int i = 0; i < t->queued; i++) {
    double error = error_of(t, got[i], reference(t, t->x[i], t->y[i]));
    // A lane gives what it would give without neighbours.
    double alone = got[i];
    if (t->scalar)
      call(t, t->scalar, i, 1, &alone);
    if (!identical(alone, got[i]))
      error = INFINITY;
    if (error > t->worst) {
      t->worst = error;
      t->worst_x = t->x[i];
      t->worst_y = t->y[i];
    }
  }
  t->queued = 0;
}

static void submit(trial *t, double x, double y) {
  t->x[t->queued] = narrow(t, x);
  t->y[t->queued] = narrow(t, y);
  if (++t->queued == t->lanes)
    flush(t);
}

static bool report(trial *t) {
  flush(t);
  double bound = t->function->bounds[t->format - formats];
  printf("%s %-10s %s: %.3f ulp (bound %g) at %a", t->worst <= bound ? "ok    " : "FAILED",
         t->function->op, t->format->name, t->worst, bound, t->worst_x);
  if (t->function->binary)
    printf(", %a", t->worst_y);
  printf("\n");
  return t->worst <= bound;
}

// Arguments.

static uint64_t random_bits(void) {
  static uint64_t state = 1;
  state = state * 6364136223846793005u + 1442695040888963407u;
  return state ^ (state >> 32);
}

// In [-1, 1).
static double random_unit(void) { return ldexp((double)(int64_t)random_bits(), -63); }

static double from_bits(const trial *t, uint64_t bits) {
  union {
    uint32_t bits;
    float value;
  } single = {(uint32_t)bits};
  union {
    uint64_t bits;
    double value;
  } wide = {bits};
  return is_single(t) ? single.value : wide.value;
}

static double random_argument(const trial *t) {
  switch (random_bits() % 6) {
  case 0:
    return from_bits(t, random_bits());
  case 1:
    return random_unit() * t->function->span;
  case 2:
    return random_unit() * 2;
  case 3:
    return ldexp(random_unit() * t->function->span, -(int)(random_bits() % 24));
  case 4:
    return 1 + ldexp(random_unit(), -(int)(random_bits() % t->format->precision));
  default: // next to a zero or a pole of the circular functions
    return round(ldexp(random_unit(), (int)(random_bits() % t->format->precision))) * M_PI_2;
  }
}

static void submit_random(trial *t) {
  double x = narrow(t, random_argument(t));
  double y = random_argument(t);
  // Powers across the whole range of results, where the logarithm's error counts most.
  if (t->function->binary == pow && random_bits() % 2)
    y = random_unit() * (t->format->max_exponent + t->format->precision) / log2(fabs(x));
  if (t->function->binary == pow && random_bits() % 4 == 0)
    y = round(y);
  submit(t, x, y);
}

static void submit_special(trial *t) {
  const format *f = t->format;
  double ulp = ldexp(1, 1 - f->precision);
  double smallest_normal = ldexp(1, f->min_exponent - 1);
  double largest = ldexp(2 - ulp, f->max_exponent - 1);
  const double values[] = {
      0,
      0.25,
      0.5,
      1,
      2,
      3,
      4,
      5,
      10,
      100,
      1000,
      1e9,
      INFINITY,
      NAN,
      smallest_normal * ulp,
      smallest_normal,
      largest,
      (2 / ulp) - 1,
      2 / ulp, // the last odd integer, and the next
      0x1.f37c8ap+95,
      0x1.6ac5b262ca1ffp+849, // the f32 and f64 nearest to a multiple of pi / 2
  };
  size_t count = 2 * COUNT(values);
  t->special = true;
  for (size_t i = 0; i < count; i++) {
    for (size_t k = 0; k < (t->function->binary ? count : 1); k++)
      submit(t, i % 2 ? -values[i / 2] : values[i / 2], k % 2 ? -values[k / 2] : values[k / 2]);
  }
  flush(t);
  t->special = false;

  // The floats around each place where results leave the range.
  const double edges[] = {log(largest),
                          log(largest) + M_LN2,
                          log(smallest_normal),
                          log(smallest_normal * ulp) - M_LN2,
                          f->max_exponent,
                          f->min_exponent - f->precision - 1,
                          1,
                          -1};
  for (size_t i = 0; i < COUNT(edges); i++) {
    for (int step = -16; step <= 16; step++)
      submit(t, edges[i] * (1 + (step * ulp / 2)), 1);
  }
}

static trial begin_trial(const library *lib, const function *f, const format *form) {
  return (trial){.function = f,
                 .format = form,
                 .scalar = find_kernel(lib, f->op, form->name, 1),
                 .vector = find_kernel(lib, f->op, form->name, lib->lanes),
                 .lanes = lib->lanes};
}

static bool check_function(const library *lib, const function *f, const format *form, int samples) {
  trial t = begin_trial(lib, f, form);
  submit_special(&t);
  for (int i = 0; i < samples; i++)
    submit_random(&t);
  return report(&t);
}

static bool sweep_function(const library *lib, const function *f) {
  trial t = begin_trial(lib, f, &formats[0]);
  t.scalar = NULL;
  for (uint64_t bits = 0; bits <= UINT32_MAX; bits++)
    submit(&t, from_bits(&t, bits), 1);
  return report(&t);
}

// Integers.

static uint64_t wrapping_power(int64_t base, int64_t exponent) {
  if (exponent < 0)
    return base == 1 || base == -1 ? wrapping_power(base, exponent & 1) : 0;
  if (exponent == 0)
    return 1;
  uint64_t half = wrapping_power(base, exponent / 2);
  return half * half * (exponent % 2 ? (uint64_t)base : 1);
}

// Small and large ones alike.
static int64_t random_integer(int width) {
  int64_t value = (int64_t)random_bits();
  return value >> (64 - 1 - (random_bits() % width));
}

static bool check_integer_power(const library *lib, int width, int lanes) {
  char element[8];
  snprintf(element, sizeof element, "i%d", width);
  kernel *run = find_kernel(lib, "math.ipowi", element, lanes);
  size_t size = width / 8;
  bool right = true;
  for (int repeat = 0; repeat < 4000; repeat++) {
    char x[8 * MAX_LANES], y[8 * MAX_LANES], got[8 * MAX_LANES], want[8 * MAX_LANES];
    for (int i = 0; i < lanes; i++) {
      int64_t base = random_integer(width);
      int64_t exponent = random_integer(width);
      uint64_t power = wrapping_power(base, exponent);
      memcpy(x + (i * size), &base, size);
      memcpy(y + (i * size), &exponent, size);
      memcpy(want + (i * size), &power, size);
    }
    run(x, y, got);
    right &= memcmp(got, want, lanes * size) == 0;
  }
  printf("%s math.ipowi %s, %d wide\n", right ? "ok    " : "FAILED", element, lanes);
  return right;
}

static bool check_all(const library *lib, int samples) {
  bool right = true;
  for (size_t i = 0; i < COUNT(functions); i++) {
    for (size_t k = 0; k < COUNT(formats); k++)
      right &= check_function(lib, &functions[i], &formats[k], samples);
  }
  for (size_t k = 0; k < COUNT(integer_widths); k++) {
    right &= check_integer_power(lib, integer_widths[k], 1);
    right &= check_integer_power(lib, integer_widths[k], lib->lanes);
  }
  return right;
}

int main(int argc, char **argv) {
  library lib = {.lanes = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0};
  if (lib.lanes < 2 || lib.lanes > MAX_LANES) {
    fprintf(stderr, "usage: accuracy emit|check|sweep LANES [LIBRARY [SAMPLES|FUNCTION]]\n");
    return 2;
  }
  if (strcmp(argv[1], "emit") == 0) {
    emit_kernels(1);
    emit_kernels(lib.lanes);
    return 0;
  }
  lib.handle = argc > 3 ? dlopen(argv[3], RTLD_NOW) : NULL;
  if (!lib.handle) {
    fprintf(stderr, "%s\n", argc > 3 ? dlerror() : "no library given");
    return 2;
  }
  if (strcmp(argv[1], "check") == 0)
    return !check_all(&lib, argc > 4 ? (int)strtol(argv[4], NULL, 10) : 60000);
  for (size_t i = 0; i < COUNT(functions); i++) {
    if (argc > 4 && strcmp(argv[4], functions[i].op) == 0)
      return !sweep_function(&lib, &functions[i]);
  }
  fprintf(stderr, "name an op to sweep, such as math.exp\n");
  return 2;
}
