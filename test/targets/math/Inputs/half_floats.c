// Checks the conversions of every f16 and bf16, and of the numbers around every tie.
//
//   half_floats emit        prints the kernels
//   half_floats LIBRARY     checks them
#include <dlfcn.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { LANES = 8, SIGN = 0x8000 };

typedef struct half_format {
  const char *name;
  int fraction_bits, bias;
} half_format;

// The conversions between one half format and f32 or f64, on scalars or on vectors.
typedef struct conversion {
  half_format half;
  int wide_bits, lanes;
  void (*widen)(const void *in, void *out);
  void (*narrow)(const void *in, void *out);
} conversion;

static void emit_kernel(const char *direction, const conversion *c, const char *in, const char *out,
                        const char *first, const char *second) {
  printf("func.func @%s.%s.%d.%d(%%in: !llvm.ptr, %%out: !llvm.ptr) {\n", direction, c->half.name,
         c->wide_bits, c->lanes);
  const char *elements[] = {in, c->half.name, out};
  char types[3][32];
  for (int i = 0; i < 3; i++) {
    if (c->lanes == 1)
      snprintf(types[i], sizeof types[i], "%s", elements[i]);
    else
      snprintf(types[i], sizeof types[i], "vector<%dx%s>", c->lanes, elements[i]);
  }
  printf("  %%x = llvm.load %%in {alignment = 1} : !llvm.ptr -> %s\n", types[0]);
  printf("  %%half = arith.%s %%x : %s to %s\n", first, types[0], types[1]);
  printf("  %%y = arith.%s %%half : %s to %s\n", second, types[1], types[2]);
  printf("  llvm.store %%y, %%out {alignment = 1} : %s, !llvm.ptr\n  return\n}\n", types[2]);
}

static void *find_kernel(void *library, const char *direction, const conversion *c) {
  char name[64];
  snprintf(name, sizeof name, "%s.%s.%d.%d", direction, c->half.name, c->wide_bits, c->lanes);
  return dlsym(library, name);
}

static int infinity_bits(half_format h) { return ((2 * h.bias) + 1) << h.fraction_bits; }

// Infinity's bits give the power of two that would come next.
static double finite_value(half_format h, int bits) {
  int unit = 1 << h.fraction_bits;
  int field = bits / unit;
  return ldexp((bits % unit) + (field ? unit : 0), (field ? field : 1) - h.bias - h.fraction_bits);
}

typedef union lanes {
  uint16_t half[LANES];
  float single[LANES];
  double wide[LANES];
} lanes;

static double widen(const conversion *c, int bits) {
  lanes in = {0}, out;
  int lane = bits % c->lanes;
  in.half[lane] = (uint16_t)bits;
  c->widen(&in, &out);
  return c->wide_bits == 32 ? out.single[lane] : out.wide[lane];
}

static int narrow(const conversion *c, double x) {
  lanes in = {0}, out;
  int lane = c->lanes - 1;
  if (c->wide_bits == 32)
    in.single[lane] = (float)x;
  else
    in.wide[lane] = x;
  c->narrow(&in, &out);
  return out.half[lane];
}

static bool rounds_to(const conversion *c, double x, int bits) {
  return narrow(c, x) == bits && narrow(c, -x) == (bits | SIGN);
}

static double neighbour(const conversion *c, double x, float toward) {
  return c->wide_bits == 32 ? nextafterf((float)x, toward) : nextafter(x, toward);
}

static bool check_finite(const conversion *c, int bits) {
  double value = finite_value(c->half, bits);
  double tie = (value + finite_value(c->half, bits + 1)) / 2;
  double negated = widen(c, bits | SIGN);
  return widen(c, bits) == value && negated == -value && signbit(negated) &&
         rounds_to(c, value, bits) && rounds_to(c, tie, bits + (bits % 2)) &&
         rounds_to(c, neighbour(c, tie, 0), bits) &&
         rounds_to(c, neighbour(c, tie, INFINITY), bits + 1);
}

// The lowest payload would be cut to an infinity, and the highest would carry into the sign.
static bool keeps_nans(const conversion *c) {
  const uint32_t singles[] = {0x7f800001, 0x7fffffff, 0xffffffff};
  const uint64_t wides[] = {0x7ff0000000000001, 0x7fffffffffffffff, 0xffffffffffffffff};
  bool right = isnan(widen(c, infinity_bits(c->half) + 1));
  for (int i = 0; i < 3; i++) {
    lanes in = {0}, out;
    memcpy(&in, c->wide_bits == 32 ? (const void *)&singles[i] : &wides[i], c->wide_bits / 8);
    c->narrow(&in, &out);
    right &= (out.half[0] & ~SIGN) > infinity_bits(c->half);
  }
  return right;
}

static bool check(const conversion *c) {
  int infinity = infinity_bits(c->half);
  bool right = keeps_nans(c) && widen(c, infinity) == INFINITY &&
               rounds_to(c, INFINITY, infinity) && rounds_to(c, 1e300, infinity) &&
               rounds_to(c, 1e-300, 0);
  for (int bits = 0; bits < infinity; bits++)
    right &= check_finite(c, bits);
  printf("%s %s and f%d, %d wide\n", right ? "ok    " : "FAILED", c->half.name, c->wide_bits,
         c->lanes);
  return right;
}

int main(int argc, char **argv) {
  bool emit = argc == 2 && strcmp(argv[1], "emit") == 0;
  void *library = argc == 2 && !emit ? dlopen(argv[1], RTLD_NOW) : NULL;
  if (!emit && !library) {
    fprintf(stderr, "usage: half_floats emit|LIBRARY\n");
    return 2;
  }
  const half_format halves[] = {{"f16", 10, 15}, {"bf16", 7, 127}};
  bool right = true;
  for (int i = 0; i < 8; i++) {
    conversion c = {
        .half = halves[i / 4], .wide_bits = i & 2 ? 64 : 32, .lanes = i & 1 ? LANES : 1};
    if (emit) {
      const char *wide = c.wide_bits == 32 ? "f32" : "f64";
      emit_kernel("widen", &c, "i16", wide, "bitcast", "extf");
      emit_kernel("narrow", &c, wide, "i16", "truncf", "bitcast");
    } else {
      c.widen = find_kernel(library, "widen", &c);
      c.narrow = find_kernel(library, "narrow", &c);
      right &= c.widen && c.narrow && check(&c);
    }
  }
  return !right;
}
