// The maths library. Arguments are f32 or f64 unless noted; docs/numerics.md has the error bounds.
#ifndef FERRULE_TARGETS_MATH_FUNCTIONS_H
#define FERRULE_TARGETS_MATH_FUNCTIONS_H

#include "lib/targets/math/floats.h"

// exponential.c
fr_term fr_math_exp(fr_term x);
// The same bits in fewer instructions, for an `x` that is at most 0, or NaN.
fr_term fr_math_exp_of_nonpositive(fr_term x);
fr_term fr_math_exp2(fr_term x);
fr_term fr_math_expm1(fr_term x);
fr_term fr_math_sinh(fr_term x);
fr_term fr_math_cosh(fr_term x);
fr_term fr_math_tanh(fr_term x);
fr_term fr_math_erf(fr_term x);
// 2^shift exp(x), to little more than half an ulp. `shift` is 0 or -1.
fr_term fr_math_exp_wide(fr_wide x, int shift);

// logarithm.c
fr_term fr_math_log(fr_term x);
fr_term fr_math_log2(fr_term x);
fr_term fr_math_log10(fr_term x);
fr_term fr_math_log1p(fr_term x);
fr_term fr_math_asinh(fr_term x);
fr_term fr_math_acosh(fr_term x);
fr_term fr_math_atanh(fr_term x);
// With a dozen bits to spare. The low part means nothing unless the high part is finite.
fr_wide fr_math_log_wide(fr_term x);

// trigonometric.c
fr_term fr_math_sin(fr_term x);
fr_term fr_math_cos(fr_term x);
fr_term fr_math_tan(fr_term x);
fr_term fr_math_asin(fr_term x);
fr_term fr_math_acos(fr_term x);
fr_term fr_math_atan(fr_term x);
fr_term fr_math_atan2(fr_term y, fr_term x);

// power.c
fr_term fr_math_pow(fr_term x, fr_term y);
fr_term fr_math_rsqrt(fr_term x);
// On signed integers.
fr_term fr_math_integer_pow(fr_term base, fr_term exponent);

// remainder.c
fr_term fr_math_fmod(fr_term x, fr_term y);

#endif
