// out [rows, columns] = scale x left right + keep x old, for factors with any strides.
// The blocking is that of Goto and van de Geijn, "Anatomy of High-Performance Matrix Multiplication".

#include "vectors.h"

#define TILE 6                      // TILE x WIDE sums fill the registers
#define WIDE (LANES == 16 ? 4 : 2)  // vectors in a panel's row
#define PANEL (WIDE * LANES)
#define STRIP (8 * TILE)  // rows of `left` that are copied together, where they are its columns
#define LEAST(a, b) ((a) < (b) ? (a) : (b))

typedef struct {
  const float *at;
  long down, across;
} Matrix;

// [panel][inner][PANEL], with zeros past the last column.
static void pack(float *restrict packed, Matrix right, long inner, long columns) {
  if (right.across == 1) {
    FOR(i, inner) for (long first = 0; first < columns; first += PANEL) {
      float *row = packed + first * inner + i * PANEL;
      const float *from = right.at + i * right.down + first;
      if (first + PANEL <= columns)
        FOR(w, WIDE) ((Floats *)row)[w] = ((const Floats *)from)[w];
      else
        FOR(c, PANEL) row[c] = first + c < columns ? from[c] : 0;
    }
    return;
  }
  for (long first = 0; first < columns; first += PANEL)
    for (long start = 0; start < inner; start += 16) FOR(c, PANEL) {
      const float *from = right.at + LEAST(first + c, columns - 1) * right.across;
      for (long i = start; i < LEAST(start + 16, inner); i++)
        packed[first * inner + i * PANEL + c] = from[i * right.down];
    }
}

// Rows past the last repeat it, and are not stored.
INLINE void tile(float *out, const float *old, long pitch, long rows, long columns, Matrix left,
                 const Floats *panel, long inner, float scale, float keep) {
  Floats sums[TILE][WIDE] = {0};
  const float *row[TILE];
  FOR(t, TILE) row[t] = left.at + LEAST(t, rows - 1) * left.down;
  FOR(t, TILE) FOR(w, WIDE) __builtin_prefetch(out + t * pitch + w * LANES, 1);
#pragma GCC unroll 2
  FOR(i, inner) FOR(t, TILE) FOR(w, WIDE)
    sums[t][w] += row[t][i * left.across] * panel[i * WIDE + w];
  if (rows >= TILE && columns >= PANEL) {
    FOR(t, TILE) FOR(w, WIDE) {
      long at = t * pitch + w * LANES;
      Floats sum = scale * sums[t][w];
      if (keep) sum += keep * *(Floats *)(old + at);
      *(Floats *)(out + at) = sum;
    }
    return;
  }
  float spilled[TILE][PANEL];
  FOR(t, TILE) FOR(w, WIDE) *(Floats *)(spilled[t] + w * LANES) = scale * sums[t][w];
  FOR(t, LEAST(rows, TILE)) FOR(c, LEAST(columns, PANEL))
    out[t * pitch + c] = spilled[t][c] + (keep ? keep * old[t * pitch + c] : 0);
}

static void mirror(float *out, long size) {
  for (long first = 0; first < size; first += 16)
    for (long row = first + 1; row < size; row++)
      for (long c = first; c < LEAST(first + 16, row); c++) out[row * size + c] = out[c * size + row];
}

// Takes `run` of the inner dimension at a time, so that `packed` stays in the second cache.
// Of a `symmetric` result, it works out only the panels that reach the diagonal or lie above it.
void product(long rows, long inner, long columns, long symmetric, long threads, long run,
             float *packed, const float *left, long left_down, long left_across, const float *right,
             long right_down, long right_across, float scale, float keep, const float *old,
             float *out) {
  for (long done = 0; done < inner; done += run) {
    long count = LEAST(run, inner - done);
    pack(packed, (Matrix){right + done * right_down, right_down, right_across}, count, columns);
#pragma omp parallel for num_threads(threads) schedule(static, 1)
    for (long first = 0; first < rows; first += STRIP) {
      Matrix strip = {left + first * left_down + done * left_across, left_down, left_across};
      float copy[count][STRIP];
      if (left_across != 1) {
        if (first + STRIP <= rows && left_down == 1)
          FOR(i, count) memcpy(copy[i], strip.at + i * left_across, 4 * STRIP);
        else
          FOR(i, count) FOR(t, LEAST(STRIP, rows - first))
            copy[i][t] = strip.at[i * left_across + t * left_down];
        strip = (Matrix){copy[0], 1, STRIP};
      }
      for (long row = first; row < LEAST(first + STRIP, rows); row += TILE)
        for (long c = symmetric ? row / PANEL * PANEL : 0; c < columns; c += PANEL) {
          long at = row * columns + c;
          const float *own = strip.at + (row - first) * strip.down;
#define TILE_OF(...)                                                                         \
  tile(out + at, (done ? out : old) + at, columns, rows - row, columns - c, (Matrix){__VA_ARGS__}, \
       (Floats *)(packed + c * count), count, scale, done ? 1 : keep)
          // Twice, so that the compiler knows the stride.
          left_across == 1 ? TILE_OF(own, left_down, 1) : TILE_OF(own, 1, STRIP);
        }
    }
  }
  if (symmetric) mirror(out, rows);
}
