#include "dnsmoat/base/random.h"

#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

void random_fill(void *data, size_t size)
{
    size_t filled = 0;
    while (filled < size) {
        ssize_t count = getrandom((char *)data + filled, size - filled, 0);
        if (count < 0 && errno != EINTR) {
            perror("dnsmoat: getrandom");
            abort();
        }
        if (count > 0)
            filled += (size_t)count;
    }
}

static inline uint64_t rotate(uint64_t value, unsigned bits)
{
    return value << bits | value >> (64 - bits);
}

static inline void sip_round(uint64_t state[4])
{
    state[0] += state[1];
    state[1] = rotate(state[1], 13) ^ state[0];
    state[0] = rotate(state[0], 32);
    state[2] += state[3];
    state[3] = rotate(state[3], 16) ^ state[2];
    state[0] += state[3];
    state[3] = rotate(state[3], 21) ^ state[0];
    state[2] += state[1];
    state[1] = rotate(state[1], 17) ^ state[2];
    state[2] = rotate(state[2], 32);
}

static inline void sip_absorb(uint64_t state[4], uint64_t word)
{
    state[3] ^= word;
    sip_round(state);
    state[0] ^= word;
}

static inline uint64_t word_at(const uint8_t *bytes)
{
    uint64_t word = 0;
    memcpy(&word, bytes, sizeof(word));
    return le64toh(word);
}

/* The bytes after the last whole word. Where there is one, a load that overlaps it gets them. */
static inline uint64_t tail_of(const uint8_t *bytes, size_t size)
{
    if (size >= 8)
        return word_at(bytes + size - 8) >> 8 >> (56 - 8 * (size % 8));
    uint64_t tail = 0;
    for (size_t i = 0; i < size; i++)
        tail |= (uint64_t)bytes[i] << (8 * i);
    return tail;
}

uint64_t hash_bytes(const struct hash_key *key, const void *data, size_t size)
{
    uint64_t state[4] = {key->words[0] ^ 0x736f6d6570736575U, key->words[1] ^ 0x646f72616e646f6dU,
                         key->words[0] ^ 0x6c7967656e657261U, key->words[1] ^ 0x7465646279746573U};
    const uint8_t *bytes = data;
    for (size_t i = 0; i + 8 <= size; i += 8)
        sip_absorb(state, word_at(bytes + i));
    sip_absorb(state, (uint64_t)size << 56 | tail_of(bytes, size));
    state[2] ^= 0xff;
    sip_round(state);
    sip_round(state);
    sip_round(state);
    return state[0] ^ state[1] ^ state[2] ^ state[3];
}
