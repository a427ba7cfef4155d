// NumPy's .npy files. bfloat16 is the two-byte void type, which is how ml_dtypes saves it.
#ifndef FERRULE_RUN_NPY_H
#define FERRULE_RUN_NPY_H

#include "ferrule/runtime.h"

// Read-only, and strided if the file is in Fortran order. The caller releases out->buffer, even on
// failure.
fr_status npy_read(const char *path, fr_tensor *out);
// The same for a file that is in memory, which the tensor may retain.
fr_status npy_parse(fr_buffer *file, fr_tensor *tensor);
// `tensor` is dense.
fr_status npy_write(const char *path, const fr_tensor *tensor);

#endif
