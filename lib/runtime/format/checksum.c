#include "lib/runtime/format/checksum.h"

static const uint64_t prime1 = 0x9e3779b185ebca87;
static const uint64_t prime2 = 0xc2b2ae3d27d4eb4f;
static const uint64_t prime3 = 0x165667b19e3779f9;
static const uint64_t prime4 = 0x85ebca77c2b2ae63;
static const uint64_t prime5 = 0x27d4eb2f165667c5;

enum { STRIPE = 32 };

typedef struct hasher {
  uint64_t lanes[4];
  size_t total;
  char partial[STRIPE]; // the last total % STRIPE bytes
} hasher;

static uint64_t rotate(uint64_t x, int bits) { return (x << bits) | (x >> (64 - bits)); }

static uint64_t mix(uint64_t lane, uint64_t input) {
  return rotate(lane + (input * prime2), 31) * prime1;
}

static void add_stripes(uint64_t *restrict lanes, const char *restrict data, size_t count) {
  for (; count; count--, data += STRIPE)
    for (size_t i = 0; i < 4; i++)
      lanes[i] = mix(lanes[i], fr_load_unsigned(data + (8 * i), 8));
}

static void add(hasher *h, fr_bytes piece) {
  while (piece.size) {
    size_t held = h->total % STRIPE;
    size_t taken = piece.size / STRIPE * STRIPE;
    if (taken && !held) {
      add_stripes(h->lanes, piece.data, taken / STRIPE);
    } else {
      taken = piece.size < STRIPE - held ? piece.size : STRIPE - held;
      memcpy(h->partial + held, piece.data, taken);
      add_stripes(h->lanes, h->partial, (held + taken) / STRIPE);
    }
    h->total += taken;
    piece = (fr_bytes){piece.data + taken, piece.size - taken};
  }
}

static uint64_t finish(const hasher *h) {
  uint64_t sum = prime5;
  if (h->total >= STRIPE) {
    sum = rotate(h->lanes[0], 1) + rotate(h->lanes[1], 7) + rotate(h->lanes[2], 12) +
          rotate(h->lanes[3], 18);
    for (size_t i = 0; i < 4; i++)
      sum = ((sum ^ mix(0, h->lanes[i])) * prime1) + prime4;
  }
  sum += h->total;
  const char *at = h->partial;
  const char *end = at + (h->total % STRIPE);
  for (; end - at >= 8; at += 8)
    sum = (rotate(sum ^ mix(0, fr_load_unsigned(at, 8)), 27) * prime1) + prime4;
  for (; end - at >= 4; at += 4)
    sum = (rotate(sum ^ (fr_load_unsigned(at, 4) * prime1), 23) * prime2) + prime3;
  for (; at < end; at++)
    sum = rotate(sum ^ (fr_load_unsigned(at, 1) * prime5), 11) * prime1;
  sum = (sum ^ (sum >> 33)) * prime2;
  sum = (sum ^ (sum >> 29)) * prime3;
  return sum ^ (sum >> 32);
}

uint64_t fr_checksum(const fr_bytes *pieces, size_t count) {
  hasher h = {.lanes = {prime1 + prime2, prime2, 0, -prime1}};
  for (size_t i = 0; i < count; i++)
    add(&h, pieces[i]);
  return finish(&h);
}
