/* Randomness from the kernel, and a keyed hash for tables whose keys an agent chooses. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Ends the process if the kernel gives none: there is no safe fallback. */
void random_fill(void *data, size_t size);

struct hash_key {
    uint64_t words[2];
};

/* SipHash-1-3. */
uint64_t hash_bytes(const struct hash_key *key, const void *data, size_t size);
