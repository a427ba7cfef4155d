// Graph ops over sliding windows: the view itself, convolution and pooling. Part of libferrule.
//
// Convolution and pooling slide over the last `count` axes, with a window for each. A convolution's
// tensors have PyTorch's layout: [batch, channels, positions...].
#ifndef FERRULE_WINDOWS_H
#define FERRULE_WINDOWS_H

#include "ferrule/graph.h"

FR_BEGIN_DECLS

// Element k of window i is element i * stride + k * dilation of the padded axis.
typedef struct fr_window {
  fr_dim size; // ignored where a weight gives it
  int64_t stride, dilation;
  fr_dim before, after; // the padding
} fr_window;

// Each of `axes` becomes the count of its windows, and their sizes are added as last axes. Padding
// is zero.
FR_API fr_status fr_graph_windows(fr_graph *graph, fr_value x, const int64_t *axes,
                                  const fr_window *windows, size_t count, fr_value *out);

typedef enum fr_convolution {
  // `y` is a weight, [outputs, channels / groups, window...].
  FR_CONVOLUTION_PLAIN = 0,
  // `y` is a weight, [channels, outputs / groups, window...]. The padding is cut from the result,
  // or added to it if it is negative. This is also the gradient of a plain one's input.
  FR_CONVOLUTION_TRANSPOSED,
  // `y` is the gradient of a plain convolution of `x`. Gives that of its weight.
  FR_CONVOLUTION_WEIGHT_GRADIENT,
} fr_convolution;

// Windows are not flipped, as in PyTorch and ONNX.
FR_API fr_status fr_graph_convolution(fr_graph *graph, fr_convolution kind, fr_value x, fr_value y,
                                      const fr_window *windows, size_t count, int64_t groups,
                                      fr_value *out);

typedef enum fr_pooling {
  FR_POOL_MAX = 0,
  FR_POOL_ARGMAX,        // the row-major position within the last `count` axes of `x`
  FR_POOL_MEAN,          // the padding counts as zeros
  FR_POOL_MEAN_UNPADDED, // it does not count
} fr_pooling;

// With `round_up`, a last window may run past the padding, if it starts before that.
FR_API fr_status fr_graph_pool(fr_graph *graph, fr_pooling kind, fr_value x,
                               const fr_window *windows, size_t count, bool round_up,
                               fr_value *out);

FR_END_DECLS
#endif
