// V_MFMA_F32_16X16X16 for bf16 and f16, as AMD's Matrix Instruction Calculator lays it out, and
// with none of the compiler's tables. It has not been compared with hardware.
//
//   A[i][k]  lane i + 16 * (k / 4), element k % 4
//   B[k][j]  lane j + 16 * (k / 4), element k % 4
//   D[i][j]  lane j + 16 * (i / 4), register i % 4
#include "test/hip/double.h"

#include <string.h>

enum { SIDE = 16 };

static float element(uint64_t four, uint32_t index, bool is_bf16) {
  uint32_t bits = (uint16_t)(four >> 16 * index);
  bool is_special = !is_bf16 && (bits & 0x7c00) == 0x7c00;
  bits = is_bf16 ? bits << 16
                 : (bits & 0x8000) << 16 | (bits & 0x7fff) << 13 | (is_special ? 0x7f800000 : 0);
  float value;
  memcpy(&value, &bits, sizeof value);
  return is_bf16 ? value : value * 0x1p112f;
}

void hip_multiply_wave(const hip_factors lanes[MFMA_LANES], bool is_bf16, uint32_t lane,
                       float out[MFMA_ELEMENTS]) {
  for (uint32_t r = 0; r < MFMA_ELEMENTS; r++) {
    uint32_t i = lane / SIDE * MFMA_ELEMENTS + r, j = lane % SIDE;
    out[r] = 0;
    for (uint32_t k = 0; k < SIDE; k++) {
      uint32_t group = k / MFMA_ELEMENTS * SIDE;
      out[r] += element(lanes[group + i].a, k % MFMA_ELEMENTS, is_bf16) *
                element(lanes[group + j].b, k % MFMA_ELEMENTS, is_bf16);
    }
  }
}
