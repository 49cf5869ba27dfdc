// RMSNorm over rows [series, token, head, SIZE]. Unless `turn` is null, each pair of a row is then
// rotated by its token's cosine and sine in turn [token, SIZE / 2, 2].

#include "vectors.h"

static inline float inverse_size(const float *row, float eps) {
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  FOR(i, SIZE) sum += row[i] * row[i];
  return 1 / sqrtf(sum * (1.0f / SIZE) + eps);
}

static inline void rotate(float *restrict row, const float *restrict turn, float direction) {
  FOR(pair, SIZE / 2) {
    float x = row[2 * pair], y = row[2 * pair + 1];
    float cos = turn[2 * pair], sin = direction * turn[2 * pair + 1];
    row[2 * pair] = x * cos - y * sin, row[2 * pair + 1] = x * sin + y * cos;
  }
}

void forward(long series, long tokens, long heads, long threads, float eps,
             const float *restrict rows, const float *restrict gain, const float *restrict turn,
             float *restrict out) {
#pragma omp parallel for num_threads(threads)
  FOR(one, series) FOR(token, tokens) FOR(head, heads) {
    long at = ((one * tokens + token) * heads + head) * SIZE;
    float inverse = inverse_size(rows + at, eps);
#pragma omp simd
    FOR(i, SIZE) out[at + i] = rows[at + i] * inverse * gain[i];
    if (turn) rotate(out + at, turn + token * SIZE, 1);
  }
}

// `to_gain` is [series, SIZE], so that its sum does not depend on the threads.
void backward(long series, long tokens, long heads, long threads, float eps,
              const float *restrict rows, const float *restrict gain, const float *restrict turn,
              const float *restrict to_out, float *restrict to_rows, float *restrict to_gain) {
#pragma omp parallel for num_threads(threads)
  FOR(one, series) FOR(token, tokens) FOR(head, heads) {
    long at = ((one * tokens + token) * heads + head) * SIZE;
    float inverse = inverse_size(rows + at, eps), along = 0, change[SIZE];
    FOR(i, SIZE) change[i] = to_out[at + i];
    if (turn) rotate(change, turn + token * SIZE, -1);
#pragma omp simd reduction(+ : along)
    FOR(i, SIZE) {
      float product = change[i] * rows[at + i] * inverse;
      to_gain[one * SIZE + i] += product, along += product * gain[i];
    }
    along *= inverse * (1.0f / SIZE);
#pragma omp simd
    FOR(i, SIZE) to_rows[at + i] = (change[i] * gain[i] - rows[at + i] * along) * inverse;
  }
}
