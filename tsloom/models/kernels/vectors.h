// The processor's widest vectors, by the extensions that GCC and Clang share.

#include <math.h>
#include <string.h>

#if defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX__)
#define LANES 8
#else
#define LANES 4
#endif
#define FOR(i, n) for (long i = 0; i < (n); i++)
#define INLINE static inline __attribute__((always_inline))
#define LOG2_E 1.44269504f

typedef float Floats __attribute__((vector_size(4 * LANES), may_alias, aligned(4)));
typedef int Ints __attribute__((vector_size(4 * LANES)));
static const Floats ZERO;

INLINE Floats pick(Ints mask, Floats yes, Floats no) {
  return (Floats)((mask & (Ints)yes) | (~mask & (Ints)no));
}

// 2^x for x <= 0, to 2e-7. It is 0 far below, since denormals are slow.
INLINE Floats power_of_2(Floats x) {
  x = pick(x < -80, ZERO - 127, x);
  Floats whole = x + 0x1.8p23f, f = x - (whole - 0x1.8p23f);
  Floats high = 5.5504109e-2f + f * (9.6181291e-3f + f * (1.3333558e-3f + f * 1.5403530e-4f));
  Floats power_of_whole = (Floats)(((Ints)whole + 127) << 23);
  return (1 + f * (0.69314718f + f * (0.24022651f + f * high))) * power_of_whole;
}
