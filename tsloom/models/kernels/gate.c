// SwiGLU's silu(gate) x up in one pass, over `rows` x SIZE numbers. SIZE is a multiple of 16.

#include "vectors.h"

INLINE Floats sigmoid(Floats x) {
  Floats small = power_of_2(pick(x < 0, x, -x) * LOG2_E);
  return pick(x < 0, small, ZERO + 1) / (1 + small);
}

void forward(long rows, long threads, const Floats *gate, const Floats *up, Floats *out) {
#pragma omp parallel for num_threads(threads)
  FOR(i, rows * SIZE / LANES) out[i] = gate[i] * sigmoid(gate[i]) * up[i];
}

void backward(long rows, long threads, const Floats *gate, const Floats *up, const Floats *to_out,
              Floats *to_gate, Floats *to_up) {
#pragma omp parallel for num_threads(threads)
  FOR(i, rows * SIZE / LANES) {
    Floats share = sigmoid(gate[i]), silu = gate[i] * share;
    to_gate[i] = to_out[i] * up[i] * (share + silu * (1 - share));
    to_up[i] = to_out[i] * silu;
  }
}
