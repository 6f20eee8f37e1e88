#include "base/digest.h"

#include <stdbool.h>
#include <string.h>

enum { BLOCK_BYTES = 128, ROUNDS = 12 };

static const uint64_t initial[8] = {0x6a09e667f3bcc908, 0xbb67ae8584caa73b, 0x3c6ef372fe94f82b, 0xa54ff53a5f1d36f1,
                                    0x510e527fade682d1, 0x9b05688c2b3e6c1f, 0x1f83d9abfb41bd6b, 0x5be0cd19137e2179};

// The order in which each round takes the block's words: a hexadecimal digit for each, from the left.
static const uint64_t orders[10] = {0x0123456789abcdef, 0xea489fd61c02b753, 0xb8c052fdae367194, 0x7931dcbe265a40f8,
                                    0x905724afe1bc683d, 0x2c6a0b834d75fe19, 0xc51fed4a0763928b, 0xdb7ec13950f4862a,
                                    0x6fe9b308c2d714a5, 0xa2847615fb9e3cd0};

static inline uint64_t rotate(uint64_t word, unsigned bits) {
    return word >> bits | word << (64 - bits);
}

static inline void mix(uint64_t *v, int a, int b, int c, int d, const uint64_t *words, uint64_t two_digits) {
    v[a] += v[b] + words[two_digits >> 4 & 15];
    v[d] = rotate(v[d] ^ v[a], 32);
    v[c] += v[d];
    v[b] = rotate(v[b] ^ v[c], 24);
    v[a] += v[b] + words[two_digits & 15];
    v[d] = rotate(v[d] ^ v[a], 16);
    v[c] += v[d];
    v[b] = rotate(v[b] ^ v[c], 63);
}

static void compress(uint64_t state[8], const uint64_t words[16], uint64_t bytes_so_far, bool last) {
    uint64_t v[16];
    memcpy(v, state, sizeof initial);
    memcpy(v + 8, initial, sizeof initial);
    v[12] ^= bytes_so_far;
    v[14] ^= last ? UINT64_MAX : 0;
#pragma GCC unroll 12 // so that the orders are constants
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t order = orders[round % 10];
        mix(v, 0, 4, 8, 12, words, order >> 56);
        mix(v, 1, 5, 9, 13, words, order >> 48);
        mix(v, 2, 6, 10, 14, words, order >> 40);
        mix(v, 3, 7, 11, 15, words, order >> 32);
        mix(v, 0, 5, 10, 15, words, order >> 24);
        mix(v, 1, 6, 11, 12, words, order >> 16);
        mix(v, 2, 7, 8, 13, words, order >> 8);
        mix(v, 3, 4, 9, 14, words, order);
    }
    for (int i = 0; i < 8; i++)
        state[i] ^= v[i] ^ v[i + 8];
}

void digest_of(const void *bytes, size_t length, uint64_t digest[DIGEST_WORDS]) {
    uint64_t state[8], words[16];
    memcpy(state, initial, sizeof state);
    state[0] ^= 0x01010000 | DIGEST_WORDS * sizeof *digest;
    size_t done = 0;
    for (; length - done > BLOCK_BYTES; done += BLOCK_BYTES) {
        memcpy(words, (const uint8_t *)bytes + done, BLOCK_BYTES);
        compress(state, words, done + BLOCK_BYTES, false);
    }
    memset(words, 0, sizeof words);
    memcpy(words, (const uint8_t *)bytes + done, length - done);
    compress(state, words, length, true);
    memcpy(digest, state, DIGEST_WORDS * sizeof *digest);
}
