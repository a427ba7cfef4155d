// Random size expressions: their canonical forms, their text and the proofs about them agree with
// plain arithmetic.
#include "dialects/kernel/kernel.h"
#include "ferrule/compiler.h"
#include "lib/ir/size_terms.h"
#include "test/unit/expect.h"

enum { SYMBOLS = 3, POINTS = 24, ROUNDS = 3000, DEPTH = 3 };

static const char *const names[SYMBOLS] = {"m", "n", "my size"};
static MlirContext context;
static int64_t points[POINTS][SYMBOLS];

// An expression, with its value at each point. Dividing by zero leaves a value undefined.
typedef struct sample {
  fr_size size;
  __int128 values[POINTS];
  bool is_undefined[POINTS];
} sample;

static int64_t random_below(int64_t limit) {
  static uint64_t state = 1;
  state = state * 6364136223846793005U + 1442695040888963407U;
  return (int64_t)(state >> 33) % limit;
}

static __int128 floor_divide(__int128 x, __int128 y) {
  return y ? x / y - (x % y != 0 && (x < 0) != (y < 0)) : 0;
}

enum { ADD, SUB, MUL, FLOORDIV, MOD, MIN, MAX, OPERATORS };

static __int128 compute(int64_t kind, __int128 x, __int128 y) {
  __int128 quotient = floor_divide(x, y);
  const __int128 results[OPERATORS] = {
      x + y, x - y, x * y, quotient, x - y * quotient, x < y ? x : y, x > y ? x : y};
  return results[kind];
}

static sample combine(int64_t kind, const sample *x, const sample *y) {
  static fr_size (*const builders[OPERATORS])(fr_size, fr_size) = {
      fr_size_add, fr_size_sub, fr_size_mul, fr_size_floordiv,
      fr_size_mod, fr_size_min, fr_size_max};
  sample result = {.size = builders[kind](x->size, y->size)};
  for (size_t p = 0; p < POINTS; p++) {
    result.values[p] = compute(kind, x->values[p], y->values[p]);
    result.is_undefined[p] = x->is_undefined[p] || y->is_undefined[p] ||
                             ((kind == FLOORDIV || kind == MOD) && !y->values[p]);
  }
  return result;
}

static sample random_sample(int depth) {
  if (depth && random_below(5)) {
    sample x = random_sample(depth - 1);
    sample y = random_sample(random_below(2) ? depth - 1 : 0);
    return combine(random_below(OPERATORS), &x, &y);
  }
  int64_t symbol = random_below(2 * SYMBOLS - 1), constant = random_below(12) - 3;
  sample leaf = {.size = symbol < SYMBOLS ? fr_size_symbol(context, names[symbol])
                                          : fr_size_of(constant)};
  for (size_t p = 0; p < POINTS; p++)
    leaf.values[p] = symbol < SYMBOLS ? points[p][symbol] : constant;
  return leaf;
}

static int64_t value_of_symbol(const char *name, const int64_t *point) {
  size_t i = 0;
  while (i < SYMBOLS - 1 && strcmp(names[i], name) != 0)
    i++;
  return point[i];
}

static __int128 evaluate(fr_size x, const int64_t *point);

static __int128 evaluate_atom(fr_atom atom, const int64_t *point) {
  if (atom.kind == FR_ATOM_SYMBOL)
    return value_of_symbol(fr_string_of_attr(atom.attr), point);
  if (atom.kind == FR_ATOM_GROUP)
    return evaluate(atom.x, point);
  int64_t kind = atom.kind == FR_ATOM_FLOORDIV ? FLOORDIV : atom.kind == FR_ATOM_MIN ? MIN : MAX;
  return compute(kind, evaluate(atom.x, point), evaluate(atom.y, point));
}

static __int128 evaluate(fr_size x, const int64_t *point) {
  __int128 sum = x.constant;
  for (size_t t = 0; t < fr_size_term_count(x); t++) {
    __int128 product = fr_size_coefficient(x, t);
    for (size_t f = 0; f < fr_size_degree(x, t); f++)
      product *= evaluate_atom(fr_size_atom(x, t, f), point);
    sum += product;
  }
  return sum;
}

