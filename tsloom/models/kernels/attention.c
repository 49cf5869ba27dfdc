// Softmax attention over [series, variate, time, head, SIZE], forward and backward.
// A vector holds one number for each of a block of queries, so softmax never sums across lanes.
// Tokens are taken in order of time, so that the keys which a block sees are one run.

#include <math.h>
#include <stdlib.h>
#include <string.h>

#if defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX__)
#define LANES 8
#else
#define LANES 4
#endif
#define TILE 8  // sums that are held in registers at once
#define ROUND_UP(n, unit) (((n) + (unit) - 1) / (unit) * (unit))
#define PADDED ROUND_UP(ROUND_UP(SIZE, TILE), LANES)
#define PIECES (PADDED / LANES)
#define FOR(i, n) for (long i = 0; i < (n); i++)
#define INLINE static inline __attribute__((always_inline))
#define SCALE (1 / sqrtf(SIZE))
#define LOG2_E 1.44269504f

typedef float Floats __attribute__((vector_size(4 * LANES), may_alias));
typedef int Ints __attribute__((vector_size(4 * LANES)));
static const Floats ZERO;

// The tokens of one head that attend to each other. A row is an index into [..., SIZE].
typedef struct {
  long query_row, key_row, asking, variates, steps, heads;
  int before, after;  // how many steps a query sees on each side
  float gap;          // added to a logit within a variate
} Group;

typedef struct {
  long row[LANES], queries, first_key, keys;  // `keys` is rounded up to a TILE
  Ints time, variate;
} Block;

// One thread's memory. All but `to_key` and `to_value`, [piece][key], are [key][...].
typedef struct {
  float *key, *value;
  Floats *weights, *to_logits, *to_key, *to_value;
  int *time, *variate;
} Scratch;

INLINE Floats pick(Ints mask, Floats yes, Floats no) {
  return (Floats)((mask & (Ints)yes) | (~mask & (Ints)no));
}

// 2^x for x <= 0, to 2e-7. It is 0 far below, since denormals are slow.
INLINE Floats power_of_2(Floats x) {
  x = pick(x < -80, ZERO - 127, x);
  Floats whole = x + 0x1.8p23f, f = x - (whole - 0x1.8p23f);
  Floats high = 5.5504109e-2f + f * (9.6181291e-3f + f * (1.3333558e-3f + f * 1.5403530e-4f));
  return (1 + f * (0.69314718f + f * (0.24022651f + f * high))) * (Floats)(((Ints)whole + 127) << 23);
}

// out[o] = (out[o] if `add`) + the sum over i of matrix[o * by_out + i * by_in] x in[i].
INLINE void product(Floats *out, long outs, const float *matrix, long by_out, long by_in,
                    const Floats *in, long ins, int add) {
  for (long o = 0; o < outs; o += TILE) {
    Floats sums[TILE];
    FOR(t, TILE) sums[t] = add ? out[o + t] : ZERO;
#pragma GCC unroll 2
    FOR(i, ins) FOR(t, TILE) sums[t] += matrix[(o + t) * by_out + i * by_in] * in[i];
    FOR(t, TILE) out[o + t] = sums[t];
  }
}

INLINE long key_row(const Group *g, const Scratch *s, long key) {
  return g->key_row + (s->variate[key] * g->steps + s->time[key]) * g->heads;
}

static void pack_keys(const Group *g, const Scratch *s, const float *key, const float *value) {
  long k = 0;
  FOR(time, g->steps) FOR(variate, g->variates) {
    s->time[k] = time, s->variate[k] = variate;
    memcpy(s->key + k * PADDED, key + key_row(g, s, k) * SIZE, 4 * SIZE);
    memcpy(s->value + k * PADDED, value + key_row(g, s, k) * SIZE, 4 * SIZE);
    k++;
  }
  FOR(t, TILE) s->time[k + t] = 1 << 30;  // padding, which no query sees
  memset(s->key + k * PADDED, 0, 4 * TILE * PADDED);
  memset(s->value + k * PADDED, 0, 4 * TILE * PADDED);
}

