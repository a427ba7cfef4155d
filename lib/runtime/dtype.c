#include "ferrule/dtype.h"

#include <string.h>

typedef struct dtype_row {
  const char *name;
  size_t size;
  unsigned kind;
} dtype_row;

static const dtype_row rows[] = {
    [FR_BOOL] = {"bool", 1, FR_KIND_BOOL},          [FR_INT8] = {"int8", 1, FR_KIND_SIGNED},
    [FR_INT16] = {"int16", 2, FR_KIND_SIGNED},      [FR_INT32] = {"int32", 4, FR_KIND_SIGNED},
    [FR_INT64] = {"int64", 8, FR_KIND_SIGNED},      [FR_UINT8] = {"uint8", 1, FR_KIND_UNSIGNED},
    [FR_UINT16] = {"uint16", 2, FR_KIND_UNSIGNED},  [FR_UINT32] = {"uint32", 4, FR_KIND_UNSIGNED},
    [FR_UINT64] = {"uint64", 8, FR_KIND_UNSIGNED},  [FR_FLOAT16] = {"float16", 2, FR_KIND_FLOAT},
    [FR_BFLOAT16] = {"bfloat16", 2, FR_KIND_FLOAT}, [FR_FLOAT32] = {"float32", 4, FR_KIND_FLOAT},
    [FR_FLOAT64] = {"float64", 8, FR_KIND_FLOAT},
};

static const dtype_row *row_of(fr_dtype dtype) {
  return &rows[(size_t)dtype < FR_COUNT(rows) ? dtype : FR_DTYPE_NONE];
}

const char *fr_dtype_name(fr_dtype dtype) { return row_of(dtype)->name; }

fr_dtype fr_dtype_from_name(const char *name) {
  for (size_t i = FR_BOOL; name && i < FR_COUNT(rows); i++)
    if (strcmp(rows[i].name, name) == 0)
      return (fr_dtype)i;
  return FR_DTYPE_NONE;
}

size_t fr_dtype_size(fr_dtype dtype) { return row_of(dtype)->size; }

bool fr_dtype_is(fr_dtype dtype, unsigned kinds) { return (row_of(dtype)->kind & kinds) != 0; }
