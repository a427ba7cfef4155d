// Exported for the Python package alone, and not part of the public API.
#ifndef FERRULE_RUNTIME_GPU_HAND_OVER_H
#define FERRULE_RUNTIME_GPU_HAND_OVER_H

#include "ferrule/runtime.h"

// For a result of a call on `stream`, which goes on to use it. The stream must outlive the buffer,
// as PyTorch's do. Then, unlike after fr_tensor_lend, releasing the buffer waits for nothing.
FR_API void fr_tensor_hand_over(const fr_tensor *tensor, void *stream);

#endif
