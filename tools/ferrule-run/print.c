#include "tools/ferrule-run/print.h"

#include "lib/runtime/bytes.h"
#include "lib/runtime/tensor.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct float_format {
  int exponent_bits, fraction_bits;
} float_format;

static const float_format float_formats[] = {[FR_FLOAT16] = {5, 10},
                                             [FR_BFLOAT16] = {8, 7},
                                             [FR_FLOAT32] = {8, 23},
                                             [FR_FLOAT64] = {11, 52}};

// `bits` has no sign, and the largest exponent counts as an ordinary one.
static long double magnitude(float_format format, uint64_t bits) {
  uint64_t one = UINT64_C(1) << format.fraction_bits;
  int exponent = (int)(bits / one);
  int bias = (1 << (format.exponent_bits - 1)) - 1;
  return ldexpl((long double)((bits % one) + (exponent ? one : 0)),
                (exponent ? exponent : 1) - bias - format.fraction_bits);
}

// With the fewest digits that tell the value from its neighbours.
static void print_float(float_format format, uint64_t bits) {
  uint64_t sign_bit = UINT64_C(1) << (format.exponent_bits + format.fraction_bits);
  uint64_t infinity = sign_bit - (UINT64_C(1) << format.fraction_bits);
  const char *sign = bits & sign_bit ? "-" : "";
  bits &= ~sign_bit;
  if (bits == 0 || bits >= infinity) {
    printf("%s%s", bits > infinity ? "" : sign, bits > infinity ? "nan" : bits ? "inf" : "0");
    return;
  }
  long double value = magnitude(format, bits);
  if (value < 1e15L && value == floorl(value)) {
    printf("%s%.0Lf", sign, value);
    return;
  }
  long double low = (value + magnitude(format, bits - 1)) / 2;
  long double high = (value + magnitude(format, bits + 1)) / 2;
  char text[32];
  for (int digits = 1; digits <= DBL_DECIMAL_DIG; digits++) {
    snprintf(text, sizeof text, "%.*Lg", digits, value);
    long double shown = strtold(text, NULL);
    if (low < shown && shown < high)
      break;
  }
  printf("%s%s", sign, text);
}

static void print_element(fr_dtype dtype, const char *data) {
  size_t size = fr_dtype_size(dtype);
  uint64_t bits = fr_load_unsigned(data, size);
  size_t spare_bits = 64 - (8 * size);
  if (dtype == FR_BOOL)
    fputs(bits ? "true" : "false", stdout);
  else if (fr_dtype_is(dtype, FR_KIND_FLOAT))
    print_float(float_formats[dtype], bits);
  else if (fr_dtype_is(dtype, FR_KIND_SIGNED))
    printf("%" PRId64, (int64_t)(bits << spare_bits) >> spare_bits);
  else
    printf("%" PRIu64, bits);
}

// Returns the end of what it printed.
static const char *print_axis(const fr_tensor *tensor, int32_t axis, const char *data) {
  if (axis == tensor->rank) {
    print_element(tensor->dtype, data);
    return data + fr_dtype_size(tensor->dtype);
  }
  putchar('[');
  for (int64_t i = 0; i < tensor->sizes[axis]; i++) {
    if (i && axis == tensor->rank - 1)
      fputs(", ", stdout);
    else if (i)
      printf(",\n%*s", axis + 1, "");
    data = print_axis(tensor, axis + 1, data);
  }
  putchar(']');
  return data;
}

// Takes `text`.
static void print_line(fr_text *text) {
  puts(text->failed ? "(out of memory)" : text->data);
  fr_text_release(text);
}

void print_tensor(const fr_tensor *tensor) {
  fr_text text = {0};
  fr_text_tensor_type(&text, tensor);
  print_line(&text);
  if (fr_tensor_bytes(tensor))
    print_axis(tensor, 0, tensor->data);
  else
    fputs("[]", stdout);
  putchar('\n');
}

void print_signature(const fr_signature *signature) {
  fr_text text = {0};
  fr_text_format(&text, "%s", signature->name);
  fr_text_spec_list(&text, signature->arguments, signature->argument_count);
  fr_text_format(&text, " -> ");
  fr_text_spec_list(&text, signature->results, signature->result_count);
  print_line(&text);
}

void print_weights(fr_model *model) {
  for (size_t i = 0; i < fr_model_weight_count(model); i++) {
    const fr_tensor_spec *spec = fr_model_weight_spec(model, i);
    fr_tensor value;
    fr_status unbound = fr_model_read_weight(model, spec->name, &value);
    fr_text text = {0};
    fr_text_format(&text, "weight %s: ", spec->name);
    fr_text_placed_type(&text, spec);
    fr_text_format(&text, "%s", unbound ? " (missing)" : "");
    print_line(&text);
    fr_status_destroy(unbound);
    fr_buffer_release(value.buffer);
  }
}