static fr_size substitute(fr_size symbol, void *point) {
  return fr_size_of(value_of_symbol(fr_size_symbol_name(symbol), point));
}

#define EXPECT_OF(condition, x, y)                                                                 \
  expect_at(condition, __FILE__, __LINE__, #condition, (condition) ? "" : describe(x, y))

static const char *describe(fr_size x, fr_size y) {
  return fr_format(context, "%s and %s", fr_size_text(context, x), fr_size_text(context, y));
}

static void check_values(const sample *x) {
  const char *text = fr_format(context, "#kernel.sizes<%s>", fr_size_text(context, x->size));
  MlirAttribute parsed = mlirAttributeParseGet(context, fr_str(text));
  EXPECT(parsed.ptr);
  fr_size again = fr_kernel_size_at(parsed, 0);
  EXPECT_OF(fr_size_same(again, x->size), x->size, again);
  for (size_t p = 0; p < POINTS; p++) {
    if (x->is_undefined[p])
      continue;
    fr_size value = fr_size_substitute(x->size, substitute, points[p]);
    EXPECT_OF(evaluate(x->size, points[p]) == x->values[p], x->size, value);
    EXPECT_OF(fr_size_is_constant(value) && value.constant == x->values[p], x->size, value);
  }
}

static void check_canonical_forms(fr_size x, fr_size y, fr_size z) {
  EXPECT_OF(fr_size_same(fr_size_add(x, y), fr_size_add(y, x)), x, y);
  EXPECT_OF(fr_size_same(fr_size_mul(x, y), fr_size_mul(y, x)), x, y);
  EXPECT_OF(fr_size_same(fr_size_sub(fr_size_add(x, y), y), x), x, y);
  fr_size expanded = fr_size_add(fr_size_mul(x, z), fr_size_mul(y, z));
  EXPECT_OF(fr_size_same(fr_size_mul(fr_size_add(x, y), z), expanded), x, y);
}

// Says whether anything was proven about sizes that are not constants.
static bool check_proofs(const sample *x, const sample *y) {
  bool le = fr_size_proven_le(x->size, y->size), lt = fr_size_proven_lt(x->size, y->size);
  bool different = fr_size_proven_different(x->size, y->size);
  for (size_t p = 0; p < POINTS; p++) {
    if (x->is_undefined[p] || y->is_undefined[p])
      continue;
    EXPECT_OF(!le || x->values[p] <= y->values[p], x->size, y->size);
    EXPECT_OF(!lt || x->values[p] < y->values[p], x->size, y->size);
    EXPECT_OF(!different || x->values[p] != y->values[p], x->size, y->size);
  }
  return le && !fr_size_is_constant(fr_size_sub(y->size, x->size));
}

static void check_overflow(void) {
  fr_size large = fr_size_mul(fr_size_symbol(context, "n"), fr_size_of(INT64_MAX));
  fr_size unknown = fr_size_add(large, large);
  EXPECT(fr_size_is_known(large) && !fr_size_is_known(unknown));
  EXPECT(!fr_size_is_known(fr_size_sub(unknown, unknown)));
  EXPECT(!fr_size_proven_le(unknown, unknown) && !fr_size_proven_different(unknown, large));
}

int main(void) {
  EXPECT_OK(fr_initialize());
  context = fr_context_create();
  for (size_t p = 0; p < POINTS; p++)
    for (size_t s = 0; s < SYMBOLS; s++)
      points[p][s] = p < 8 ? (int64_t)(p >> s & 1) : random_below(p < 18 ? 9 : 200);

  size_t proofs = 0;
  for (size_t round = 0; round < ROUNDS; round++) {
    sample x = random_sample(DEPTH);
    sample y = random_sample(DEPTH - 1);
    sample z = random_sample(0);
    EXPECT(fr_size_is_known(x.size) && fr_size_is_known(y.size));
    check_values(&x);
    check_canonical_forms(x.size, y.size, z.size);
    // Expressions that share a part are where proofs get far.
    sample related = combine(random_below(OPERATORS), &x, &y);
    proofs += check_proofs(&x, &y) + check_proofs(&x, &related) + check_proofs(&related, &x);
  }
  EXPECT(proofs > ROUNDS / 4);
  check_overflow();
  mlirContextDestroy(context);
  return 0;
}
