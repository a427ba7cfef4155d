// Running a model on reproducible inputs, and comparing what two models give.
#include "lib/frontend/graph_state.h"
#include "lib/reduce/reduce.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

// Small enough to be an index into most axes.
enum { INTEGER_LIMIT = 4 };

typedef struct runner {
  fr_arena *arena;
  const fr_experiment *e;
  MlirContext context;
  fr_map sizes; // interned symbol -> its size, for the entry point at hand
} runner;

static uint64_t next_random(uint64_t *state) {
  uint64_t z = *state += UINT64_C(0x9e3779b97f4a7c15);
  z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
  z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
  return z ^ z >> 31;
}

static unsigned fraction_bits(fr_dtype dtype) {
  return dtype == FR_FLOAT16 ? 10 : dtype == FR_BFLOAT16 ? 7 : dtype == FR_FLOAT32 ? 23 : 52;
}

static unsigned exponent_bits(fr_dtype dtype) {
  return 8 * (unsigned)fr_dtype_size(dtype) - 1 - fraction_bits(dtype);
}

// The bits of an element. A float has either sign, and a magnitude from 1/8 to 2.
static uint64_t random_element(fr_dtype dtype, uint64_t random) {
  if (!fr_dtype_is(dtype, FR_KIND_FLOAT))
    return random % (dtype == FR_BOOL ? 2 : INTEGER_LIMIT);
  uint64_t bias = (UINT64_C(1) << (exponent_bits(dtype) - 1)) - 1;
  uint64_t sign_and_exponent = (random & 1) << exponent_bits(dtype) | (bias - (random >> 1 & 3));
  return sign_and_exponent << fraction_bits(dtype) | random >> (64 - fraction_bits(dtype));
}

// `tensor` is dense, and the machine little-endian, as all of Ferrule's are.
static uint64_t bits_at(const fr_tensor *tensor, size_t index) {
  uint64_t bits = 0;
  size_t size = fr_dtype_size(tensor->dtype);
  memcpy(&bits, (const char *)tensor->data + index * size, size);
  return tensor->dtype == FR_BOOL ? bits != 0 : bits;
}

static double number_at(const fr_tensor *tensor, size_t index) {
  uint64_t bits = bits_at(tensor, index);
  unsigned width = 8 * (unsigned)fr_dtype_size(tensor->dtype);
  if (fr_dtype_is(tensor->dtype, FR_KIND_SIGNED))
    return (double)((int64_t)(bits << (64 - width)) >> (64 - width));
  if (!fr_dtype_is(tensor->dtype, FR_KIND_FLOAT))
    return (double)bits;
  unsigned shift = fraction_bits(tensor->dtype);
  int most = (1 << exponent_bits(tensor->dtype)) - 1, exponent = (int)(bits >> shift) & most;
  double fraction = ldexp((double)(bits & ((UINT64_C(1) << shift) - 1)), -(int)shift);
  double magnitude = exponent == most ? (fraction != 0 ? NAN : INFINITY)
                     : exponent       ? ldexp(1 + fraction, exponent - most / 2)
                                      : ldexp(fraction, 1 - most / 2);
  return bits >> (width - 1) ? -magnitude : magnitude;
}

static size_t element_count(const fr_tensor *tensor) {
  size_t count = 1;
  for (int32_t axis = 0; axis < tensor->rank; axis++)
    count *= (size_t)tensor->sizes[axis];
  return count;
}

static fr_status copy_to(fr_device_ref device, const fr_tensor *from, fr_tensor *out) {
  FR_TRY(fr_tensor_create(device, from->dtype, from->rank, from->sizes, out));
  return fr_tensor_copy(out, from);
}

// Leaves *out as it is if the data has no such tensor.
static fr_status read_given(const runner *r, const char *name, fr_tensor *out) {
  for (size_t i = 0; r->e->data && i < fr_safetensors_count(r->e->data); i++)
    if (strcmp(fr_safetensors_name(r->e->data, i), name) == 0)
      return fr_safetensors_read(r->e->data, i, out);
  return FR_OK;
}

static const char *interned(const runner *r, const char *symbol) {
  return fr_size_symbol_name(fr_size_symbol(r->context, symbol));
}

static fr_size size_of_symbol(fr_size symbol, void *data) {
  const runner *r = data;
  const int64_t *size = fr_map_get(&r->sizes, fr_size_symbol_name(symbol));
  return fr_size_of(size ? *size : r->e->size);
}

static int64_t size_of(runner *r, const fr_dimension *dimension) {
  fr_size size = fr_size_of(dimension->size);
  if (dimension->kind == FR_DIMENSION_SYMBOL)
    size = fr_size_symbol(r->context, dimension->text);
  else if (dimension->kind == FR_DIMENSION_EXPRESSION)
    fr_size_from_text(r->context, dimension->text, &size);
  return fr_size_substitute(size, size_of_symbol, r).constant;
}

// On the CPU. A tensor's values depend on its name, so they outlast the removal of others.
static fr_status make_input(runner *r, const fr_tensor_spec *spec, size_t position,
                            fr_tensor *out) {
  *out = (fr_tensor){0};
  FR_TRY(read_given(r, spec->name, out));
  if (out->dtype)
    return FR_OK;
  int64_t sizes[FR_MAX_RANK];
  for (int32_t axis = 0; axis < spec->rank; axis++)
    sizes[axis] = size_of(r, &spec->dimensions[axis]);
  FR_TRY(fr_tensor_create((fr_device_ref){0}, spec->dtype, spec->rank, sizes, out));
  uint64_t state = r->e->seed + (*spec->name ? 0 : position << 32);
  for (const char *c = spec->name; *c; c++)
    state = next_random(&state) ^ (unsigned char)*c;
  size_t size = fr_dtype_size(spec->dtype);
  for (size_t i = 0, count = element_count(out); i < count; i++) {
    uint64_t bits = random_element(spec->dtype, next_random(&state));
    memcpy((char *)out->data + i * size, &bits, size);
  }
  return FR_OK;
}

