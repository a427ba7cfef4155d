// A program for both the host and the simulator, with the control flow, calls and variables that
// single operations lack. Each thread computes one number.
typedef unsigned long long u64;
typedef float floats __attribute__((vector_size(16)));

typedef struct __attribute__((packed)) record {
  char tag;
  const char *name;
  short sizes[5];
} record;

typedef struct triple {
  _Bool flag;
  signed char small;
  double large;
} triple;

static const record records[] = {{1, "one", {1, -2, 3}}, {2, "three" + 1, {[4] = 9}}};
static const double weights[2][2] = {{0.5, -1e300}, {3, 4}};
static const int zeros[300];

#define CALLED static __attribute__((noinline))

CALLED triple turn(triple t, _Bool flag, short by) {
  return (triple){t.flag != flag, (signed char)(t.small - by), t.large * by};
}
CALLED floats scale(floats v, float by) { return v * by + 1; }
CALLED unsigned __int128 square(unsigned __int128 x) {
  return x * x - (x >> 70) + (x << 67) / 12345;
}
CALLED int is_odd(unsigned n);
CALLED int is_even(unsigned n) { return n ? 2 * is_odd(n - 1) : 1; }
CALLED int is_odd(unsigned n) { return n ? 3 + is_even(n - 1) : 0; }

CALLED u64 sum(int count, ...) {
  __builtin_va_list values;
  __builtin_va_start(values, count);
  u64 total = (u64) __builtin_va_arg(values, double);
  while (count--)
    total += (u64) __builtin_va_arg(values, int);
  __builtin_va_end(values);
  return total;
}

static u64 choose(unsigned t, u64 x) {
  switch (t % 9) {
  case 0:
    return x / (t + 1);
  case 1:
    return x << t % 64;
  case 2:
    x ^= 77;
    __attribute__((fallthrough));
  case 3:
    return x % 1000;
  case 4:
    return (u64)__builtin_popcountll(x);
  case 6:
    return ~x;
  case 7:
    return x * x;
  default:
    return x;
  }
}

static u64 tangle(unsigned t) {
  u64 x = t;
  if (t & 1)
    goto middle;
  while (x < 500) {
    x += 3;
  middle:
    x *= 2;
    for (unsigned i = 0; i < t % 5; i++)
      if ((x += i) % 31 == 0)
        return x;
  }
  return x + 1;
}

u64 compute(unsigned t, u64 *word) {
  record own[3];
  __builtin_memset(own, 0, sizeof own);
  own[t % 3] = records[t % 2];
  const record *chosen = t % 4 ? &own[t % 3] : &records[1];
  u64 x = (u64)(chosen->name[t % 3] + chosen->sizes[t % 5] + zeros[t]) + tangle(t);
  triple turned = turn((triple){t & 2, (signed char)(t * 9), weights[1][t % 2]}, t & 4, (short)-t);
  x = x * 31 + (u64)(turned.flag + turned.small + (long long)turned.large);
  x = x * 31 + (u64)scale((floats){1, 2, 3, (float)t}, 2)[t % 4];
  x = x * 31 + (u64)(square((unsigned __int128)x << 40 | t) >> 50);
  x = x * 31 + (u64)(t % 3 ? is_even : is_odd)(t % 7) + sum(2, 1.5 * t, t, -4);

  __atomic_store_n(word, x, __ATOMIC_RELEASE);
  x += __atomic_fetch_add((unsigned char *)word + 1, 200, __ATOMIC_SEQ_CST);
  x += __atomic_exchange_n((unsigned short *)word + 1, 7, __ATOMIC_ACQ_REL);
  x += (u64)__atomic_fetch_nand((int *)word + 1, 0xff0, __ATOMIC_RELAXED);
  x += __atomic_fetch_sub(word, t, __ATOMIC_RELAXED);
  return choose(t, x + __atomic_load_n(word, __ATOMIC_ACQUIRE));
}

#ifdef __NVPTX__
__attribute__((nvptx_kernel)) void k(u64 *results) {
  unsigned t = (unsigned)__nvvm_read_ptx_sreg_tid_x();
  results[t] = compute(t, &results[t]);
}
#endif
