// Convolutions, as --graph-channels-last finds and rewrites them.
#ifndef FERRULE_PASSES_GRAPH_CONVOLUTIONS_H
#define FERRULE_PASSES_GRAPH_CONVOLUTIONS_H

#include "lib/passes/graph/layouts.h"

typedef struct fr_convolution_match {
  MlirOperation product, windows;
  size_t count;   // of the axes that the window slides along
  fr_shape whole; // [batch, channels, positions..., window...]
  fr_size outputs, depth;
} fr_convolution_match;

// channels_last.c
// Slides the window's axes from `first` on along those that come before the channels of `x`, which
// are last. Gives [..., positions..., window and channels].
MlirValue fr_rows_of_windows(fr_builder *b, const fr_convolution_match *c, MlirValue x,
                             size_t first);

// winograd.c
bool fr_suits_winograd(const fr_convolution_match *c);
// `x` and the result have the channels last; `weights` is [window and channels, outputs].
MlirValue fr_winograd(fr_builder *b, const fr_convolution_match *c, MlirValue x, MlirValue weights);

#endif
