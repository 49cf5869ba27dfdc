// A layer's weight gradient: sums [outs, ins] += to_out' x in, over `rows` rows of SIZE = ins.
// Both factors are read along their rows, where a library would first transpose one.

#include "vectors.h"

#define RUN 128   // rows at a time, so that they stay in the second cache
#define TILE 6    // TILE x PANEL sums fill the registers of AVX-512
#define PANEL 64  // in floats, so that the caller's layout holds for vectors of any width
#define WIDE (PANEL / LANES)
#define PANELS ((SIZE + PANEL - 1) / PANEL)
#define LEAST(a, b) ((a) < (b) ? (a) : (b))

// `packed` has RUN rows and `sums` a multiple of TILE, each of PANELS x WIDE vectors.
void weight_gradient(long rows, long outs, long threads, const float *to_out, const float *in,
                     Floats *packed, Floats *sums) {
  for (long first = 0; first < rows; first += RUN) {
    long run = LEAST(RUN, rows - first);
    FOR(row, run) FOR(panel, PANELS) {
      long done = panel * PANEL, size = LEAST(PANEL, SIZE - done);
      memcpy(packed + (panel * RUN + row) * WIDE, in + (first + row) * SIZE + done, 4 * size);
    }
#pragma omp parallel for num_threads(threads)
    for (long out = 0; out < outs; out += TILE) {
      float factors[RUN][TILE];
      FOR(row, run) FOR(t, TILE)
        factors[row][t] = to_out[(first + row) * outs + LEAST(out + t, outs - 1)];
      FOR(panel, PANELS) {
        Floats tile[TILE][WIDE] = {0}, *own = packed + panel * RUN * WIDE;
#pragma GCC unroll 1
        FOR(row, run) FOR(t, TILE) FOR(w, WIDE) tile[t][w] += factors[row][t] * own[row * WIDE + w];
        FOR(t, TILE) FOR(w, WIDE) sums[((out + t) * PANELS + panel) * WIDE + w] += tile[t][w];
      }
    }
  }
}