// Lanes past the last query repeat it.
static Block block_at(const Group *g, long start) {
  long left = g->asking * g->steps - start, time = start / g->asking, variate = start % g->asking;
  Block b = {.queries = left < LANES ? left : LANES};
  FOR(lane, LANES) {
    b.time[lane] = time, b.variate[lane] = variate;
    b.row[lane] = g->query_row + (variate * g->steps + time) * g->heads;
    if (lane + 1 < b.queries && ++variate == g->asking) variate = 0, time++;
  }
  long first = b.time[0] - g->before, stop = time + g->after + 1;
  b.first_key = (first > 0 ? first : 0) * g->variates;
  b.keys = ROUND_UP((stop < g->steps ? stop : g->steps) * g->variates - b.first_key, TILE);
  return b;
}

INLINE void gather(Floats *lanes, const Block *b, const float *rows, float factor) {
  FOR(d, SIZE) {
    Floats column;
    FOR(lane, LANES) column[lane] = rows[b->row[lane] * SIZE + d];
    lanes[d] = column * factor;
  }
}

INLINE void scatter(float *rows, const Block *b, const Floats *lanes, Floats factor) {
  FOR(lane, b->queries) FOR(d, SIZE) rows[b->row[lane] * SIZE + d] = lanes[d][lane] * factor[lane];
}

// Sets s->weights to the logits in base 2, and returns the largest.
static Floats logits(const Group *g, const Block *b, const Scratch *s, const float *query) {
  Floats lanes[SIZE], largest = ZERO - INFINITY, gap = ZERO + g->gap * LOG2_E;
  gather(lanes, b, query, SCALE * LOG2_E);
  product(s->weights, b->keys, s->key + b->first_key * PADDED, PADDED, 1, lanes, SIZE, 0);
  const int *time = s->time + b->first_key, *variate = s->variate + b->first_key;
  Ints earliest = b->time - g->before, latest = b->time + g->after, own = b->variate;
  FOR(k, b->keys) {
    Floats logit = s->weights[k] + pick(own == variate[k], gap, ZERO);
    logit = pick(earliest <= time[k], logit, ZERO - INFINITY);
    s->weights[k] = logit = pick(latest >= time[k], logit, ZERO - INFINITY);
    largest = pick(logit > largest, logit, largest);
  }
  return largest;
}

// `level` is log2 of each query's sum of weights before they are normalised.
static void forward(const Group *g, const Scratch *s, const float *query, float *mixed,
                    float *level) {
  for (long start = 0; start < g->asking * g->steps; start += LANES) {
    Block b = block_at(g, start);
    Floats largest = logits(g, &b, s, query), total = ZERO, sums[PADDED];
    FOR(k, b.keys) total += s->weights[k] = power_of_2(s->weights[k] - largest);
    product(sums, SIZE, s->value + b.first_key * PADDED, 1, PADDED, s->weights, b.keys, 0);
    scatter(mixed, &b, sums, 1 / total);
    FOR(lane, b.queries) level[b.row[lane]] = largest[lane] + log2f(total[lane]);
  }
}

// sums[piece][key] += the sum over the block's queries of factors[key][query] x its row.
static void spread(Floats *sums, long keys, const Block *b, const Floats *factors,
                   const float *rows) {
  FOR(piece, PIECES) {
    Floats parts[LANES];
    long done = piece * LANES, left = SIZE - done;
    FOR(lane, LANES) {
      parts[lane] = ZERO;
      if (lane < b->queries && left > 0)
        memcpy(parts + lane, rows + b->row[lane] * SIZE + done, 4 * (left < LANES ? left : LANES));
    }
    Floats *own = sums + piece * keys + b->first_key;
    product(own, b->keys, (const float *)factors, LANES, 1, parts, LANES, 1);
  }
}

