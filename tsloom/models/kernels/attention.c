// Softmax attention over [series, variate, time, head, SIZE], forward and backward.
// A vector holds one number for each of a block of queries, so softmax never sums across lanes.
// Tokens are taken in order of time, so that the keys which a block sees lie together.
// The method is that of Dao et al., "FlashAttention".

#include "vectors.h"

#define WIDE 2                      // vectors in a block: each number that is loaded is used twice
#define QUERIES (WIDE * LANES)      // in a block
#define TILE (LANES == 16 ? 8 : 4)  // rows of sums that are held in registers at once
#define RUN 48                      // keys at a time, so that their weights stay in the first cache
#define ROUND_UP(n, unit) (((n) + (unit) - 1) / (unit) * (unit))
#define PADDED ROUND_UP(SIZE, LANES)
#define PIECES (PADDED / LANES)
#define AT(vectors, i) (vectors)[(i) / LANES][(i) % LANES]
#define SCALE (1 / sqrtf(SIZE))

// The tokens of one head that attend to each other. A row is an index into [..., SIZE].
typedef struct {
  long query_row, key_row, asking, variates, steps, heads;
  int before, after;  // how many steps a query sees on each side
  float gap;          // added to a logit within a variate
} Group;

typedef struct {
  long row[QUERIES], queries;
  long first_key, keys, end;  // the present run of keys, rounded up to a TILE, and the last's end
  Ints time[WIDE], variate[WIDE];
} Block;

// One thread's memory. Each is [key][...].
typedef struct {
  float *key, *value;
  Floats *to_key, *to_value;
  int *time, *variate;
} Scratch;

// out[o] = (out[o] if `add`) + the sum over i of matrix[o * by_out + i * by_in] x in[i].
// The rows of `out` and `in` are `pitch` vectors apart, and the first `wide` of each are used.
INLINE void product(Floats *out, long outs, const float *matrix, long by_out, long by_in,
                    const Floats *in, long ins, long wide, long pitch, int add) {
  for (long o = 0; o < outs; o += TILE) {
    Floats sums[TILE][WIDE];
    FOR(t, TILE) FOR(w, wide) sums[t][w] = add ? out[(o + t) * pitch + w] : ZERO;
#pragma GCC unroll 1
    FOR(i, ins) FOR(t, TILE) FOR(w, wide)
      sums[t][w] += matrix[(o + t) * by_out + i * by_in] * in[i * pitch + w];
    FOR(t, TILE) FOR(w, wide) out[(o + t) * pitch + w] = sums[t][w];
  }
}

// out[key] = rows[key] . in, for each of the block's queries.
static void to_keys(Floats *out, const Block *b, const float *rows, const Floats *in) {
  product(out, b->keys, rows + b->first_key * PADDED, PADDED, 1, in, SIZE, WIDE, WIDE, 0);
}

// out += the sum over keys of in[key] x rows[key], for each of the block's queries.
static void over_keys(Floats *out, const Block *b, const float *rows, const Floats *in) {
  product(out, SIZE, rows + b->first_key * PADDED, 1, PADDED, in, b->keys, WIDE, WIDE, 1);
}

// out[key] += the sum over the block's queries of in[key] x the query's row.
static void over_queries(Floats *out, const Block *b, const Floats *rows, const Floats *in) {
  const long wide = PIECES % WIDE ? 1 : WIDE;
  for (long piece = 0; piece < PIECES; piece += wide)
    product(out + b->first_key * PIECES + piece, b->keys, (const float *)in, QUERIES, 1,
            rows + piece, b->queries, wide, PIECES, 1);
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
  Block b = {.queries = left < QUERIES ? left : QUERIES};
  FOR(q, QUERIES) {
    AT(b.time, q) = time, AT(b.variate, q) = variate;
    b.row[q] = g->query_row + (variate * g->steps + time) * g->heads;
    if (q + 1 < b.queries && ++variate == g->asking) variate = 0, time++;
  }
  long first = b.time[0][0] - g->before, stop = time + g->after + 1;
  b.first_key = (first > 0 ? first : 0) * g->variates;
  b.end = (stop < g->steps ? stop : g->steps) * g->variates;
  return b;
}

INLINE int next_run(Block *b) {
  b->first_key += b->keys;
  b->keys = b->end - b->first_key < RUN ? ROUND_UP(b->end - b->first_key, TILE) : RUN;
  return b->first_key < b->end;
}

// From each query's row to lanes [SIZE][WIDE], and back.
static void gather(Floats *lanes, const Block *b, const float *rows, float factor) {
  FOR(q, QUERIES) FOR(d, SIZE) AT(lanes + d * WIDE, q) = rows[b->row[q] * SIZE + d];
  FOR(i, SIZE * WIDE) lanes[i] *= factor;
}

static void scatter(float *rows, const Block *b, const Floats *lanes) {
  FOR(q, b->queries) FOR(d, SIZE) rows[b->row[q] * SIZE + d] = AT(lanes + d * WIDE, q);
}

static void pack_rows(Floats *packed, const Block *b, const float *rows) {
  if (SIZE < PADDED) memset(packed, 0, 4 * QUERIES * PADDED);
  FOR(q, b->queries) memcpy(packed + q * PIECES, rows + b->row[q] * SIZE, 4 * SIZE);
}