static fr_status bind_given_sizes(runner *r, const fr_signature *signature) {
  r->sizes = (fr_map){0};
  for (size_t i = 0; i < signature->argument_count; i++) {
    const fr_tensor_spec *spec = &signature->arguments[i];
    fr_tensor *given = FR_NEW(r->arena, fr_tensor, 1);
    FR_TRY(read_given(r, spec->name, given));
    for (int32_t axis = 0; axis < spec->rank && axis < given->rank; axis++)
      if (spec->dimensions[axis].kind == FR_DIMENSION_SYMBOL)
        fr_map_put(r->arena, &r->sizes, interned(r, spec->dimensions[axis].text),
                   &given->sizes[axis]);
  }
  return FR_OK;
}

static fr_status add_answer(runner *r, fr_answers *out, const char *name, const fr_tensor *tensor) {
  fr_answer answer = {.name = name};
  FR_TRY(copy_to((fr_device_ref){0}, tensor, &answer.tensor));
  FR_PUSH(r->arena, *out, answer);
  return FR_OK;
}

static fr_status call_entry(runner *r, fr_model *model, size_t entry, fr_answers *out) {
  const fr_signature *s = fr_model_signature(model, entry);
  fr_tensor *arguments = FR_NEW(r->arena, fr_tensor, s->argument_count);
  fr_tensor *results = FR_NEW(r->arena, fr_tensor, s->result_count);
  FR_TRY(bind_given_sizes(r, s));
  for (size_t i = 0; i < s->argument_count; i++) {
    fr_tensor input;
    FR_TRY(make_input(r, &s->arguments[i], i, &input));
    FR_TRY(copy_to(s->arguments[i].device, &input, &arguments[i]));
  }
  FR_TRY(fr_model_call(model, entry, arguments, s->argument_count, results, s->result_count, NULL));
  for (size_t i = 0; i < s->result_count; i++)
    FR_TRY(add_answer(r, out, fr_arena_format(r->arena, "result %zu of @%s", i, s->name),
                      &results[i]));
  for (size_t i = 0; i < s->argument_count; i++)
    if (s->arguments[i].is_mutable)
      FR_TRY(add_answer(r, out, fr_arena_format(r->arena, "argument %zu of @%s", i, s->name),
                        &arguments[i]));
  return FR_OK;
}

fr_status fr_compute_answers(fr_arena *arena, const fr_experiment *e, fr_model *model,
                             fr_answers *out) {
  runner r = {.arena = arena, .e = e};
  FR_TRY(fr_graph_context_create(&r.context));
  for (size_t i = 0; i < fr_model_weight_count(model); i++) {
    const fr_tensor_spec *spec = fr_model_weight_spec(model, i);
    fr_tensor weight;
    FR_TRY(make_input(&r, spec, 0, &weight));
    FR_TRY(fr_model_bind_weight(model, spec->name, &weight));
  }
  for (size_t entry = 0; entry < fr_model_entry_count(model); entry++)
    FR_TRY(call_entry(&r, model, entry, out));
  return FR_OK;
}

// Fusion changes the last bits, so floats may differ by a share of the largest, or of 1.
static double allowance(const fr_experiment *e, const fr_tensor *expected) {
  double largest = 1;
  for (size_t i = 0, count = element_count(expected); i < count; i++)
    if (isfinite(number_at(expected, i)))
      largest = fmax(largest, fabs(number_at(expected, i)));
  size_t size = fr_dtype_size(expected->dtype);
  return largest * (e->tolerance >= 0 ? e->tolerance : size == 2 ? 5e-2 : size == 4 ? 1e-3 : 1e-9);
}

static const char *compare(fr_arena *arena, const fr_experiment *e, const fr_answer *given,
                           const fr_tensor *expected) {
  const fr_tensor *x = &given->tensor;
  if (x->dtype != expected->dtype || x->rank != expected->rank ||
      memcmp(x->sizes, expected->sizes, (size_t)x->rank * sizeof *x->sizes) != 0)
    return fr_arena_format(arena, "%s has another dtype or other sizes", given->name);
  bool is_float = fr_dtype_is(x->dtype, FR_KIND_FLOAT);
  double allowed = allowance(e, expected);
  for (size_t i = 0, count = element_count(x); i < count; i++) {
    double got = number_at(x, i), right = number_at(expected, i);
    if (bits_at(x, i) != bits_at(expected, i) &&
        !(is_float && (fabs(got - right) <= allowed || (isnan(got) && isnan(right)))))
      return fr_arena_format(arena, "element %zu of %s is %.9g, not %.9g", i, given->name, got,
                             right);
  }
  return NULL;
}

const char *fr_compare_answers(fr_arena *arena, const fr_experiment *e, const fr_answers *given,
                               const fr_answers *expected) {
  if (given->count != expected->count)
    return fr_arena_format(arena, "there are %zu results, not %zu", given->count, expected->count);
  const char *difference = NULL;
  for (size_t i = 0; !difference && i < given->count; i++)
    difference = compare(arena, e, &given->items[i], &expected->items[i].tensor);
  return difference;
}