// Returns the gap's gradient.
static float backward(const Group *g, const Scratch *s, const float *query, const float *mixed,
                      const float *level, const float *to_mixed, float *to_query, float *to_key,
                      float *to_value) {
  long keys = g->variates * g->steps, room = keys + TILE;
  memset(s->to_key, 0, 4 * PADDED * room), memset(s->to_value, 0, 4 * PADDED * room);
  float to_gap = 0;
  for (long start = 0; start < g->asking * g->steps; start += LANES) {
    Block b = block_at(g, start);
    Floats lanes[PADDED], levels, shared, within = ZERO;
    FOR(lane, LANES) {
      float sum = 0;
#pragma omp simd reduction(+ : sum)
      FOR(d, SIZE) sum += to_mixed[b.row[lane] * SIZE + d] * mixed[b.row[lane] * SIZE + d];
      shared[lane] = sum, levels[lane] = level[b.row[lane]];
    }
    logits(g, &b, s, query);
    gather(lanes, &b, to_mixed, 1);
    product(s->to_logits, b.keys, s->value + b.first_key * PADDED, PADDED, 1, lanes, SIZE, 0);
    FOR(k, b.keys) {
      Floats weight = s->weights[k] = power_of_2(s->weights[k] - levels);
      Floats change = s->to_logits[k] = weight * (s->to_logits[k] - shared);
      within += pick(b.variate == s->variate[b.first_key + k], change, ZERO);
    }
    FOR(lane, b.queries) to_gap += within[lane];
    product(lanes, SIZE, s->key + b.first_key * PADDED, 1, PADDED, s->to_logits, b.keys, 0);
    scatter(to_query, &b, lanes, ZERO + SCALE);
    spread(s->to_key, room, &b, s->to_logits, query);
    spread(s->to_value, room, &b, s->weights, to_mixed);
  }
  FOR(k, keys) FOR(d, SIZE) {
    long from = d / LANES * room + k, to = key_row(g, s, k) * SIZE + d;
    to_key[to] = s->to_key[from][d % LANES] * SCALE;
    to_value[to] = s->to_value[from][d % LANES];
  }
  return to_gap;
}

// Forward where `to_mixed` is null, and otherwise backward. With `within` above 0, that many heads
// see their own variate, and the rest their own step. `to_gaps` is [series, head].
// `memory` has `floats_a_thread` for each thread, aligned to 64 bytes.
void attend(long series, long asking, long variates, long steps, long heads, long within,
            long causal, long threads, float *memory, long floats_a_thread, const float *query,
            const float *key, const float *value, const float *gaps, float *mixed, float *level,
            const float *to_mixed, float *to_query, float *to_key, float *to_value,
            float *to_gaps) {
#pragma omp parallel for num_threads(threads)
  FOR(thread, threads) {
    long room = ROUND_UP(variates * steps + TILE, 16);
    Scratch s = {.key = memory + thread * floats_a_thread};
    s.value = s.key + room * PADDED, s.weights = (Floats *)(s.value + room * PADDED);
    s.to_logits = s.weights + room, s.to_key = s.to_logits + room;
    s.to_value = s.to_key + room * PIECES;
    s.time = (int *)(s.to_value + room * PIECES), s.variate = s.time + room;
    for (long job = thread; job < series * heads; job += threads) {
      long one = job / heads, head = job % heads, variate_rows = steps * heads;
      int along = head < within, across = within && !along;
      FOR(variate, along ? asking : 1) {
        Group g = {(one * asking + variate) * variate_rows + head,
                   (one * variates + variate) * variate_rows + head,
                   along ? 1 : asking, along ? 1 : variates, steps, heads,
                   across ? 0 : steps, across || causal ? 0 : steps, gaps[head]};
        pack_keys(&g, &s, key, value);
        if (!to_mixed) forward(&g, &s, query, mixed, level);
        else to_gaps[job] = backward(&g, &s, query, mixed, level, to_mixed, to_query, to_key, to_value);
      }
    }
  }
}