// The run's logits in base 2, [key][WIDE].
INLINE void logits(Floats *out, const Group *g, const Block *b, const Scratch *s, const Floats *in) {
  to_keys(out, b, s->key, in);
  const int *time = s->time + b->first_key, *variate = s->variate + b->first_key;
  const Floats gap = ZERO + g->gap * LOG2_E;
  if (g->gap) FOR(k, b->keys) FOR(w, WIDE)
    out[k * WIDE + w] += pick(b->variate[w] == variate[k], gap, ZERO);
  int first = b->time[0][0], last = AT(b->time, QUERIES - 1);
  if (time[0] >= last - g->before && time[b->keys - 1] <= first + g->after) return;  // all seen
  FOR(k, b->keys) FOR(w, WIDE) {
    Ints ago = b->time[w] - time[k];
    out[k * WIDE + w] = pick(ago > g->before, ZERO - INFINITY, out[k * WIDE + w]);
    out[k * WIDE + w] = pick(ago < -g->after, ZERO - INFINITY, out[k * WIDE + w]);
  }
}

// `level` is log2 of each query's sum of weights before they are normalised.
static void forward(const Group *g, const Scratch *s, const float *query, float *mixed,
                    float *level) {
  for (long start = 0; start < g->asking * g->steps; start += QUERIES) {
    Block b = block_at(g, start);
    Floats queries[SIZE * WIDE], weights[RUN * WIDE], largest[WIDE];
    Floats total[WIDE] = {0}, sums[PADDED * WIDE] = {0};
    gather(queries, &b, query, SCALE * LOG2_E);
    FOR(w, WIDE) largest[w] = ZERO - 1e30f;
    while (next_run(&b)) {
      logits(weights, g, &b, s, queries);
      FOR(w, WIDE) {
        Floats top = largest[w], *own = weights + w;
        FOR(k, b.keys) top = pick(own[k * WIDE] > top, own[k * WIDE], top);
        Floats shrink = power_of_2(largest[w] - top), sum = total[w] * shrink;
        FOR(d, SIZE) sums[d * WIDE + w] *= shrink;
        FOR(k, b.keys) sum += own[k * WIDE] = power_of_2(own[k * WIDE] - top);
        largest[w] = top, total[w] = sum;
      }
      over_keys(sums, &b, s->value, weights);
    }
    FOR(d, SIZE) FOR(w, WIDE) sums[d * WIDE + w] *= 1 / total[w];
    scatter(mixed, &b, sums);
    FOR(q, b.queries) level[b.row[q]] = AT(largest, q) + log2f(AT(total, q));
  }
}

// Returns the gap's gradient.
static float backward(const Group *g, const Scratch *s, const float *query, const float *mixed,
                      const float *level, const float *to_mixed, float *to_query, float *to_key,
                      float *to_value) {
  long keys = g->variates * g->steps, bytes = 4 * PADDED * (keys + TILE);
  memset(s->to_key, 0, bytes), memset(s->to_value, 0, bytes);
  float to_gap = 0;
  for (long start = 0; start < g->asking * g->steps; start += QUERIES) {
    Block b = block_at(g, start);
    Floats queries[SIZE * WIDE], pulls[SIZE * WIDE], query_rows[QUERIES * PIECES];
    Floats pull_rows[QUERIES * PIECES], weights[RUN * WIDE], changes[RUN * WIDE];
    Floats levels[WIDE], shared[WIDE], within[WIDE] = {0}, sums[PADDED * WIDE] = {0};
    gather(queries, &b, query, SCALE * LOG2_E), pack_rows(query_rows, &b, query);
    gather(pulls, &b, to_mixed, SCALE), pack_rows(pull_rows, &b, to_mixed);
    FOR(q, QUERIES) {
      float sum = 0;
#pragma omp simd reduction(+ : sum)
      FOR(d, SIZE) sum += to_mixed[b.row[q] * SIZE + d] * mixed[b.row[q] * SIZE + d];
      AT(shared, q) = sum * SCALE, AT(levels, q) = level[b.row[q]];
    }
    while (next_run(&b)) {
      logits(weights, g, &b, s, queries);
      to_keys(changes, &b, s->value, pulls);
      FOR(k, b.keys) FOR(w, WIDE) {
        Floats weight = weights[k * WIDE + w] = power_of_2(weights[k * WIDE + w] - levels[w]);
        Floats change = changes[k * WIDE + w] = weight * (changes[k * WIDE + w] - shared[w]);
        within[w] += pick(b.variate[w] == s->variate[b.first_key + k], change, ZERO);
      }
      over_keys(sums, &b, s->key, changes);
      over_queries(s->to_key, &b, query_rows, changes);
      over_queries(s->to_value, &b, pull_rows, weights);
    }
    scatter(to_query, &b, sums);
    FOR(q, b.queries) to_gap += AT(within, q) / SCALE;
  }
  FOR(k, keys) {
    memcpy(to_key + key_row(g, s, k) * SIZE, s->to_key + k * PIECES, 4 * SIZE);
    memcpy(to_value + key_row(g, s, k) * SIZE, s->to_value + k * PIECES, 4 * SIZE);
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
    s.value = s.key + room * PADDED, s.to_key = (Floats *)(s.value + room * PADDED);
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
        if (!to_mixed)
          forward(&g, &s, query, mixed, level);
        else
          to_gaps[job] = backward(&g, &s, query, mixed, level, to_mixed, to_query, to_key, to_value);
      }
    }
  }
}
